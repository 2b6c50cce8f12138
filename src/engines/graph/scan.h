/* Measuring every row that passes a filter, where that costs less than a walk. */
#ifndef VB_ENGINES_GRAPH_SCAN_H
#define VB_ENGINES_GRAPH_SCAN_H

#include "engines/graph/walk.h"

/* One thread's scratch space. It starts zeroed. */
struct vb_graph_scanner {
    float *keys;
    uint32_t *rows, *tally;
    struct vb_scored *scored;
    size_t room;
};

void vb_graph_scanner_free(struct vb_graph_scanner *scanner);

/* The share of rows that pass, roughly. Here and below, `filter` may be NULL. */
double vb_filter_share(const uint8_t *filter, uint64_t rows);

/* Fills the beam with the `width` nodes nearest to the walker's point. */
void vb_graph_scan(struct vb_graph_scanner *scanner, struct vb_walker *walker,
                   const uint8_t *filter, size_t width);

#endif
