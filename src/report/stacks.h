/* One engine followed down through its layers, and one query's time divided among them. */
#ifndef VB_REPORT_STACKS_H
#define VB_REPORT_STACKS_H

#include "report/study.h"

/* The first three are the layers. */
enum vb_part {
    VB_PART_INDEX,
    VB_PART_COLLECTION,
    VB_PART_SERVICE,
    VB_PART_EMBEDDING,
    VB_PART_UNDIVIDED, /* layers that were not measured apart */
    VB_PART_COUNT
};

extern const char *const vb_part_names[VB_PART_COUNT];

struct vb_stack {
    const struct vb_point *top;
    const struct vb_point *layers[VB_PART_SERVICE + 1]; /* NULL where it was not run */
    double us[VB_PART_COUNT];                           /* these add up to the top's median */
};

/* For each workload of one client and one query a call: a GArray of stacks, fastest first. */
GPtrArray *vb_stacks(const struct vb_study *study);

/* The family, and "with embedding" for full retrieval. Release with g_free. */
char *vb_stack_name(const struct vb_stack *stack);

#endif
