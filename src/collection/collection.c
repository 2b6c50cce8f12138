#include "collection/collection.h"

#include <math.h>

#include "base/error.h"
#include "base/matrix.h"
#include "collection/batcher.h"
#include "collection/view_lock.h"
#include "engines/facts.h"
#include "exact/distance.h"

enum {
    FORMAT = 1
};

static const double least_merge_rows = 256;

struct vb_collection {
    struct vb_store store;
    struct vb_schema schema;
    struct vb_policy policy;
    struct vb_engine_setup setup;
    char *index_name;

    /* One write, rebuild or change of settings at a time. Taken before `view`. */
    GMutex writing;
    struct vb_settings settings;
    GThread *merger;
    GPtrArray *missed;   /* while a merge runs: the labels written since it began */
    uint64_t next_merge; /* after one has failed: the changes at which to try again */
    uint64_t merges;     /* that have ended */
    GCond merged;
    bool closing;
    _Atomic(const char *) merge_failure; /* interned; NULL again once an index has been built */
    const char *untold_failure;          /* the same, until vb_collection_tune has reported it */
    vb_warn *warn;

    /* Searches share it. What follows changes only with both locks. */
    struct vb_view_lock view;
    struct vb_snapshot *snapshot; /* if not `ready`: NULL, or up to date but for its index */
    bool ready;
    struct vb_index_facts facts;

    GMutex one_search;
    struct vb_batcher batcher;
};

static bool write_about(struct vb_collection *collection, const char *index, enum vb_metric metric,
                        struct vb_error *error)
{
    json_auto_t *about =
        json_pack("{si sO ss? ss}", "format", FORMAT, "fields", collection->schema.fields, "index",
                  index, "metric", vb_metric_name(metric));
    return vb_store_write_about(&collection->store, about, error);
}

static bool read_stored(struct vb_collection *collection, const char *folder,
                        struct vb_error *error)
{
    if (!vb_store_open(&collection->store, folder, error))
        return false;
    json_auto_t *about = vb_store_read_about(&collection->store, error);
    if (!about)
        return false;
    if (json_integer_value(json_object_get(about, "format")) != FORMAT)
        return VB_FAIL(error, "%s: is stored in a format that this vecbench does not know", folder);
    collection->index_name = g_strdup(json_string_value(json_object_get(about, "index")));
    int metric = 0;
    if (!vb_json_choice(json_object_get(about, "metric"), "metric", vb_metric_names, &metric,
                        error) ||
        !vb_schema_parse(&collection->schema, json_object_get(about, "fields"), error))
        return false;
    collection->setup.metric = metric;
    collection->snapshot = vb_snapshot_load(&collection->schema, &collection->store, error);
    return collection->snapshot != NULL;
}

struct vb_collection *vb_collection_open(const char *folder, json_t *fields,
                                         const struct vb_settings *settings,
                                         const struct vb_engine_setup *setup,
                                         struct vb_error *error)
{
    struct vb_collection *collection = g_new(struct vb_collection, 1);
    *collection = (struct vb_collection){.policy = *vb_policy_of(settings),
                                         .setup = {.dtype = VB_FLOAT32,
                                                   .build_threads = setup->build_threads,
                                                   .engine_threads = setup->engine_threads,
                                                   .seed = setup->seed}};
    vb_view_lock_init(&collection->view);
    g_mutex_init(&collection->writing);
    g_mutex_init(&collection->one_search);
    g_mutex_init(&collection->batcher.lock);
    g_cond_init(&collection->merged);
    bool ok = vb_settings_copy(&collection->settings, settings, error) &&
              (fields ? vb_schema_parse(&collection->schema, fields, error) &&
                            vb_store_open(&collection->store, folder, error) &&
                            write_about(collection, NULL, VB_L2, error)
                      : read_stored(collection, folder, error));
    collection->setup.dim = collection->schema.dim;
    if (!ok)
        vb_collection_close(collection);
    return ok ? collection : NULL;
}

void vb_collection_close(struct vb_collection *collection)
{
    if (!collection)
        return;
    g_mutex_lock(&collection->writing);
    collection->closing = true;
    g_mutex_unlock(&collection->writing);
    if (collection->merger)
        g_thread_join(collection->merger);
    vb_snapshot_release(collection->snapshot);
    vb_store_close(&collection->store);
    vb_schema_free(&collection->schema);
    vb_settings_free(&collection->settings);
    g_mutex_clear(&collection->writing);
    g_mutex_clear(&collection->one_search);
    g_mutex_clear(&collection->batcher.lock);
    g_cond_clear(&collection->merged);
    vb_view_lock_clear(&collection->view);
    g_free(collection->index_name);
    g_free(collection);
}

void vb_collection_warn_with(struct vb_collection *collection, vb_warn *warn)
{
    collection->warn = warn;
}

bool vb_collection_check_merges(const struct vb_collection *collection, struct vb_error *error)
{
    const char *failure = collection->merge_failure;
    return !failure || VB_FAIL(error, "%s", failure);
}

const struct vb_schema *vb_collection_schema(const struct vb_collection *collection)
{
    return &collection->schema;
}

bool vb_collection_add_index(struct vb_collection *collection, const char *name,
                             enum vb_metric metric, struct vb_error *error)
{
    VB_HOLD(&collection->writing);
    if (!vb_engine_check_metric(collection->settings.engine, metric, error) ||
        !write_about(collection, name, metric, error))
        return false;
    collection->index_name = g_strdup(name);
    collection->setup.metric = metric;
    return true;
}

const char *vb_collection_index(const struct vb_collection *collection, enum vb_metric *metric)
{
    *metric = collection->setup.metric;
    return collection->index_name;
}

/* With `writing`. */
static void note_facts(struct vb_collection *collection, const struct vb_snapshot *snapshot)
{
    if (snapshot->index.state)
        collection->facts = vb_facts_keep(vb_index_describe(&snapshot->index));
}

/* With `writing`, and with `view` if the snapshot is in use. */
static bool tune(struct vb_collection *collection, const struct vb_snapshot *snapshot,
                 struct vb_error *error)
{
    struct vb_settings inner = vb_inner_settings(&collection->settings);
    if (snapshot->index.state && !vb_index_tune(&snapshot->index, &inner, error))
        return false;
    note_facts(collection, snapshot);
    return true;
}

/* With `writing`. Takes the snapshot, and puts it to use if `ok`. */
static bool publish(struct vb_collection *collection, struct vb_snapshot *snapshot, bool ok,
                    struct vb_error *error)
{
    struct vb_snapshot *unwanted = snapshot;
    if (ok && (ok = tune(collection, snapshot, error))) {
        vb_view_lock(&collection->view);
        unwanted = collection->snapshot;
        collection->snapshot = snapshot;
        collection->ready = true;
        collection->merge_failure = NULL;
        vb_view_unlock(&collection->view);
    }
    vb_snapshot_retire(unwanted);
    return ok;
}

/* With `writing`. */
static bool rebuild(struct vb_collection *collection, struct vb_error *error)
{
    if (!collection->index_name)
        return VB_BAD_USAGE(error, "the collection has no index");
    struct vb_settings inner = vb_inner_settings(&collection->settings);
    struct vb_snapshot *snapshot = g_steal_pointer(&collection->snapshot);
    if (!snapshot)
        snapshot = vb_snapshot_load(&collection->schema, &collection->store, error);
    bool ok = snapshot && vb_snapshot_build(snapshot, &inner, &collection->setup, error);
    return publish(collection, snapshot, ok, error);
}

/* With `writing`, which it gives up for the build. Leaves half of the threads to the searches. If
 * it fails, the old snapshot still serves. */
static void merge_once(struct vb_collection *collection)
{
    struct vb_error error = {0};
    VB_AUTO_SETTINGS settings = {0};
    struct vb_engine_setup setup = collection->setup;
    setup.build_threads = MAX(setup.build_threads / 2, 1);
    bool ok = vb_settings_copy(&settings, &collection->settings, &error);
    g_mutex_unlock(&collection->writing);

    struct vb_settings inner = vb_inner_settings(&settings);
    struct vb_snapshot *snapshot =
        vb_snapshot_load(&collection->schema, &collection->store, &error);
    ok = ok && snapshot && vb_snapshot_build(snapshot, &inner, &setup, &error);

    g_mutex_lock(&collection->writing);
    g_autoptr(GPtrArray) missed = g_steal_pointer(&collection->missed);
    if (publish(collection, snapshot, ok && vb_snapshot_refresh(snapshot, missed, &error),
                &error)) {
        collection->next_merge = 0;
    } else {
        vb_error_prefix(&error, "%s: a merge failed, so searches slow down as writes add up",
                        collection->store.folder);
        collection->merge_failure = collection->untold_failure = g_intern_string(error.message);
        if (collection->warn)
            collection->warn(error.message);
    }
    collection->merges++;
    g_cond_broadcast(&collection->merged);
}

/* With `writing`. If a merge is due, the caller must see to it. */
static bool claim_merge(struct vb_collection *collection)
{
    const struct vb_snapshot *snapshot = collection->snapshot;
    if (!collection->ready || collection->closing || collection->missed ||
        snapshot->changes < collection->next_merge ||
        (double)snapshot->changes <
            fmax(least_merge_rows, collection->policy.merge_share * (double)snapshot->indexed.rows))
        return false;
    collection->next_merge = 2 * snapshot->changes;
    collection->missed = g_ptr_array_new_with_free_func(g_free);
    return true;
}

/* The end of a bulk load arrives during a merge, and no later write would set off its own. */
static void *merge(void *argument)
{
    struct vb_collection *collection = argument;
    VB_HOLD(&collection->writing);
    do {
        merge_once(collection);
    } while (claim_merge(collection));
    return NULL;
}

/* With `writing`. */
static void merge_if_due(struct vb_collection *collection)
{
    if (!claim_merge(collection))
        return;
    if (collection->merger)
        g_thread_join(collection->merger);
    collection->merger = g_thread_new("merge", merge, collection);
}

/* With `writing`. The running merge and the next cover every write so far. */
static void await_merges(struct vb_collection *collection)
{
    uint64_t enough = collection->merges + 2;
    while (collection->missed && collection->merges < enough)
        g_cond_wait(&collection->merged, &collection->writing);
}

/* With `writing`. Searches do not wait for the disk. */
static bool commit(struct vb_collection *collection, MDB_txn *txn, const GPtrArray *labels,
                   struct vb_error *error)
{
    struct vb_snapshot *stale = NULL;
    struct vb_error unused; /* a snapshot that cannot follow is rebuilt */
    if (!vb_store_check(&collection->store, mdb_txn_commit(txn), error))
        return false;
    vb_view_lock(&collection->view);
    if (!(collection->ready && collection->policy.writes == VB_WRITES_DELTA &&
          vb_snapshot_refresh(collection->snapshot, labels, &unused))) {
        collection->ready = false;
        stale = g_steal_pointer(&collection->snapshot);
    }
    vb_view_unlock(&collection->view);
    vb_snapshot_retire(stale);
    for (unsigned i = 0; collection->missed && i < labels->len; i++)
        g_ptr_array_add(collection->missed, g_strdup(labels->pdata[i]));
    merge_if_due(collection);
    return true;
}

/* Without `vectors`, deletes. */
static bool write_records(struct vb_collection *collection, const GPtrArray *labels,
                          const struct vb_matrix *vectors, const struct vb_cell *cells,
                          struct vb_error *error)
{
    const struct vb_store *store = &collection->store;
    const struct vb_schema *schema = &collection->schema;
    if (!labels->len)
        return true;
    g_autoptr(GString) record = g_string_new(NULL);
    VB_HOLD(&collection->writing);
    MDB_txn *txn = vb_store_begin(store, true, error);
    if (!txn)
        return false;
    int status = 0;
    for (unsigned i = 0; !status && i < labels->len; i++) {
        const char *label = labels->pdata[i];
        if (vectors)
            vb_cells_encode(schema, cells + i * schema->count, record);
        status = vb_store_put(txn, store->cells, label, vectors ? record->str : NULL, record->len);
        if (!status)
            status =
                vb_store_put(txn, store->vectors, label, vectors ? vb_matrix_row(vectors, i) : NULL,
                             schema->dim * sizeof(float));
    }
    if (status)
        mdb_txn_abort(txn);
    return vb_store_check(store, status, error) && commit(collection, txn, labels, error);
}

static GPtrArray *labels_of(const struct vb_schema *schema, const struct vb_cell *keys,
                            size_t count, size_t step, struct vb_error *error)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new_full(count, g_free);
    for (size_t i = 0; i < count; i++) {
        char digits[VB_NUMBER_LABEL_BYTES];
        const char *label = vb_cell_label(schema, keys + i * step, digits, error);
        if (!label) {
            vb_error_prefix(error, "record %zu", i);
            return NULL;
        }
        g_ptr_array_add(labels, g_strdup(label));
    }
    return g_steal_pointer(&labels);
}

/* One row that no engine can index would make every later rebuild fail. */
static bool check_vectors(const struct vb_matrix *vectors, struct vb_error *error)
{
    for (uint64_t row = 0; row < vectors->rows; row++)
        if (!vb_check_row(vectors, row, 0, error)) {
            error->kind = VB_ERROR_USAGE;
            return false;
        }
    return true;
}

bool vb_collection_upsert(struct vb_collection *collection, const struct vb_matrix *vectors,
                          const struct vb_cell *cells, struct vb_error *error)
{
    const struct vb_schema *schema = &collection->schema;
    g_autoptr(GPtrArray) labels =
        labels_of(schema, cells + schema->key, vectors->rows, schema->count, error);
    return labels && check_vectors(vectors, error) &&
           write_records(collection, labels, vectors, cells, error);
}

bool vb_collection_delete(struct vb_collection *collection, const struct vb_cell *keys,
                          size_t count, struct vb_error *error)
{
    g_autoptr(GPtrArray) labels = labels_of(&collection->schema, keys, count, 1, error);
    return labels && write_records(collection, labels, NULL, NULL, error);
}

/* Shares `view`, and returns its stripe or NULL. It is taken before the next write can get in, so
 * that a stream of writes cannot keep a search rebuilding for ever. */
static pthread_rwlock_t *share_view(struct vb_collection *collection, struct vb_finder *finder,
                                    struct vb_error *error)
{
    pthread_rwlock_t *stripe = vb_view_share(&collection->view);
    if (collection->ready)
        return stripe;
    pthread_rwlock_unlock(stripe);
    if (finder) /* or the old index would stay in memory beside the new one */
        vb_finder_leave(finder);
    VB_HOLD(&collection->writing);
    return collection->ready || rebuild(collection, error) ? vb_view_share(&collection->view)
                                                           : NULL;
}

bool vb_collection_prepare(struct vb_collection *collection, struct vb_error *error)
{
    pthread_rwlock_t *stripe = share_view(collection, NULL, error);
    if (stripe)
        pthread_rwlock_unlock(stripe);
    return stripe != NULL;
}

bool vb_collection_tune(struct vb_collection *collection, const struct vb_settings *settings,
                        struct vb_error *error)
{
    VB_HOLD(&collection->writing);
    await_merges(collection);
    const char *failure = g_steal_pointer(&collection->untold_failure);
    if (failure)
        return VB_FAIL(error, "%s", failure);
    struct vb_settings before = collection->settings;
    bool ok = vb_settings_copy(&collection->settings, settings, error);
    vb_view_lock(&collection->view);
    ok = ok && (!collection->ready || tune(collection, collection->snapshot, error));
    vb_view_unlock(&collection->view);
    vb_settings_free(ok ? &before : &collection->settings);
    if (!ok)
        collection->settings = before;
    return ok;
}

struct vb_index_facts vb_collection_describe(struct vb_collection *collection)
{
    VB_HOLD(&collection->writing);
    if (collection->ready)
        note_facts(collection, collection->snapshot);
    return collection->facts;
}

struct searcher {
    struct vb_collection *collection;
    struct vb_finder *finder;
};

static bool run_lookup(void *context, struct vb_lookup *lookup, struct vb_error *error)
{
    const struct searcher *searcher = context;
    struct vb_collection *collection = searcher->collection;
    pthread_rwlock_t *stripe = share_view(collection, searcher->finder, error);
    if (!stripe)
        return false;
    bool ok = vb_finder_run(searcher->finder, collection->snapshot, lookup, error);
    pthread_rwlock_unlock(stripe);
    return ok;
}

bool vb_collection_search(struct vb_collection *collection, struct vb_finder *finder,
                          struct vb_lookup *lookup, struct vb_error *error)
{
    struct searcher searcher = {collection, finder};
    if (!check_vectors(&lookup->vectors, error))
        return false;
    /* In a batch only the leader's finder runs, so each of the others could keep an old index. */
    vb_finder_leave_if_retired(finder);
    if (collection->policy.concurrency == VB_CONCURRENCY_BATCH)
        return vb_batcher_submit(&collection->batcher, lookup, run_lookup, &searcher, error);
    if (collection->policy.concurrency == VB_CONCURRENCY_PARALLEL)
        return run_lookup(&searcher, lookup, error);
    VB_HOLD(&collection->one_search);
    return run_lookup(&searcher, lookup, error);
}
