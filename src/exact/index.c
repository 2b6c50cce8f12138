#include "exact/index.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "exact/codes.h"
#include "exact/sample.h"

enum {
    MIN_VALUES_PER_THREAD = 1 << 17
};

static uint64_t panel_count(const struct vb_exact_index *index)
{
    return vb_divide_up(index->base.rows, VB_PANEL);
}

static bool allocate(struct vb_exact_index *index, struct vb_error *error)
{
    uint64_t panels = panel_count(index), rows = panels * VB_PANEL;
    bool exact = index->mode != VB_SCALED_INT8;
    if (exact && (index->metric == VB_IP || index->metric == VB_COSINE)) {
        index->weights = vb_alloc(rows, sizeof(float), error);
        if (!index->weights)
            return false;
        for (uint64_t row = index->base.rows; row < rows; row++)
            index->weights[row] = 0;
    }
    if (index->mode == VB_EXACT_FLOATS)
        return true;
    index->codes = vb_alloc(rows, 4 * index->words, error);
    index->terms = vb_alloc(panels, sizeof *index->terms, error);
    bool has_errors = exact && index->metric != VB_HAMMING;
    if (has_errors)
        index->errors = vb_alloc(rows, sizeof *index->errors, error);
    return index->codes && index->terms && (index->errors || !has_errors) &&
           vb_codes_calibrate(index, error);
}

/* Bits are their own codes. */
static void build_bit_panel(const struct vb_exact_index *index, uint64_t panel, uint8_t *codes)
{
    size_t row_size = 4 * index->words, dim = index->base.dim;
    size_t count = MIN(VB_PANEL, index->base.rows - panel * VB_PANEL);
    struct vb_panel_terms *terms = &index->terms[panel];
    const void *rows[VB_PANEL];
    terms->max_norm = terms->max_residual = terms->max_slack = 0;
    for (size_t i = 0; i < VB_PANEL; i++) {
        terms->scale[i] = 1;
        terms->bias[i] = i < count ? 0 : INFINITY;
        rows[i] = vb_matrix_row(&index->base, panel * VB_PANEL + MIN(i, count - 1));
    }
    for (size_t i = 0; dim < row_size && i < VB_PANEL; i++)
        rows[i] = memcpy(codes + i * row_size, rows[i], dim);
    vb_kernels()->pack_panel(rows, index->words, index->codes + panel * VB_PANEL * row_size);
}

/* `codes` has room for a panel's rows, with their padding zeroed, and `buffer` for one row. */
static bool build_panel(const struct vb_exact_index *index, uint64_t panel, uint8_t *codes,
                        float *buffer, bool *lossless, struct vb_error *error)
{
    size_t row_size = 4 * index->words;
    const void *rows[VB_PANEL];
    if (index->terms)
        index->terms[panel] = (struct vb_panel_terms){0};
    for (size_t i = 0; i < VB_PANEL; i++) {
        uint64_t row = panel * VB_PANEL + i;
        struct vb_floats floats = {0};
        rows[i] = codes + i * row_size;
        if (row >= index->base.rows) {
            if (index->terms)
                index->terms[panel].bias[i] = INFINITY;
            continue;
        }
        if (!vb_floats_read(&floats, &index->base, row, index->first_id, buffer, error))
            return false;
        if (index->weights)
            index->weights[row] = vb_floats_weight(floats.length, index->metric);
        if (index->codes)
            *lossless &= vb_codes_encode_row(index, row, floats, codes + i * row_size);
    }
    if (index->codes)
        vb_kernels()->pack_panel(rows, index->words, index->codes + panel * VB_PANEL * row_size);
    return true;
}

static bool build_panels(struct vb_exact_index *index, unsigned threads, struct vb_error *error)
{
    uint64_t panels = panel_count(index), first_bad = panels;
    threads = CLAMP(index->base.rows * index->base.dim / MIN_VALUES_PER_THREAD, 1, threads);
    bool lossless = true;
#pragma omp parallel for num_threads(threads) reduction(&& : lossless)
    for (unsigned part = 0; part < threads; part++) {
        g_autofree uint8_t *codes = g_malloc0(vb_panel_bytes(index));
        g_autofree float *buffer = g_new(float, index->base.dim);
        struct vb_error failure;
        for (uint64_t p = panels * part / threads; p < panels * (part + 1) / threads; p++)
            if (index->metric == VB_HAMMING) {
                build_bit_panel(index, p, codes);
            } else if (!build_panel(index, p, codes, buffer, &lossless, &failure)) {
#pragma omp critical
                if (p < first_bad) { /* so that the message does not depend on the threads */
                    first_bad = p;
                    *error = failure;
                }
                break;
            }
    }
    index->lossless = lossless;
    return first_bad == panels;
}

bool vb_exact_build(struct vb_exact_index *index, const struct vb_matrix *base, uint64_t first_id,
                    enum vb_metric metric, enum vb_exact_mode mode, unsigned threads,
                    struct vb_error *error)
{
    *index = (struct vb_exact_index){
        .base = vb_matrix_slice(base, 0, base->rows),
        .first_id = first_id,
        .metric = metric,
        .mode = metric == VB_HAMMING && mode != VB_EXACT_UNREAD ? VB_EXACT_CODES : mode,
        .words = vb_divide_up(base->dim, 4),
    };
    if (!vb_check_searchable(base, metric, error))
        return false;
    if (base->rows > UINT32_MAX)
        return VB_UNSUPPORTED(error, "%s: one index holds at most %" PRIu32 " rows",
                              vb_matrix_label(base, "base"), UINT32_MAX);
    if (index->mode == VB_EXACT_UNREAD)
        return true;
    if (!allocate(index, error) || !build_panels(index, threads, error)) {
        vb_exact_free(index);
        return false;
    }
    index->shuffled = index->errors && vb_seems_shuffled(&index->base);
    return true;
}

void vb_exact_free(struct vb_exact_index *index)
{
    free(index->weights);
    free(index->codes);
    free(index->terms);
    free(index->errors);
    g_free(index->centre);
    g_free(index->origin);
    *index = (struct vb_exact_index){0};
}

uint64_t vb_exact_bytes(const struct vb_exact_index *index)
{
    size_t row = (index->weights ? sizeof *index->weights : 0) +
                 (index->codes ? 4 * index->words : 0) +
                 (index->errors ? sizeof *index->errors : 0);
    return panel_count(index) * (VB_PANEL * row + (index->terms ? sizeof *index->terms : 0));
}
