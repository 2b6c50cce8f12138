/* The index file: a header, the arrays in the order of list_parts(), and an XXH3 of all that. It
 * leaves out the base, which it names by hash, and the codes, which are made again. */
#include "engines/graph/graph.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "base/output.h"
#include "engines/graph/precision.h"
#include "formats/values.h"

enum {
    FORMAT = 1
};
static const char magic[8] = "VBGRAPH";

/* Little-endian, with no padding. */
struct header {
    char magic[8];
    uint32_t format, metric, dtype, dim, degree, layer_count, first_zero, reserved;
    uint32_t slots[VB_GRAPH_MAX_LAYERS];
    uint64_t base_rows, base_hash, rows;
    uint64_t copies, unmended, unconnected, unfitted;
};

struct part {
    void *bytes;
    size_t size;
};

static size_t list_parts(const struct vb_graph *graph, struct part *parts)
{
    uint64_t rows = graph->rows.rows, inserted = rows - graph->base_rows;
    size_t count = 0, row_of_edges = graph->settings.degree * sizeof(uint32_t);
    parts[count++] = (struct part){graph->state, rows};
    parts[count++] = (struct part){graph->next_copy, rows * sizeof(uint32_t)};
    parts[count++] = (struct part){graph->upper, graph->layers[1].slots * sizeof(uint32_t)};
    for (unsigned layer = 0; layer < graph->layer_count; layer++)
        parts[count++] = (struct part){graph->layers[layer].edges,
                                       (layer ? graph->layers[layer].slots : rows) * row_of_edges};
    parts[count++] =
        (struct part){vb_matrix_row(&graph->rows, graph->base_rows), inserted * graph->rows.stride};
    return count;
}

bool vb_graph_save(const struct vb_graph *graph, const char *path, struct vb_error *error)
{
    struct vb_matrix base = vb_matrix_slice(&graph->rows, 0, graph->base_rows);
    struct header header = {.format = FORMAT,
                            .metric = graph->settings.metric,
                            .dtype = base.dtype,
                            .dim = base.dim,
                            .degree = graph->settings.degree,
                            .layer_count = graph->layer_count,
                            .first_zero = graph->first_zero,
                            .base_rows = base.rows,
                            .base_hash = vb_matrix_hash(&base),
                            .rows = graph->rows.rows,
                            .copies = graph->copies,
                            .unmended = graph->unmended,
                            .unconnected = graph->unconnected,
                            .unfitted = graph->unfitted};
    memcpy(header.magic, magic, sizeof magic);
    for (unsigned layer = 1; layer < graph->layer_count; layer++)
        header.slots[layer] = graph->layers[layer].slots;
    struct part parts[VB_GRAPH_MAX_LAYERS + 5] = {{&header, sizeof header}};
    size_t count = 1 + list_parts(graph, parts + 1);
    VB_AUTO_OUTPUT output = {0};
    if (!vb_output_open(&output, path, error))
        return false;
    uint64_t checksum = 0;
    for (size_t i = 0; i < count; i++) {
        checksum = XXH3_64bits_withSeed(parts[i].bytes, parts[i].size, checksum);
        if (!vb_output_write(&output, parts[i].bytes, parts[i].size, error))
            return false;
    }
    return vb_output_write(&output, &checksum, sizeof checksum, error) &&
           vb_output_commit(&output, error);
}

static bool check_header(const struct header *header, size_t file_size,
                         const struct vb_graph_settings *settings, const struct vb_matrix *base,
                         struct vb_error *error)
{
    if (memcmp(header->magic, magic, sizeof magic) != 0)
        return VB_FAIL(error, "not a vecbench graph index");
    if (header->format != FORMAT)
        return VB_FAIL(error, "the format is version %" PRIu32 ", and this vecbench reads %d",
                       header->format, FORMAT);
    if (header->metric != settings->metric || header->degree != settings->degree)
        return VB_FAIL(error,
                       "built for another metric, or with another graph_degree (%" PRIu32 ")",
                       header->degree);
    if (header->base_rows != base->rows || header->dim != base->dim ||
        header->dtype != base->dtype || header->base_hash != vb_matrix_hash(base))
        return VB_FAIL(error, "built on other vectors (%" PRIu64 " x %" PRIu32 ") than those of %s",
                       header->base_rows, header->dim, base->name ? base->name : "this base");
    if (header->layer_count < 2 || header->layer_count > VB_GRAPH_MAX_LAYERS ||
        header->rows < base->rows || header->rows > VB_GRAPH_MAX_ROWS)
        return VB_FAIL(error, "the header is damaged");
    uint64_t slots = header->rows;
    for (unsigned layer = 1; layer < header->layer_count; layer++)
        slots += header->slots[layer];
    uint64_t size =
        sizeof *header + 5 * header->rows + 4 * (header->slots[1] + slots * header->degree) +
        (header->rows - base->rows) * base->dim * vb_dtype_size(base->dtype) + sizeof(uint64_t);
    return size == file_size ||
           VB_FAIL(error, "damaged or cut short: %zu bytes, expected %" PRIu64, file_size, size);
}

static bool make_room(struct vb_graph *graph, const struct header *header, struct vb_error *error)
{
    VB_AUTO_MATRIX blank = {0};
    uint64_t inserted = header->rows - header->base_rows;
    if (inserted &&
        (!vb_matrix_alloc(&blank, inserted, graph->rows.dim, graph->rows.dtype, error) ||
         !vb_graph_append(graph, &blank, error)))
        return false;
    for (unsigned layer = 1; layer < header->layer_count; layer++) {
        struct vb_graph_layer *made = &graph->layers[layer];
        made->slots = header->slots[layer];
        if (!(made->edges = vb_alloc(made->slots, header->degree * sizeof(uint32_t), error)))
            return false;
    }
    graph->layer_count = header->layer_count;
    graph->upper = vb_alloc(header->slots[1], sizeof(uint32_t), error);
    return graph->upper != NULL;
}

static bool read_parts(struct vb_graph *graph, const struct header *header, const char *bytes,
                       struct vb_error *error)
{
    struct part parts[VB_GRAPH_MAX_LAYERS + 4];
    size_t count = list_parts(graph, parts);
    uint64_t checksum = XXH3_64bits_withSeed(header, sizeof *header, 0);
    bytes += sizeof *header;
    for (size_t i = 0; i < count; bytes += parts[i++].size) {
        checksum = XXH3_64bits_withSeed(bytes, parts[i].size, checksum);
        if (parts[i].size)
            memcpy(parts[i].bytes, bytes, parts[i].size);
    }
    if (memcmp(bytes, &checksum, sizeof checksum) != 0)
        return VB_FAIL(error, "damaged: the checksum does not match");
    for (uint32_t slot = 0; slot < graph->layers[1].slots; slot++)
        if (graph->upper[slot] < graph->rows.rows)
            graph->slot_of[graph->upper[slot]] = slot;
    for (uint64_t row = 0; row < graph->rows.rows; row++)
        graph->removed += (graph->state[row] & VB_ROW_REMOVED) != 0;
    graph->first_zero = header->first_zero;
    graph->copies = header->copies;
    graph->unmended = header->unmended;
    graph->unconnected = header->unconnected;
    graph->unfitted = header->unfitted;
    return true;
}

/* Only once the chains are known to be sound. */
static void trace_copies(struct vb_graph *graph)
{
    for (uint32_t node = 0; node < graph->rows.rows; node++)
        if (graph->state[node] & VB_ROW_NODE)
            for (uint32_t row = node; row != VB_NO_ROW; row = graph->next_copy[row])
                graph->node_of[row] = node;
}

bool vb_graph_load(struct vb_graph *graph, const struct vb_graph_settings *settings,
                   const char *path, const struct vb_matrix *base, struct vb_error *error)
{
    *graph = (struct vb_graph){0};
    if (!base)
        return VB_FAIL(error, "%s: a graph index opens only with its base vectors", path);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file)
        return VB_FAIL(error, "%s: %s", path, failure->message);
    const char *bytes = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    struct header header = {0};
    if (size >= sizeof header)
        memcpy(&header, bytes, sizeof header);
    if (check_header(&header, size, settings, base, error) &&
        vb_graph_init(graph, settings, base, error) && make_room(graph, &header, error) &&
        read_parts(graph, &header, bytes, error) && vb_graph_validate(graph, NULL, error) &&
        vb_graph_fit_codes(graph, error)) {
        trace_copies(graph);
        return true;
    }
    vb_graph_free(graph);
    vb_error_prefix(error, "%s", path);
    return false;
}
