#include "exact/sketch_plan.h"

#include <glib.h>

#include "base/memory.h"
#include "exact/directions.h"
#include "exact/sample.h"

enum {
    STEP = VB_DIRECTION_STEP,
    PILOTS = VB_PILOT_QUERIES,
    TRIAL_ROWS = VB_SAMPLE_ROWS,
    GLANCE_ROWS = 64,
    MIN_FIT_ROWS = 512,
    MAX_FIT_ROWS = 8192
};

/* Costs count the time that a tile takes over one dimension of one pair. */
static double cost_of_pair(const struct vb_sketch_job *job, size_t directions, double survivors)
{
    double dim = (double)job->index->base.dim, count = (double)directions;
    double sketching = (count + 40) * (dim + 60) / (double)job->queries->rows;
    return count + 30 + sketching + 20 * dim / (double)job->group_size +
           survivors * vb_survivor_cost(job->index);
}

/* The covariance takes up to a hundredth of a plain scan's time. */
static size_t fit_rows(const struct vb_sketch_job *job)
{
    double rows = (double)job->rows * (double)job->queries->rows / 300;
    return (size_t)CLAMP(rows / (double)job->index->base.dim, MIN_FIT_ROWS, MAX_FIT_ROWS);
}

static float squared_length(const float *row, size_t dim)
{
    return vb_floats_product(row, row, dim);
}

static float *centred_sample(const struct vb_exact_index *index, const struct vb_matrix *matrix,
                             size_t wanted, size_t *count, struct vb_error *error)
{
    float *sample = vb_take_sample(matrix, index->metric, wanted, count, error);
    /* Codes centre everything but the queries of an inner product. */
    bool centred = matrix == &index->base || index->metric != VB_IP;
    for (size_t i = 0, dim = matrix->dim; sample && centred && i < *count; i++)
        vb_kernels()->blend(index->centre, -1, sample + i * dim, 1, sample + i * dim, dim);
    return sample;
}

/* Rows spread evenly over n directions have a mean squared cosine of 1 / n. */
static bool keeps_to_few_directions(const struct vb_exact_index *index)
{
    size_t dim = index->base.dim, count = 0;
    struct vb_error ignored; /* without the memory, a plain scan serves */
    g_autofree float *sample = centred_sample(index, &index->base, GLANCE_ROWS, &count, &ignored);
    float cosines[GLANCE_ROWS * GLANCE_ROWS], total = 0;
    if (!sample || count < 2)
        return false;
    vb_normalise_rows(sample, count, dim);
    if (!vb_row_products(sample, count, sample, count, dim, cosines, &ignored))
        return false;
    for (size_t i = 0; i < count; i++)
        total += squared_length(cosines + i * count, i);
    return total * (float)dim > (float)(count * (count - 1));
}

bool vb_sketch_may_pay(const struct vb_sketch_job *job)
{
    const struct vb_exact_index *index = job->index;
    double dim = (double)index->base.dim, queries = (double)job->queries->rows;
    double scan = (double)job->rows * queries * dim / job->threads;
    double planning = 8 * MIN_FIT_ROWS * dim * (dim + 500);
    double bytes = sizeof(float) * dim * (1.5 * dim + 2 * (double)MIN_FIT_ROWS);
    return index->metric != VB_L1 && cost_of_pair(job, STEP, 0) < dim * 2 / 3 &&
           scan > 8 * planning && bytes <= (double)job->bytes && keeps_to_few_directions(index);
}

/* The pilots against a sample of rows, as sketches of ever more directions would see them. */
struct trial {
    size_t dim, rows;
    float *vectors;                         /* the pilots, then the rows */
    float tail_square[PILOTS + TRIAL_ROWS]; /* what the directions so far leave of each */
    float gap[PILOTS * TRIAL_ROWS];         /* a pair's key, as far as they go, less the limit */
    float projected[(PILOTS + TRIAL_ROWS) * STEP], products[PILOTS * TRIAL_ROWS];
};

static bool start_trial(struct trial *trial, const struct vb_exact_index *index,
                        struct vb_shortlist *const *pilots, struct vb_error *error)
{
    size_t dim = trial->dim = index->base.dim;
    g_autofree float *sample = centred_sample(index, &index->base, TRIAL_ROWS, &trial->rows, error);
    if (!sample || !(trial->vectors = vb_alloc((PILOTS + trial->rows) * dim, sizeof(float), error)))
        return false;
    memcpy(trial->vectors + PILOTS * dim, sample, trial->rows * dim * sizeof *sample);
    for (size_t q = 0; q < PILOTS; q++)
        vb_kernels()->blend(pilots[q]->floats.values,
                            vb_floats_gain(pilots[q]->floats, index->metric), index->centre,
                            index->metric == VB_IP ? 0 : -1, trial->vectors + q * dim, dim);
    for (size_t i = 0; i < PILOTS + trial->rows; i++)
        trial->tail_square[i] = squared_length(trial->vectors + i * dim, dim);
    for (size_t q = 0; q < PILOTS; q++) {
        float error_per_length = pilots[q]->bound.norm * 2 * vb_usual_residual(index);
        for (size_t i = 0; i < trial->rows; i++) {
            float square = trial->tail_square[PILOTS + i];
            trial->gap[q * trial->rows + i] = (index->metric == VB_IP ? 0 : square / 2) -
                                              error_per_length * sqrtf(square) - pilots[q]->limit;
        }
    }
    return true;
}

/* Takes in STEP more directions, and finds the share of the pairs that would then survive. */
static bool advance_trial(struct trial *trial, const float *directions, double *survivors,
                          struct vb_error *error)
{
    size_t rows = trial->rows, kept = 0;
    if (!vb_row_products(trial->vectors, PILOTS + rows, directions, STEP, trial->dim,
                         trial->projected, error) ||
        !vb_row_products(trial->projected, PILOTS, trial->projected + (size_t)PILOTS * STEP, rows,
                         STEP, trial->products, error))
        return false;
    float tail[PILOTS + TRIAL_ROWS] = {0};
    for (size_t i = 0; i < PILOTS + rows; i++) {
        trial->tail_square[i] -= squared_length(trial->projected + i * STEP, STEP);
        tail[i] = sqrtf(MAX(trial->tail_square[i], 0));
    }
    for (size_t q = 0; q < PILOTS; q++)
        for (size_t i = 0; i < rows; i++) {
            trial->gap[q * rows + i] -= trial->products[q * rows + i];
            kept += !(trial->gap[q * rows + i] > tail[q] * tail[PILOTS + i]);
        }
    *survivors = (double)kept / (double)(PILOTS * rows);
    return true;
}

/* A short tail on either side tightens the bound. Queries that are all fitted have the shortest. */
static bool start_directions(struct vb_directions *directions, const struct vb_sketch_job *job,
                             size_t most, struct vb_error *error)
{
    const struct vb_exact_index *index = job->index;
    size_t dim = index->base.dim, count = 0, room = job->bytes / sizeof(float) / dim - 3 * dim / 2;
    size_t wanted = MIN(fit_rows(job), room - TRIAL_ROWS);
    const struct vb_matrix *source = 2 * job->queries->rows >= wanted ? job->queries : &index->base;
    g_autofree float *sample = centred_sample(index, source, wanted, &count, error);
    if (!sample)
        return false;
    vb_normalise_rows(sample, count, dim);
    return vb_directions_start(directions, sample, count, dim, most, job->threads, error);
}

bool vb_sketch_plan(const struct vb_sketch_job *job, struct vb_shortlist *const *pilots,
                    struct vb_basis *basis, struct vb_error *error)
{
    size_t dim = job->index->base.dim, most = MIN(dim / 2, VB_MAX_SKETCH), best = 0;
    g_autofree struct trial *trial = g_new0(struct trial, 1);
    struct vb_directions directions = {0};
    bool ok = start_trial(trial, job->index, pilots, error) &&
              start_directions(&directions, job, most, error);
    double least = (double)dim, survivors = 0;
    for (size_t count = STEP; ok && count <= most && cost_of_pair(job, count, 0) < least;
         count += STEP) {
        ok = vb_directions_grow(&directions, error) &&
             advance_trial(trial, directions.vectors + (count - STEP) * dim, &survivors, error);
        double cost = cost_of_pair(job, count, survivors);
        if (cost < least) {
            least = cost;
            best = count;
        } else if (best) {
            break;
        }
    }
    ok = ok && (!best || vb_basis_set(basis, directions.vectors, best, dim, error));
    vb_directions_free(&directions);
    free(trial->vectors);
    return ok;
}
