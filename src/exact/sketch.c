#include "exact/sketch.h"

#include <float.h>
#include <glib.h>

#include "base/memory.h"
#include "exact/codes.h"
#include "exact/directions.h"

/* Turns the directions within their span, so that a sketch's values are alike in size and one
 * scale suits them all. */
static void mix(float *directions, size_t count, size_t dim)
{
    for (size_t step = 1; step < count; step *= 2)
        for (size_t i = 0; i + step < count; i++) {
            float *a = directions + i * dim, *b = a + step * dim;
            for (size_t j = 0; !(i & step) && j < dim; j++) {
                float sum = a[j] + b[j], difference = a[j] - b[j];
                a[j] = sum * (float)G_SQRT2 / 2;
                b[j] = difference * (float)G_SQRT2 / 2;
            }
        }
}

/* Bounds how much the rows of `codes`, each times its scale, can lengthen a vector. Their Gram
 * matrix is I + E, and |E| is at most the 8th root of the Frobenius norm of E^8. */
static bool bound_stretch(const uint8_t *codes, const float *scales, size_t count, size_t stride,
                          double *stretch, struct vb_error *error)
{
    g_autofree float *memory = g_new(float, 2 * count * count);
    float *power = memory, *square = memory + count * count;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j <= i; j++) {
            int64_t sum = vb_kernels()->byte_sum(VB_SUM_PRODUCT, codes + i * stride,
                                                 codes + j * stride, true, stride);
            power[i * count + j] = power[j * count + i] =
                (float)((double)sum * scales[i] * scales[j] - (i == j));
        }
    for (int times = 0; times < 3; times++) {
        if (!vb_row_products(power, count, power, count, count, square, error))
            return false;
        memcpy(power, square, count * count * sizeof *power);
    }
    double total = 0;
    for (size_t i = 0; i < count * count; i++)
        total += (double)power[i] * power[i];
    /* Each squaring is off by under count^2 2^-24 of its norm; 2^-12 covers underflow. */
    *stretch = sqrt(1 + 1.05 * pow(total, 1.0 / 16) + 0x1p-12);
    return true;
}

bool vb_basis_set(struct vb_basis *basis, float *directions, size_t count, size_t dim,
                  struct vb_error *error)
{
    size_t size = vb_round_up(dim, 4), strip_count = count / VB_STRIP;
    g_autofree uint8_t *rows = g_malloc0(count * size);
    g_autofree float *origin = g_new0(float, dim);
    const struct vb_quantizer quantizer = {origin, 1, 127, 0x1p-20F, FLT_MAX, 0};
    float scales[VB_MAX_SKETCH];
    mix(directions, count, dim);
    for (size_t i = 0; i < count; i++)
        scales[i] =
            vb_kernels()->quantize(&quantizer, directions + i * dim, dim, rows + i * size).scale;
    double stretch = 0;
    if (!bound_stretch(rows, scales, count, size, &stretch, error))
        return false;
    if (!(stretch < 2)) /* the directions were far from orthonormal */
        return true;
    basis->count = count;
    basis->strips = g_malloc0(strip_count * sizeof *basis->strips + count * size);
    uint8_t *codes = (uint8_t *)(basis->strips + strip_count);
    for (size_t i = 0; i < count; i++) {
        struct vb_strip *strip = &basis->strips[i / VB_STRIP];
        size_t r = strip->count++;
        strip->codes = codes + (i - r) * size;
        strip->code_total[r] = vb_strip_put(codes + (i - r) * size, r, rows + i * size, size / 4);
        strip->scale[r] = -(float)(scales[i] / stretch); /* an estimate is minus the product */
        strip->limit[r] = INFINITY;
    }
    return true;
}

void vb_basis_free(struct vb_basis *basis)
{
    g_free(basis->strips);
    *basis = (struct vb_basis){0};
}

/* Sketches one panel at a time. */
struct sketcher {
    const struct vb_basis *basis;
    size_t words, stride; /* of the index's codes */
    struct vb_quantizer quantizer;
    float *lines, *projected; /* P times each row: as a panel, and `width` to a row */
    size_t width;
    uint8_t *rows, *panel;
    double usual;
};

static struct sketcher sketcher_new(const struct vb_exact_index *index,
                                    const struct vb_basis *basis, float limit, uint8_t zero)
{
    size_t stride = vb_code_stride(index), width = vb_round_up(basis->count, 16);
    float *lines = g_aligned_alloc0(VB_PANEL, 2 * (stride + width * sizeof(float)), 64);
    uint8_t *rows = (uint8_t *)(lines + 2 * width * VB_PANEL);
    return (struct sketcher){basis,
                             index->words,
                             stride,
                             {index->origin, 1, limit, 0x1p-4F, FLT_MAX, zero},
                             lines,
                             lines + width * VB_PANEL,
                             width,
                             rows,
                             rows + stride * VB_PANEL,
                             vb_usual_residual(index)};
}

/* Meanwhile it fetches the panel `next`. */
static void project(const struct sketcher *sketcher, const uint8_t *panel, const uint8_t *next)
{
    struct vb_panel_terms plain = {0};
    for (size_t i = 0; i < VB_PANEL; i++)
        plain.scale[i] = 1;
    const struct vb_panels panels = {panel, &plain, NULL, sketcher->words};
    struct vb_hits hits;
    for (size_t first = 0; first < sketcher->basis->count; first += VB_STRIP) {
        vb_prefetch_part(next, sketcher->words * sizeof(uint32_t[VB_PANEL]), first / VB_STRIP,
                         sketcher->basis->count / VB_STRIP);
        vb_kernels()->screen(VB_CODE_PRODUCT, &sketcher->basis->strips[first / VB_STRIP], &panels,
                             0, 1, &hits);
        memcpy(sketcher->lines + first * VB_PANEL, hits.estimate, sizeof hits.estimate);
    }
    vb_kernels()->unpack_panel(sketcher->lines, sketcher->basis->count, sketcher->projected);
}

struct sketch {
    float scale, tail;
};

/* Row `i` of the projected panel has codes of squared length `square`, which count `scale` each.
 * `norm` and `residual` are as in vb_row_error. */
static struct sketch sketch_row(const struct sketcher *sketcher, size_t i, int64_t square,
                                double scale, double norm, double residual, uint8_t *codes)
{
    size_t count = sketcher->basis->count;
    struct vb_quantized head = vb_kernels()->quantize(
        &sketcher->quantizer, sketcher->projected + i * sketcher->width, count, codes);
    double sum_error = vb_sum_error(count), length = scale * sqrt((double)square);
    double tail_square = scale * scale * ((double)square - head.squared_norm * (1 - sum_error));
    double lost = scale * sqrt((double)head.squared_residual) * (1 + sum_error);
    norm = MAX(norm, length + lost);
    residual += lost + 0x1p-18 * norm; /* and every float32 rounding in the product */
    /* The error q.norm b.residual + q.residual b.norm joins the tails, by Cauchy-Schwarz again.
     * That loses least where a residual is the usual share of a norm. */
    double usual = sketcher->usual;
    tail_square = MAX(tail_square, 0) + usual * norm * norm + residual * residual / usual;
    return (struct sketch){(float)(scale * head.scale), (float)(sqrt(tail_square) * (1 + 0x1p-18))};
}

static void sketch_panel(const struct sketcher *sketcher, const struct vb_exact_index *index,
                         const uint8_t *zeros, uint64_t p, const struct vb_sketches *sketches)
{
    const struct vb_kernels *kernels = vb_kernels();
    size_t panel_size = vb_panel_bytes(index);
    const uint8_t *panel = index->codes + p * panel_size;
    struct vb_sketch_terms *terms = &sketches->terms[p];
    size_t count = sketcher->basis->count;
    const void *rows[VB_PANEL];
    kernels->unpack_panel(panel, index->words, sketcher->rows);
    project(sketcher, panel, (p + 1) * VB_PANEL < index->base.rows ? panel + panel_size : panel);
    for (size_t i = 0; i < VB_PANEL; i++) {
        uint64_t row = p * VB_PANEL + i;
        struct vb_row_error error = index->errors[MIN(row, index->base.rows - 1)];
        int64_t square =
            kernels->byte_sum(VB_SUM_SQUARED_DIFFERENCE, sketcher->rows + i * sketcher->stride,
                              zeros, false, index->base.dim);
        struct sketch sketch = sketch_row(sketcher, i, square, index->terms[p].scale[i], error.norm,
                                          error.residual, sketcher->panel + i * count);
        float bias = index->terms[p].bias[i];
        terms->scale[i] = sketch.scale;
        terms->tail[i] = sketch.tail;
        terms->bias[i] = bias * (bias > 0 ? 1 - 0x1p-20F : 1 + 0x1p-20F); /* for its rounding */
        rows[i] = sketcher->panel + i * count;
    }
    kernels->pack_panel(rows, count / 4, sketches->codes + p * count * VB_PANEL);
}

bool vb_sketches_build(struct vb_sketches *sketches, const struct vb_exact_index *index,
                       const struct vb_basis *basis, unsigned threads, struct vb_error *error)
{
    uint64_t panels = vb_divide_up(index->base.rows, VB_PANEL);
    *sketches = (struct vb_sketches){basis, vb_alloc(panels, basis->count * VB_PANEL, error),
                                     vb_alloc(panels, sizeof *sketches->terms, error)};
    if (!sketches->codes || !sketches->terms)
        return false;
    g_autofree uint8_t *zeros = g_malloc(index->base.dim);
    memset(zeros, index->quantizer.zero, index->base.dim);
#pragma omp parallel num_threads(threads)
    {
        struct sketcher sketcher = sketcher_new(index, basis, 127, index->quantizer.zero);
#pragma omp for schedule(static)
        for (uint64_t p = 0; p < panels; p++)
            sketch_panel(&sketcher, index, zeros, p, sketches);
        g_aligned_free(sketcher.lines);
    }
    return true;
}

void vb_sketches_free(struct vb_sketches *sketches)
{
    free(sketches->codes);
    free(sketches->terms);
    *sketches = (struct vb_sketches){0};
}

void vb_sketch_queries(const struct vb_exact_index *index, const struct vb_basis *basis,
                       const uint8_t *codes, struct vb_shortlist *const *lists, size_t count,
                       struct vb_query_sketch *sketches)
{
    const struct vb_kernels *kernels = vb_kernels();
    struct sketcher sketcher =
        sketcher_new(index, basis, (float)MIN(127, kernels->fast_product_limit), 0);
    const void *rows[VB_PANEL];
    uint8_t *unsigned_codes = sketcher.rows;
    size_t size = count * sketcher.stride;
#pragma omp simd
    for (size_t i = 0; i < size; i++)
        unsigned_codes[i] = codes[i] ^ 128;
    for (size_t i = 0; i < VB_PANEL; i++)
        rows[i] = unsigned_codes + i * sketcher.stride;
    kernels->pack_panel(rows, index->words, sketcher.panel);
    project(&sketcher, sketcher.panel, sketcher.panel);
    for (size_t i = 0; i < count; i++, codes += sketcher.stride) {
        int64_t square = kernels->byte_sum(VB_SUM_PRODUCT, codes, codes, true, index->base.dim);
        struct sketch sketch =
            sketch_row(&sketcher, i, square, lists[i]->bound.scale, lists[i]->bound.norm,
                       lists[i]->bound.residual, sketches[i].codes);
        sketches[i].scale = sketch.scale;
        sketches[i].tail = sketch.tail;
    }
    g_aligned_free(sketcher.lines);
}
