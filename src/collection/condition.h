/* A search's filter, in the JSON form that docs/serve.md describes. */
#ifndef VB_COLLECTION_CONDITION_H
#define VB_COLLECTION_CONDITION_H

#include "collection/schema.h"

enum {
    VB_MAX_CONDITIONS = 1024 /* operators in one filter */
};

struct vb_condition;

struct vb_condition *vb_condition_parse(const struct vb_schema *schema, const char *json,
                                        struct vb_error *error);
void vb_condition_free(struct vb_condition *condition);

bool vb_condition_holds(const struct vb_condition *condition, const struct vb_cell *cells);

#endif
