#include "collection/finder.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/matrix.h"
#include "collection/condition.h"
#include "exact/distance.h"

struct vb_finder {
    struct vb_snapshot *snapshot;
    void *client; /* of its index */
    pid_t thread; /* on which that was opened */

    /* The last filter is kept, and only slots that are new to it are tested. */
    char *filter;
    struct vb_condition *condition;
    GByteArray *passing;
    uint64_t tested, dead; /* slots, and the snapshot's dead ones, when `passing` was made */

    struct vb_neighbors answers;
    GArray *nearest, *hits, *doubles;
};

struct vb_finder *vb_finder_new(void)
{
    struct vb_finder *finder = g_new(struct vb_finder, 1);
    *finder = (struct vb_finder){.passing = g_byte_array_new(),
                                 .nearest = g_array_new(FALSE, FALSE, sizeof(struct vb_scored)),
                                 .hits = g_array_new(FALSE, FALSE, sizeof(struct vb_hit)),
                                 .doubles = g_array_new(FALSE, FALSE, sizeof(double))};
    return finder;
}

static pid_t this_thread(void)
{
    static _Thread_local pid_t id;
    return id ? id : (id = gettid());
}

static void close_client(struct vb_finder *finder)
{
    if (finder->client)
        vb_index_close_client(&finder->snapshot->index, finder->client);
    finder->client = NULL;
    finder->thread = 0;
}

void vb_finder_leave(struct vb_finder *finder)
{
    close_client(finder);
    vb_snapshot_release(g_steal_pointer(&finder->snapshot));
    finder->tested = 0;
}

void vb_finder_leave_if_retired(struct vb_finder *finder)
{
    if (finder->snapshot && finder->snapshot->retired)
        vb_finder_leave(finder);
}

void vb_finder_free(struct vb_finder *finder)
{
    vb_finder_leave(finder);
    g_free(finder->filter);
    vb_condition_free(finder->condition);
    g_byte_array_unref(finder->passing);
    vb_neighbors_free(&finder->answers);
    g_array_unref(finder->nearest);
    g_array_unref(finder->hits);
    g_array_unref(finder->doubles);
    g_free(finder);
}

static bool enter(struct vb_finder *finder, struct vb_snapshot *snapshot, struct vb_error *error)
{
    const struct vb_index *index = &snapshot->index;
    if (finder->snapshot != snapshot) {
        vb_finder_leave(finder);
        finder->snapshot = vb_snapshot_hold(snapshot);
        g_array_set_size(finder->doubles, 2 * snapshot->schema->dim);
    }
    if (finder->thread == this_thread()) /* an engine's client belongs to one thread */
        return true;
    close_client(finder);
    if (index->state && !(finder->client = vb_index_open_client(index, error)))
        return false;
    finder->thread = this_thread();
    return true;
}

static const struct vb_cell *cells_of(const struct vb_snapshot *snapshot, uint64_t slot)
{
    return &g_array_index(snapshot->cells, struct vb_cell, slot * snapshot->schema->count);
}

static bool apply_filter(struct vb_finder *finder, const char *filter, struct vb_error *error)
{
    const struct vb_snapshot *snapshot = finder->snapshot;
    if (g_strcmp0(filter, finder->filter) != 0) {
        struct vb_condition *condition = vb_condition_parse(snapshot->schema, filter, error);
        if (!condition) {
            vb_error_prefix(error, "filter");
            return false;
        }
        vb_condition_free(finder->condition);
        g_free(finder->filter);
        finder->condition = condition;
        finder->filter = g_strdup(filter);
        finder->tested = 0;
    }
    uint64_t slots = snapshot->labels->len;
    if (finder->tested == slots && finder->dead == snapshot->dead)
        return true;
    size_t bytes = snapshot->alive->len, kept = (finder->tested + 7) / 8;
    uint8_t *passing = g_byte_array_set_size(finder->passing, bytes + 1)->data;
    memset(passing + kept, 0, bytes - kept);
    for (uint64_t slot = finder->tested; slot < slots; slot++)
        passing[slot / 8] |= vb_condition_holds(finder->condition, cells_of(snapshot, slot))
                             << slot % 8;
    for (size_t i = 0; i < bytes; i++)
        passing[i] &= snapshot->alive->data[i];
    finder->tested = slots;
    finder->dead = snapshot->dead;
    return true;
}

/* An engine that cannot filter is asked for enough more to make up for the dead. */
static bool ask_index(struct vb_finder *finder, struct vb_lookup *lookup, const uint8_t *passing,
                      size_t *asked, struct vb_error *error)
{
    const struct vb_snapshot *snapshot = finder->snapshot;
    const struct vb_engine *engine = snapshot->index.engine;
    if (!finder->client)
        return true;
    bool filters = engine->flags & VB_ENGINE_FILTERS;
    if (lookup->filter && !filters)
        return VB_UNSUPPORTED(error, "%s cannot filter", engine->name);
    *asked = MIN(lookup->k + (filters ? 0 : snapshot->dead), snapshot->indexed.rows);
    struct vb_neighbors *answers = &finder->answers;
    if (answers->rows * answers->k < lookup->vectors.rows * *asked) {
        vb_neighbors_free(answers);
        if (!vb_neighbors_alloc(answers, lookup->vectors.rows, *asked, false, error))
            return false;
    }
    struct vb_search search = {.queries = &lookup->vectors,
                               .k = *asked,
                               .filter =
                                   filters && (lookup->filter || snapshot->dead) ? passing : NULL,
                               .ids = answers->ids};
    uint64_t start = vb_now_ns();
    bool ok = engine->search(finder->client, &search, error);
    lookup->index_ns = vb_now_ns() - start;
    return ok || vb_engine_failed(engine, "search", error);
}

static void keep_if_near(GArray *nearest, size_t k, struct vb_scored scored)
{
    size_t place = nearest->len;
    while (place && vb_nearer(&scored, &g_array_index(nearest, struct vb_scored, place - 1)))
        place--;
    if (place == k)
        return;
    if (nearest->len == k)
        g_array_set_size(nearest, k - 1);
    g_array_insert_val(nearest, place, scored);
}

/* Engines give no distances, so their answers are scored here, on one scale with the fresh rows. */
static void rank(struct vb_finder *finder, const struct vb_lookup *lookup, uint64_t query,
                 size_t asked, const uint8_t *passing)
{
    const struct vb_snapshot *snapshot = finder->snapshot;
    uint64_t indexed = snapshot->indexed.rows;
    double *doubles = (double *)finder->doubles->data;
    struct vb_probe probe = vb_probe_make(&snapshot->indexed, snapshot->metric, &lookup->vectors,
                                          query, doubles, doubles + snapshot->schema->dim);
    g_array_set_size(finder->nearest, 0);
    for (size_t i = 0; i < asked; i++) {
        uint64_t slot = finder->answers.ids[query * asked + i];
        if (slot >= indexed || !vb_filter_passes(snapshot->alive->data, slot))
            continue;
        __builtin_prefetch(cells_of(snapshot, slot));
        keep_if_near(finder->nearest, lookup->k, vb_probe_score(&probe, slot));
    }
    probe.base = &snapshot->fresh;
    for (uint64_t slot = indexed; slot < snapshot->labels->len; slot++) {
        if (!vb_filter_passes(passing, slot))
            continue;
        struct vb_scored scored = vb_probe_score(&probe, slot - indexed);
        scored.id = (int64_t)slot;
        keep_if_near(finder->nearest, lookup->k, scored);
    }
}

/* From the cells that filters need in memory anyway: ten lookups in LMDB would add to every query,
 * and make searches wait for every commit. */
static void fetch_records(struct vb_finder *finder)
{
    const struct vb_snapshot *snapshot = finder->snapshot;
    uint64_t indexed = snapshot->indexed.rows;
    g_array_set_size(finder->hits, finder->nearest->len);
    for (unsigned i = 0; i < finder->nearest->len; i++) {
        const struct vb_scored *scored = &g_array_index(finder->nearest, struct vb_scored, i);
        uint64_t slot = scored->id;
        g_array_index(finder->hits, struct vb_hit, i) = (struct vb_hit){
            .distance = scored->distance,
            .cells = cells_of(snapshot, slot),
            .vector = slot < indexed ? vb_matrix_row(&snapshot->indexed, slot)
                                     : vb_matrix_row(&snapshot->fresh, slot - indexed)};
    }
}

bool vb_finder_run(struct vb_finder *finder, struct vb_snapshot *snapshot, struct vb_lookup *lookup,
                   struct vb_error *error)
{
    if (!enter(finder, snapshot, error) ||
        (lookup->filter && !apply_filter(finder, lookup->filter, error)))
        return false;
    const uint8_t *passing = lookup->filter ? finder->passing->data : snapshot->alive->data;
    size_t asked = 0;
    if (!ask_index(finder, lookup, passing, &asked, error))
        return false;
    for (uint64_t query = 0; query < lookup->vectors.rows; query++) {
        rank(finder, lookup, query, asked, passing);
        fetch_records(finder);
        lookup->deliver(lookup->context, query, (const struct vb_hit *)finder->hits->data,
                        finder->hits->len);
    }
    return true;
}
