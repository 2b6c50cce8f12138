/* Answering a query: a walk or a scan on the codes, then exact scores for the best rows. */
#ifndef VB_ENGINES_GRAPH_SEARCH_H
#define VB_ENGINES_GRAPH_SEARCH_H

#include "engines/graph/scan.h"

struct vb_graph_request {
    size_t k, width;
    const uint8_t *filter; /* or NULL */
    double passing;        /* the share of rows that pass it, roughly */
    double caution;        /* how far past its last good row re-scoring goes on */
};

/* One thread's scratch space, which shares no cache line with the next thread's. */
struct vb_graph_searcher {
    _Alignas(64) struct vb_walker walker;
    struct vb_graph_scanner scanner;
    struct vb_scored *scored, *ranked; /* in the beam's order, and nearest first */
    uint32_t *tally;
    size_t count, room;
};

void vb_graph_searcher_init(struct vb_graph_searcher *searcher, const struct vb_graph *graph);
void vb_graph_searcher_free(struct vb_graph_searcher *searcher);

struct vb_graph_request vb_graph_request(const struct vb_graph *graph, size_t k, size_t width,
                                         const uint8_t *filter);

/* Fills k ids, padded with -1. */
bool vb_graph_search(struct vb_graph_searcher *searcher, const struct vb_graph_request *request,
                     const struct vb_matrix *queries, uint64_t query, int64_t *ids,
                     struct vb_error *error);

#endif
