#include "exact/search.h"

#include <glib.h>
#include <omp.h>

#include "base/arena.h"
#include "exact/copies.h"
#include "exact/rank.h"
#include "exact/scan.h"
#include "exact/sketch_plan.h"

enum {
    MAX_GROUP = 1020,                    /* queries that share one pass over the base */
    GROUP_BYTES = 128 << 20,             /* of scratch, for each thread */
    MIN_GROUP_PER_THREAD = 4 * VB_STRIP, /* with fewer queries, threads share out the base */
    MIN_QUERIES_TO_SEEK_COPIES = VB_STRIP,
    MIN_VALUES_PER_THREAD = 1 << 18
};

struct vb_searcher {
    const struct vb_exact_index *index;
    unsigned threads;
    struct vb_arena shared, *of_thread;
};

/* A task is one group of queries against one slice of the base. */
struct plan {
    const struct vb_exact_index *index;
    const struct vb_exact_request *request;
    uint64_t group_size, groups, slices;
    size_t capacity;
    uint64_t *allowed;
    struct vb_sketches sketches; /* of no basis, unless they pay */
    struct vb_scored *partial;   /* with several slices: k rows for each query and slice */
};

struct group {
    struct vb_workbench bench;
    struct vb_shortlist *lists, **open; /* `open` are those that still lack an answer */
    size_t open_count;
    double *values, *row_buffer;
    float *floats;
    void *code_scratch;
};

static bool reserve(struct vb_arena *arena, size_t size, struct vb_error *error)
{
    arena->used = 0;
    if (arena->memory && size <= arena->size)
        return true;
    free(arena->memory);
    arena->memory = vb_alloc_sparse(size, error);
    arena->size = arena->memory ? size : 0;
    return arena->memory != NULL;
}

static struct group lay_out(const struct plan *plan, size_t count, struct vb_arena *arena)
{
    size_t dim = plan->index->base.dim, room = MAX(plan->capacity, plan->request->k) + 1;
    struct group group = {.bench = {plan->index, plan->request->k, .capacity = plan->capacity}};
    group.bench.scored = vb_arena_take(arena, room, sizeof(struct vb_scored));
    group.bench.spare = vb_arena_take(arena, room, sizeof(struct vb_scored));
    group.bench.tally = vb_arena_take(arena, room, sizeof(uint32_t));
    group.lists = vb_arena_take(arena, count, sizeof *group.lists);
    group.open = vb_arena_take(arena, count, sizeof *group.open);
    group.values = vb_arena_take(arena, count * dim, sizeof(double));
    group.row_buffer = vb_arena_take(arena, dim, sizeof(double));
    group.floats = vb_arena_take(arena, count * dim, sizeof(float));
    group.code_scratch =
        vb_arena_take(arena, vb_scan_codes_scratch(plan->index, count, plan->sketches.basis), 1);
    for (size_t q = 0; q < count; q++) {
        struct vb_shortlist list = {0};
        list.lower = vb_arena_take(arena, plan->capacity, sizeof *list.lower);
        list.guess = vb_arena_take(arena, plan->capacity, sizeof *list.guess);
        list.row = vb_arena_take(arena, plan->capacity, sizeof *list.row);
        list.distance = vb_arena_take(arena, plan->capacity, sizeof *list.distance);
        if (arena->memory)
            group.lists[q] = list;
    }
    return group;
}

/* Differences of float32 rows are taken from the stored query, which then needs no widening. */
static struct vb_probe make_probe(const struct vb_exact_index *index,
                                  const struct vb_matrix *queries, uint64_t query, double *values,
                                  double *row_buffer)
{
    if ((index->metric == VB_L2 || index->metric == VB_L1) && index->base.dtype == VB_FLOAT32 &&
        queries->dtype == VB_FLOAT32)
        return (struct vb_probe){&index->base, index->metric, vb_matrix_row(queries, query),
                                 .dtype = VB_FLOAT32};
    struct vb_probe probe =
        vb_probe_make(&index->base, index->metric, queries, query, values, row_buffer);
    /* Scaled codes rank by keys alone, among which an exact distance would be out of place. */
    probe.wide_integers &= index->mode != VB_SCALED_INT8;
    return probe;
}

static bool open_group(struct group *group, const struct plan *plan, uint64_t first, size_t count,
                       struct vb_arena *arena, struct vb_error *error)
{
    const struct vb_exact_index *index = plan->index;
    const struct vb_matrix *queries = plan->request->queries;
    struct vb_arena measure = {0};
    lay_out(plan, count, &measure);
    if (!reserve(arena, measure.used, error))
        return false;
    *group = lay_out(plan, count, arena);
    for (size_t q = 0; q < count; q++) {
        struct vb_shortlist *list = group->open[group->open_count++] = &group->lists[q];
        if (!vb_floats_read(&list->floats, queries, first + q, 0, group->floats + q * queries->dim,
                            error))
            return false;
        list->ceiling = plan->request->ceilings ? plan->request->ceilings[first + q] : INFINITY;
        list->probe = make_probe(index, queries, first + q, group->values + q * queries->dim,
                                 group->row_buffer);
    }
    return true;
}

static void deliver(const struct plan *plan, uint64_t query, struct vb_scored *nearest)
{
    for (size_t i = 0; i < plan->request->k && nearest[i].id >= 0; i++)
        nearest[i].id += (int64_t)plan->index->first_id;
    plan->request->deliver(plan->request->context, query, nearest);
}

/* Hands over the answers that a scan has proven, and leaves the other lists open. */
static void close_lists(struct group *group, const struct plan *plan, uint64_t first,
                        uint64_t slice)
{
    size_t count = group->open_count, k = plan->request->k;
    vb_shortlists_score(group->open, count, &group->bench);
    group->open_count = 0;
    for (size_t q = 0; q < count; q++) {
        struct vb_shortlist *list = group->open[q];
        uint64_t query = first + (uint64_t)(list - group->lists);
        if (!vb_shortlist_answer(list, &group->bench))
            group->open[group->open_count++] = list;
        else if (plan->partial)
            memcpy(plan->partial + (query * plan->slices + slice) * k, group->bench.scored,
                   k * sizeof *plan->partial);
        else
            deliver(plan, query, group->bench.scored);
    }
}

static struct vb_scan_range range_of(const struct plan *plan, uint64_t slice)
{
    uint64_t rows = plan->index->base.rows, panels = vb_divide_up(rows, VB_PANEL);
    uint64_t first = panels * slice / plan->slices, end = panels * (slice + 1) / plan->slices;
    struct vb_scan_range range = {first * VB_PANEL, MIN(end * VB_PANEL, rows),
                                  .allowed = plan->allowed,
                                  .shuffled = plan->index->shuffled && !plan->allowed,
                                  .sketches = plan->sketches.basis ? &plan->sketches : NULL};
    range.passing = plan->allowed ? vb_kernels()->count_bits(plan->allowed + first, end - first)
                                  : range.end - range.first;
    return range;
}

static bool codes_pay(const struct vb_exact_index *index, const struct vb_scan_range *range)
{
    /* Under a strict filter, reading its rows in full beats reading every row's codes. */
    bool strict = range->passing < (range->end - range->first) / 6;
    return index->codes && (!strict || !index->errors);
}

static bool run_task(const struct plan *plan, uint64_t task, struct vb_arena *arena,
                     struct vb_error *error)
{
    uint64_t first = task / plan->slices * plan->group_size, slice = task % plan->slices;
    struct vb_scan_range range = range_of(plan, slice);
    struct group group;
    if (!open_group(&group, plan, first,
                    MIN(plan->group_size, plan->request->queries->rows - first), arena, error))
        return false;
    bool coded = codes_pay(plan->index, &range);
    if (coded) {
        vb_scan_codes(group.open, group.open_count, &range, &group.bench, group.code_scratch);
        close_lists(&group, plan, first, slice);
    }
    if (!group.open_count)
        return true;
    uint64_t *masks = coded && group.open_count >= MIN_QUERIES_TO_SEEK_COPIES
                          ? vb_drop_late_copies(&range, &plan->index->base, plan->request->k)
                          : NULL;
    bool ok = vb_scan_floats(group.open, group.open_count, &range, &group.bench, error);
    free(masks);
    if (ok)
        close_lists(&group, plan, first, slice);
    return ok;
}

static struct plan make_plan(const struct vb_exact_index *index,
                             const struct vb_exact_request *request, unsigned threads)
{
    uint64_t queries = request->queries->rows, rows = index->base.rows;
    struct plan plan = {index, request, .capacity = vb_shortlist_capacity(request->k, rows)};
    plan.slices = MIN(threads, vb_divide_up((uint64_t)threads * MIN_GROUP_PER_THREAD, queries));
    while (threads % plan.slices)
        plan.slices++;
    plan.slices = CLAMP(rows / plan.capacity, 1, plan.slices);
    size_t slice_bytes = queries * request->k * sizeof *plan.partial;
    if (request->scratch_bytes)
        plan.slices = CLAMP(threads * request->scratch_bytes / slice_bytes, 1, plan.slices);

    size_t query_bytes = 20 * plan.capacity + 13 * index->base.dim;
    size_t bytes = request->scratch_bytes ? MIN(request->scratch_bytes, GROUP_BYTES) : GROUP_BYTES;
    uint64_t largest = CLAMP(bytes / query_bytes, 1, MAX_GROUP);
    if (largest > VB_STRIP)
        largest -= largest % VB_STRIP;
    uint64_t groups = vb_round_up(vb_divide_up(queries, largest), threads / plan.slices);
    plan.group_size = vb_divide_up(queries, groups);
    if (plan.group_size > VB_STRIP)
        plan.group_size = vb_round_up(plan.group_size, VB_STRIP);
    plan.groups = vb_divide_up(queries, plan.group_size);
    return plan;
}

static bool share_buffers(struct plan *plan, struct vb_arena *arena, struct vb_error *error)
{
    const struct vb_exact_request *request = plan->request;
    uint64_t rows = plan->index->base.rows;
    size_t words = request->filter ? vb_divide_up(rows, VB_PANEL) : 0;
    size_t scored = plan->slices > 1 ? (request->queries->rows * plan->slices + 1) * request->k : 0;
    if (!reserve(arena, vb_round_up(8 * words, 64) + scored * sizeof *plan->partial, error))
        return false;
    if (words) {
        plan->allowed = vb_arena_take(arena, words, sizeof *plan->allowed);
        plan->allowed[words - 1] = 0;
        memcpy(plan->allowed, request->filter, vb_divide_up(rows, 8));
        plan->allowed[words - 1] &= UINT64_MAX >> (words * VB_PANEL - rows);
    }
    if (scored)
        plan->partial = vb_arena_take(arena, scored, sizeof *plan->partial);
    return true;
}

/* Scans for a few queries, to see where limits settle. They stay for most of a scan near where
 * those for a few more neighbours end. */
static bool seek_basis(const struct plan *plan, const struct vb_sketch_job *job,
                       struct vb_basis *basis, struct vb_arena *arena, struct vb_error *error)
{
    struct vb_exact_request request = *plan->request;
    size_t more = plan->index->shuffled ? request.k * 3 / 2 + 12 : 3 * request.k;
    request.k = MAX(request.k, more * plan->index->base.rows / job->rows);
    const struct plan pilot = {plan->index, &request, .slices = 1, .allowed = plan->allowed,
                               .capacity =
                                   vb_shortlist_capacity(request.k, plan->index->base.rows)};
    struct vb_scan_range range = range_of(&pilot, 0);
    struct group group;
    basis->sought = true;
    if (request.k > range.passing / 8 || plan->group_size < VB_PILOT_QUERIES ||
        !vb_sketch_may_pay(job))
        return true;
    if (!open_group(&group, &pilot, 0, VB_PILOT_QUERIES, arena, error))
        return false;
    vb_scan_codes(group.open, group.open_count, &range, &group.bench, group.code_scratch);
    return vb_sketch_plan(job, group.open, basis, error);
}

static bool add_sketches(struct plan *plan, struct vb_basis *basis, struct vb_arena *arena,
                         unsigned threads, struct vb_error *error)
{
    const struct vb_exact_request *request = plan->request;
    const struct vb_exact_index *index = plan->index;
    if (request->queries->rows < VB_MIN_SKETCH_QUERIES || !index->errors)
        return true;
    struct vb_scan_range range = range_of(plan, 0);
    if (!codes_pay(index, &range))
        return true;
    const struct vb_sketch_job job = {
        index,
        request->queries,
        .rows = index->base.rows + request->later_rows,
        .group_size = plan->group_size,
        .bytes = request->scratch_bytes ? MIN(request->scratch_bytes * threads, GROUP_BYTES)
                                        : GROUP_BYTES,
        .threads = threads,
    };
    return (basis->sought || seek_basis(plan, &job, basis, arena, error)) &&
           (!basis->count || vb_sketches_build(&plan->sketches, index, basis, threads, error));
}

static void merge_slices(const struct plan *plan)
{
    uint64_t queries = plan->request->queries->rows;
    size_t k = plan->request->k;
    struct vb_scored *spare = plan->partial + queries * plan->slices * k;
    for (uint64_t query = 0; query < queries; query++) {
        struct vb_scored *best = plan->partial + query * plan->slices * k;
        for (uint64_t slice = 1; slice < plan->slices; slice++)
            vb_rank_merge(best, best + slice * k, k, spare);
        deliver(plan, query, best);
    }
}

static bool run_tasks(struct vb_searcher *searcher, const struct plan *plan, unsigned threads,
                      struct vb_error *error)
{
    uint64_t tasks = plan->groups * plan->slices, first_bad = tasks;
    if (threads == 1 || tasks == 1) { /* even a team of one takes OpenMP a microsecond */
        for (uint64_t task = 0; task < tasks; task++)
            if (!run_task(plan, task, searcher->of_thread, error))
                return false;
        return true;
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (uint64_t task = 0; task < tasks; task++) {
        struct vb_error failure;
        struct vb_arena arena = searcher->of_thread[omp_get_thread_num()];
        bool ok = run_task(plan, task, &arena, &failure);
        searcher->of_thread[omp_get_thread_num()] = arena;
        if (!ok) {
#pragma omp critical
            if (task < first_bad) {
                first_bad = task;
                *error = failure;
            }
        }
    }
    return first_bad == tasks;
}

bool vb_searcher_run(struct vb_searcher *searcher, const struct vb_exact_request *request,
                     struct vb_error *error)
{
    const struct vb_exact_index *index = searcher->index;
    if (!vb_check_comparable(&index->base, request->queries, index->metric, error))
        return false;
    if (!request->queries->rows || !request->k)
        return true;
    double values = (double)index->base.rows * (double)index->base.dim *
                    (double)vb_divide_up(request->queries->rows, VB_STRIP);
    unsigned threads = (unsigned)CLAMP(values / MIN_VALUES_PER_THREAD, 1, searcher->threads);
    struct plan plan = make_plan(index, request, threads);
    struct vb_basis own = {0};
    bool ok = share_buffers(&plan, &searcher->shared, error) &&
              add_sketches(&plan, request->basis ? request->basis : &own, searcher->of_thread,
                           threads, error) &&
              run_tasks(searcher, &plan, threads, error);
    if (ok && plan.partial)
        merge_slices(&plan);
    vb_sketches_free(&plan.sketches);
    vb_basis_free(&own);
    return ok;
}

struct vb_searcher *vb_searcher_new(const struct vb_exact_index *index, unsigned threads)
{
    struct vb_searcher *searcher = g_new(struct vb_searcher, 1);
    *searcher = (struct vb_searcher){index, threads, .of_thread = g_new0(struct vb_arena, threads)};
    return searcher;
}

void vb_searcher_move(struct vb_searcher *searcher, const struct vb_exact_index *index)
{
    searcher->index = index;
}

void vb_searcher_free(struct vb_searcher *searcher)
{
    for (unsigned i = 0; i < searcher->threads; i++)
        free(searcher->of_thread[i].memory);
    g_free(searcher->of_thread);
    free(searcher->shared.memory);
    g_free(searcher);
}
