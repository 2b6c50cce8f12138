#include "engines/graph/codes.h"

#include <float.h>
#include <glib.h>

#include "base/memory.h"
#include "exact/rank.h"
#include "exact/sample.h"

enum {
    GRID_LIMIT = 63,
    GRID_ZERO = 64,
    LINE = 64,
    LLOYD_ROUNDS = 40
};

void vb_point_init(struct vb_point *point, const struct vb_graph *graph)
{
    size_t dim = graph->rows.dim;
    *point =
        (struct vb_point){.graph = graph,
                          .values = g_aligned_alloc0(vb_round_up(dim, 2 * (size_t)LINE), 1, LINE),
                          .floats = g_new(float, dim),
                          .doubles = g_new(double, 2 * dim)};
}

void vb_point_free(struct vb_point *point)
{
    g_aligned_free(point->values);
    g_free(point->floats);
    g_free(point->doubles);
}

/* Under cosine, a row that is too long or too short for float32 sums is given unit length. */
static bool read_floats(struct vb_point *point, const struct vb_matrix *from, uint64_t row,
                        struct vb_floats *floats, struct vb_error *error)
{
    if (!vb_floats_read(floats, from, row, 0, point->floats, error))
        return false;
    if (point->graph->settings.metric == VB_COSINE && isnan(floats->length)) {
        double length = sqrt(vb_kernels()->float64_sum(VB_SUM_PRODUCT, floats->values,
                                                       floats->values, VB_FLOAT32, from->dim));
        for (size_t i = 0; i < from->dim; i++)
            point->floats[i] = length > 0 ? (float)(floats->values[i] / length) : 0;
        *floats = (struct vb_floats){point->floats, 1};
    }
    return true;
}

/* Returns whether so much was clipped that the values no longer stand for the vector. */
static bool put_on_grid(const struct vb_graph *graph, struct vb_floats floats, uint8_t *values)
{
    const struct vb_graph_codes *codes = &graph->codes;
    size_t dim = graph->rows.dim;
    const struct vb_quantizer quantizer = {
        codes->centre, vb_floats_gain(floats, graph->settings.metric),
        GRID_LIMIT,    codes->step,
        codes->step,   GRID_ZERO};
    struct vb_quantized quantized = vb_kernels()->quantize(&quantizer, floats.values, dim, values);
    float rounding = (float)dim * codes->step * codes->step;
    return !(quantized.squared_residual <= rounding + 0.02F * quantized.squared_norm) ||
           isinf(quantized.squared_norm);
}

/* Rows are padded with zero bytes, and a query with what those stand for. */
static void pad(const struct vb_graph *graph, uint8_t *values, bool product)
{
    const struct vb_graph_codes *codes = &graph->codes;
    bool nibbles = codes->precision == VB_PRECISION_INT4;
    memset(values + graph->rows.dim, nibbles && !product ? codes->levels[0] : 0,
           codes->values - graph->rows.dim);
}

static void use_codes(struct vb_point *point, bool product)
{
    const struct vb_graph_codes *codes = &point->graph->codes;
    point->coded = true;
    point->query = (struct vb_code_query){
        point->values, codes->rows, codes->stride,
        codes->precision == VB_PRECISION_INT4 ? codes->levels : NULL, product};
}

static void use_stored(struct vb_point *point, const struct vb_matrix *from, uint64_t row,
                       enum vb_metric metric)
{
    const struct vb_matrix *rows = &point->graph->rows;
    point->coded = false;
    point->probe =
        vb_probe_make(rows, metric, from, row, point->doubles, point->doubles + rows->dim);
    double scale = point->graph->codes.scale;
    point->unit = metric == VB_COSINE ? 1 : 1 / (scale * scale);
}

bool vb_point_at_query(struct vb_point *point, const struct vb_matrix *queries, uint64_t query,
                       struct vb_error *error)
{
    const struct vb_graph *graph = point->graph;
    bool product = graph->settings.metric == VB_IP;
    struct vb_floats floats;
    if (!read_floats(point, queries, query, &floats, error))
        return false;
    point->weight = 0;
    use_stored(point, queries, query, graph->settings.metric);
    if (graph->codes.precision == VB_PRECISION_STORED || isnan(floats.length))
        return true;
    if (product) {
        const struct vb_quantizer quantizer = {graph->codes.origin, 1, 127, FLT_MIN, FLT_MAX, 0};
        vb_kernels()->quantize(&quantizer, floats.values, queries->dim, point->values);
    } else if (put_on_grid(graph, floats, point->values)) {
        return true;
    }
    pad(graph, point->values, product);
    use_codes(point, product);
    return true;
}

void vb_point_at_row(struct vb_point *point, uint32_t row)
{
    const struct vb_graph *graph = point->graph;
    const struct vb_graph_codes *codes = &graph->codes;
    point->weight = graph->weights ? graph->weights[row] : 0;
    if (!codes->rows || (graph->state[row] & VB_ROW_CLIPPED)) {
        bool cosine = graph->settings.metric == VB_COSINE;
        use_stored(point, &graph->rows, row, cosine ? VB_COSINE : VB_L2);
        if (codes->rows)
            point->unit = (cosine ? 2 : 1) / ((double)codes->step * codes->step);
        return;
    }
    use_codes(point, false);
    const uint8_t *from = codes->rows + row * codes->stride;
    if (point->query.levels)
        vb_kernels()->expand_nibbles(from, codes->stride, codes->levels, point->values);
    else
        point->query.values = from;
}

void vb_point_keys(const struct vb_point *point, const uint32_t *rows, size_t count, float *keys)
{
    if (point->coded)
        vb_kernels()->code_keys(&point->query, rows, count, keys);
    else
        vb_probe_keys(&point->probe, rows, count, point->unit, keys);
    for (size_t i = 0; point->weight && i < count; i++)
        keys[i] = keys[i] * point->weight * point->graph->weights[rows[i]];
}

/* Lloyd's method: each level moves to the mean of the values nearest to it. */
static void fit_levels(struct vb_graph_codes *codes, const uint64_t *tally)
{
    double levels[16];
    int low = 0, high = 127;
    while (low < high && !tally[low])
        low++;
    while (high > low && !tally[high])
        high--;
    for (int i = 0; i < 16; i++)
        levels[i] = low + (high - low) * (i + 0.5) / 16;
    for (int pass = 0; pass <= LLOYD_ROUNDS; pass++) {
        double sum[16] = {0}, count[16] = {0};
        for (int value = 0, i = 0; value < 128; value++) {
            while (i < 15 && value > (levels[i] + levels[i + 1]) / 2)
                i++;
            codes->nibble_of[value] = (uint8_t)i;
            sum[i] += (double)tally[value] * value;
            count[i] += (double)tally[value];
        }
        for (int i = 0; i < 16; i++) {
            levels[i] = count[i] ? sum[i] / count[i] : levels[i];
            codes->levels[i] = (uint8_t)lround(levels[i]);
        }
    }
}

static float span_of(const struct vb_graph *graph, const float *row)
{
    return vb_kernels()->float32_sum(VB_SUM_LARGEST_DIFFERENCE, graph->codes.centre, row,
                                     graph->rows.dim);
}

/* A few outliers must not coarsen the grid for the rest. */
static float usual_span(const struct vb_graph *graph, const float *sample, size_t count)
{
    float spans[VB_SAMPLE_ROWS];
    for (size_t i = 0; i < count; i++)
        spans[i] = span_of(graph, sample + i * graph->rows.dim);
    return count ? vb_cut_for(spans, count, count - count / 256) : 0;
}

/* But the outliers are what an inner product asks for. */
static float widest_span(const struct vb_graph *graph)
{
    g_autofree float *buffer = g_new(float, graph->rows.dim);
    struct vb_floats floats;
    struct vb_error checked_before;
    float widest = 0;
    for (uint64_t row = 0; row < graph->rows.rows; row++)
        if (!(graph->state[row] & VB_ROW_REMOVED) &&
            vb_floats_read(&floats, &graph->rows, row, 0, buffer, &checked_before))
            widest = fmaxf(widest, span_of(graph, floats.values));
    return widest;
}

bool vb_codes_fit_grid(struct vb_graph *graph, struct vb_error *error)
{
    struct vb_graph_codes *codes = &graph->codes;
    size_t dim = graph->rows.dim, count = 0;
    g_autofree float *sample =
        vb_take_sample(&graph->rows, graph->settings.metric, VB_SAMPLE_ROWS, &count, error);
    if (!sample)
        return false;
    if (!codes->centre) {
        codes->centre = g_new(float, dim);
        codes->origin = g_new0(float, dim);
    }
    vb_sample_mean(sample, count, dim, codes->centre);
    float span =
        graph->settings.metric == VB_IP ? widest_span(graph) : usual_span(graph, sample, count);
    codes->step = count && span > 1e-15F && span < 1e15F ? span / GRID_LIMIT : 0;
    if (codes->step == 0)
        return true;

    uint64_t tally[128] = {0};
    g_autofree uint8_t *values = g_malloc(dim);
    for (size_t i = 0; i < count; i++) {
        put_on_grid(graph, (struct vb_floats){sample + i * dim, 1}, values);
        for (size_t j = 0; j < dim; j++)
            tally[values[j]]++;
    }
    fit_levels(codes, tally);
    return true;
}

void vb_codes_set_precision(struct vb_graph_codes *codes, enum vb_precision precision, size_t dim)
{
    size_t per_byte = precision == VB_PRECISION_INT4 ? 2 : 1;
    codes->precision = precision;
    codes->values = precision == VB_PRECISION_STORED ? 0 : vb_round_up(dim, per_byte * LINE);
    codes->stride = codes->values / per_byte;
}

bool vb_codes_write(struct vb_point *point, uint32_t row, uint8_t *to)
{
    const struct vb_graph *graph = point->graph;
    const struct vb_graph_codes *codes = &graph->codes;
    size_t dim = graph->rows.dim;
    struct vb_floats floats;
    struct vb_error checked_before;
    read_floats(point, &graph->rows, row, &floats, &checked_before);
    memset(to, 0, codes->stride);
    if (codes->precision == VB_PRECISION_INT8)
        return put_on_grid(graph, floats, to);
    bool clipped = put_on_grid(graph, floats, point->values);
    for (size_t first = 0; first < dim; first += LINE) {
        uint8_t *line = to + first / LINE / 2 * LINE;
        unsigned shift = first / LINE % 2 * 4;
        for (size_t j = 0; j < MIN(LINE, dim - first); j++)
            line[j] |= codes->nibble_of[point->values[first + j]] << shift;
    }
    return clipped;
}

static double length_of(struct vb_point *point, uint64_t row)
{
    use_stored(point, &point->graph->rows, row, VB_L2);
    return point->probe.length;
}

void vb_codes_fit_scale(struct vb_graph *graph)
{
    uint64_t rows = graph->rows.rows, step = rows / VB_SAMPLE_ROWS + 1;
    int exponents = 0, count = 0;
    struct vb_point point;
    vb_point_init(&point, graph);
    for (uint64_t row = 0; row < rows;) {
        double length = graph->state[row] & VB_ROW_REMOVED ? 0 : length_of(&point, row);
        if (length > 0) {
            exponents += ilogb(length);
            count++;
        }
        row += length > 0 ? step : 1;
    }
    vb_point_free(&point);
    graph->codes.scale = ldexp(1, count ? exponents / count : 0);
}

static float weight_of(struct vb_point *point, uint32_t row)
{
    double length = length_of(point, row) / point->graph->codes.scale;
    return (float)CLAMP(1 / (length * length), 1e-30, 1e30);
}

uint64_t vb_codes_write_from(const struct vb_graph *graph, uint64_t first)
{
    uint64_t clipped = 0, end = graph->rows.rows;
#pragma omp parallel num_threads(graph->settings.threads) reduction(+ : clipped) if (end - first > 1000)
    {
        struct vb_point point;
        vb_point_init(&point, graph);
#pragma omp for
        for (uint64_t row = first; row < end; row++) {
            if (graph->weights)
                graph->weights[row] = weight_of(&point, (uint32_t)row);
            bool off =
                graph->codes.rows && vb_codes_write(&point, (uint32_t)row,
                                                    graph->codes.rows + row * graph->codes.stride);
            graph->state[row] = (graph->state[row] & ~VB_ROW_CLIPPED) | (off ? VB_ROW_CLIPPED : 0);
            clipped += off;
        }
        vb_point_free(&point);
    }
    return clipped;
}
