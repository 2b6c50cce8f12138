/* Values appended to JSON text. Jansson and printf take longer over one vector than a search does.
 */
#ifndef VB_FORMATS_JSON_PUT_H
#define VB_FORMATS_JSON_PUT_H

#include <glib.h>

/* The fewest digits that give back the same float32. What is not finite is null. */
void vb_json_put_float(GString *text, float value);
void vb_json_put_floats(GString *text, const float *values, size_t count);

/* For requests, whose making is timed: always nine digits or ten, which is faster. */
void vb_json_put_vector(GString *text, const float *values, size_t count);

/* `value` must be UTF-8. The second writes a quote as \u0022. Neither spelling may change: the
 * first goes into the hash of a set of tasks, and the second into the model cache's keys. */
void vb_json_put_text(GString *text, const char *value);
void vb_json_put_coded_text(GString *text, const char *value);

#endif
