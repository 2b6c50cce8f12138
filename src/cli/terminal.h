/* What commands say: results on stdout; messages, and progress on a terminal, on stderr. */
#ifndef VB_CLI_TERMINAL_H
#define VB_CLI_TERMINAL_H

#include <jansson.h>

#include "base/progress.h"

/* Prints "vecbench: <message>" on stderr. */
__attribute__((format(printf, 1, 2))) void vb_note(const char *format, ...);

/* Prints one line of JSON on stdout, and releases `value`. */
void vb_print_json(json_t *value);

/* Draws a line with the share done and the time left. NULL unless stderr is a terminal. */
const struct vb_progress *vb_terminal_progress(void);
void vb_progress_clear(void);

#endif
