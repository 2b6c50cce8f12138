/* hnswlib fixes its vector instructions at compile time, so graph.cpp is built once for each set,
 * behind this interface. */
#ifndef VB_PLUGINS_HNSWLIB_GRAPH_H
#define VB_PLUGINS_HNSWLIB_GRAPH_H

#include <memory>

#include "vecbench/engine.h"

struct GraphShape {
    size_t dim;
    bool inner_product;
    uint64_t M, ef_construction, seed;
};

struct Graph {
    virtual ~Graph() = default;

    /* One of these two comes first. */
    virtual void reserve(uint64_t rows) = 0;
    virtual void load(const char *path) = 0;

    /* These two may be called from several threads at once. */
    virtual void add(const float *row, uint64_t id) = 0;
    virtual void search(const float *query, size_t k, const uint8_t *filter,
                        int64_t *ids) const = 0;

    virtual void set_ef(uint64_t ef) = 0;
    virtual void save(const char *path) = 0;
    virtual uint64_t rows() const = 0;
    virtual uint64_t saved_size() const = 0;
};

std::unique_ptr<Graph> make_graph_scalar(const GraphShape &shape);
std::unique_ptr<Graph> make_graph_avx2(const GraphShape &shape);
std::unique_ptr<Graph> make_graph_avx512(const GraphShape &shape);

#endif
