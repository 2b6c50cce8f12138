/* The codes that walks read: 7-bit values on one grid, stored whole or as the nearest of 16. */
#ifndef VB_ENGINES_GRAPH_CODES_H
#define VB_ENGINES_GRAPH_CODES_H

#include "engines/graph/graph.h"
#include "exact/floats.h"

/* A point to measure from, with buffers of its own. Keys rise with distance. */
struct vb_point {
    const struct vb_graph *graph;
    bool coded;   /* otherwise keys come from the stored rows */
    float weight; /* or 0, if keys are not weighted */
    double unit;  /* turns a stored distance into a key */
    struct vb_code_query query;
    struct vb_probe probe;
    uint8_t *values;
    float *floats;
    double *doubles;
};

void vb_point_init(struct vb_point *point, const struct vb_graph *graph);
void vb_point_free(struct vb_point *point);

/* Aims at a query, under the graph's metric. Fails on NaN and infinity. */
bool vb_point_at_query(struct vb_point *point, const struct vb_matrix *queries, uint64_t query,
                       struct vb_error *error);

/* Aims at one of the graph's rows, for linking: keys are then true distances. Under ip they are
 * those between the rows inverted in the unit sphere, which makes long rows everyone's neighbours.
 */
void vb_point_at_row(struct vb_point *point, uint32_t row);

void vb_point_keys(const struct vb_point *point, const uint32_t *rows, size_t count, float *keys);

/* Sets the scale from a sample of the rows. The weights must then be written again. */
void vb_codes_fit_scale(struct vb_graph *graph);

/* Sets the grid likewise. Its step is 0 if the rows are all alike, or too long or short for one. */
bool vb_codes_fit_grid(struct vb_graph *graph, struct vb_error *error);

/* Sets the precision, and with it the size of a row of codes. */
void vb_codes_set_precision(struct vb_graph_codes *codes, enum vb_precision precision, size_t dim);

/* Writes one row's codes, using the point's buffers. Returns whether it lies well off the grid. */
bool vb_codes_write(struct vb_point *point, uint32_t row, uint8_t *codes);

/* Writes the codes and weights of the rows from `first` on. Returns how many lie well off the grid.
 */
uint64_t vb_codes_write_from(const struct vb_graph *graph, uint64_t first);

#endif
