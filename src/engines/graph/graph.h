/* The graph index. docs/graph.md describes it.
 *
 * Layer 0 links every node to `degree` others. Each layer above holds a 32nd of the one below and
 * only leads a search to where it should start. A row that equals a node is no node itself: it
 * hangs on that node's chain of copies, so duplicates cannot crowd out a node's other neighbours.
 * Zero rows, which are fairly near everything, have a chain of their own. */
#ifndef VB_ENGINES_GRAPH_GRAPH_H
#define VB_ENGINES_GRAPH_GRAPH_H

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

#define VB_NO_ROW UINT32_MAX

enum {
    VB_GRAPH_MAX_ROWS = INT32_MAX, /* a walk keeps a flag beside each id */
    VB_GRAPH_MAX_DEGREE = 256,
    VB_GRAPH_MAX_WIDTH = 1024, /* candidates for a node's edges */
    VB_GRAPH_MAX_LAYERS = 8,
    VB_GRAPH_MAX_TOP = 64, /* nodes in the top layer, which a search reads whole */
};

/* What a walk reads. */
enum vb_precision {
    VB_PRECISION_AUTO,
    VB_PRECISION_INT4,
    VB_PRECISION_INT8,
    VB_PRECISION_STORED,
};

enum vb_row_state {
    VB_ROW_NODE = 1, /* linked in layer 0; stays set on a removed node until the graph is mended */
    VB_ROW_ZERO = 2,
    VB_ROW_REMOVED = 4,
    VB_ROW_CLIPPED = 8, /* so far off the grid that its codes do not stand for it */
};

struct vb_graph_codes {
    enum vb_precision precision;
    uint8_t *rows;
    size_t stride, values; /* bytes in a row, and the values that they have room for */
    float *centre, *origin;
    float step;
    double scale; /* a power of two near the usual length of a row; it keeps keys within float32 */
    uint8_t levels[16], nibble_of[128];
};

/* A node with fewer neighbours than `degree` fills the rest of its row with its own id. */
struct vb_graph_layer {
    uint32_t *edges;
    uint32_t slots; /* above layer 0: the first so many of `upper` */
};

struct vb_graph_settings {
    enum vb_metric metric;
    enum vb_precision precision;
    uint32_t degree, build_width;
    unsigned threads;
    uint64_t seed;
};

struct vb_graph {
    struct vb_graph_settings settings;
    struct vb_matrix rows; /* the caller's, until the first insert makes a copy */
    uint64_t base_rows;    /* those that it was built on */
    uint64_t capacity;     /* rows that the arrays have room for */
    struct vb_graph_codes codes;

    struct vb_graph_layer layers[VB_GRAPH_MAX_LAYERS];
    unsigned layer_count;
    uint32_t *upper;   /* the nodes of layer 1, those of higher layers first */
    uint32_t *slot_of; /* each one's position there */

    float *weights;      /* under the inner product: each row's (scale / length)^2 */
    uint8_t *vetted;     /* how many of a node's first edges in layer 0 were chosen together */
    uint8_t *state;      /* vb_row_state flags */
    uint32_t *next_copy; /* VB_NO_ROW ends a chain */
    uint32_t *node_of;   /* the head of a copy's chain; any other row names itself */
    uint32_t first_zero;
    uint64_t copies, removed;

    /* Writes since each kind of upkeep last ran. */
    uint64_t unmended, unconnected, unfitted, clipped;
};

/* Links every row of `base`, which must outlive the graph. The result does not depend on threads.
 */
bool vb_graph_build(struct vb_graph *graph, const struct vb_graph_settings *settings,
                    const struct vb_matrix *base, struct vb_error *error);

/* A write that fails adds or removes no row. */
bool vb_graph_insert(struct vb_graph *graph, const struct vb_matrix *rows, struct vb_error *error);
bool vb_graph_remove(struct vb_graph *graph, const int64_t *ids, size_t count,
                     struct vb_error *error);

bool vb_graph_save(const struct vb_graph *graph, const char *path, struct vb_error *error);
bool vb_graph_load(struct vb_graph *graph, const struct vb_graph_settings *settings,
                   const char *path, const struct vb_matrix *base, struct vb_error *error);

/* Checks every id, row and chain, and counts the nodes that layer 0 does not lead to. */
bool vb_graph_validate(const struct vb_graph *graph, uint64_t *unreachable, struct vb_error *error);

/* A graph over `base` with room for its rows, and nothing linked or coded yet. */
bool vb_graph_init(struct vb_graph *graph, const struct vb_graph_settings *settings,
                   const struct vb_matrix *base, struct vb_error *error);

/* Adds unlinked rows, copying the earlier ones if they are still the caller's. */
bool vb_graph_append(struct vb_graph *graph, const struct vb_matrix *rows, struct vb_error *error);

void vb_graph_add_copy(struct vb_graph *graph, uint32_t node, uint32_t row);

/* Drops the layers above 0. */
void vb_graph_clear_upper(struct vb_graph *graph);
uint64_t vb_graph_bytes(const struct vb_graph *graph);
void vb_graph_free(struct vb_graph *graph);

static inline uint32_t *vb_graph_edges(const struct vb_graph *graph, unsigned layer, uint32_t node)
{
    size_t slot = layer ? graph->slot_of[node] : node;
    return graph->layers[layer].edges + slot * graph->settings.degree;
}

static inline size_t vb_graph_edge_count(const struct vb_graph *graph, const uint32_t *edges,
                                         uint32_t node)
{
    uint32_t count = 0;
    for (size_t i = 0; i < graph->settings.degree; i++)
        count += edges[i] != node;
    return count;
}

static inline bool vb_same_row(const struct vb_matrix *rows, uint32_t a, uint32_t b)
{
    return memcmp(vb_matrix_row(rows, a), vb_matrix_row(rows, b),
                  rows->dim * vb_dtype_size(rows->dtype)) == 0;
}

/* How far down the unfiltered order a filter's k nearest lie, if this share of the rows passes. */
static inline double vb_filtered_depth(double k, double share)
{
    return share < 1 ? k / fmax(share, 1e-9) * (1 + 1 / sqrt(k)) : k;
}

/* A beam that reaches that far, and keeps beyond it the `margin` that it would keep beyond k. */
static inline double vb_beam_width(double k, double depth, double margin)
{
    return depth + margin * sqrt(depth / k);
}

/* How many items a thread takes at a time: few enough to share evenly, and so many that it seldom
 * goes to the counter that the threads share. */
static inline int vb_graph_chunk(uint64_t items, unsigned threads)
{
    return (int)(items / 64 / threads + 1);
}

/* The nodes from which every search starts. */
static inline uint32_t vb_graph_top_count(const struct vb_graph *graph)
{
    return graph->layer_count > 1 ? graph->layers[graph->layer_count - 1].slots : 0;
}

#endif
