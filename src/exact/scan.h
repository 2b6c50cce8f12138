/* The two scans that fill shortlists: over one-byte codes, and over float32. */
#ifndef VB_EXACT_SCAN_H
#define VB_EXACT_SCAN_H

#include "exact/shortlist.h"
#include "exact/sketch.h"

/* The rows that a scan covers. */
struct vb_scan_range {
    uint64_t first, end;                /* `first` is a multiple of VB_PANEL */
    const uint64_t *allowed;            /* a mask for each panel of the base, or NULL */
    uint64_t passing;                   /* rows in the range that are allowed */
    bool shuffled;                      /* the rows seem to lie in no order */
    const struct vb_sketches *sketches; /* or NULL */
};

/* Bytes of scratch that scanning `count` lists over codes needs. */
size_t vb_scan_codes_scratch(const struct vb_exact_index *index, size_t count, bool sketched);

void vb_scan_codes(struct vb_shortlist **lists, size_t count, const struct vb_scan_range *range,
                   const struct vb_workbench *bench, void *scratch);

bool vb_scan_floats(struct vb_shortlist **lists, size_t count, const struct vb_scan_range *range,
                    const struct vb_workbench *bench, struct vb_error *error);

#endif
