/* A case record, for people. */
#ifndef VB_CLI_CASE_TEXT_H
#define VB_CLI_CASE_TEXT_H

#include <jansson.h>

/* A line for each thing that was measured, on stdout. */
void vb_print_case(const json_t *record);

/* What each of its flags means, on stderr. */
void vb_note_case_flags(const json_t *record);

#endif
