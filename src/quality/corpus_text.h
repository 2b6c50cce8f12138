/* The passages in files of text: a line each, JSON objects with "text", LongMemEval's filler
 * sessions, or another benchmark's memories. */
#ifndef VB_QUALITY_CORPUS_TEXT_H
#define VB_QUALITY_CORPUS_TEXT_H

#include "vecbench/error.h"
#include "vecbench/option.h"

enum vb_visit {
    VB_VISIT_ON,
    VB_VISIT_DONE,
    VB_VISIT_FAILED, /* the visitor has set the error */
};

typedef enum vb_visit vb_passage_visitor(void *context, const char *text);

/* Any other file has a passage on each line. */
bool vb_is_json_name(const char *path);

/* Blank passages are passed over. VB_VISIT_ON: the files ended first. */
enum vb_visit vb_visit_passages(const struct vb_text_list *files, vb_passage_visitor *visit,
                                void *context, struct vb_error *error);

#endif
