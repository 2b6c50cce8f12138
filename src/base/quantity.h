/* Numbers as people type them. vecbench/option.h lists the spellings. */
#ifndef VB_BASE_QUANTITY_H
#define VB_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

bool vb_parse_count(const char *text, uint64_t *count);
bool vb_parse_bytes(const char *text, uint64_t *bytes);
bool vb_parse_real(const char *text, double *real);
bool vb_parse_seconds(const char *text, double *seconds);

#endif
