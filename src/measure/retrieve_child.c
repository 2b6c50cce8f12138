/* The child's side of vb_retrieve. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/daemon.h"
#include "base/error.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "base/threads.h"
#include "formats/rows.h"
#include "measure/channel.h"
#include "measure/loop.h"
#include "measure/pass_record.h"
#include "measure/retrieve.h"
#include "probe/tree.h"
#include "results/record.h"

enum {
    QUERIES_A_ROUND = 1000,
    ROWS_A_THREAD = 4096 /* waking threads for a smaller build costs more than it saves */
};

struct child {
    struct vb_case spec;
    struct vb_settings settings;
    enum vb_isolation isolation;
    json_t *record;
    bool has_parent;

    struct vb_matrix passages, queries;
    const struct vb_haystack *haystacks;
    size_t haystack_count;
    const uint32_t *members;
    int64_t *hits;
    uint64_t *latency_ns;

    /* Room for passages and then the filler, so that any haystack and the filler can be one base
     * without the filler ever moving. */
    struct vb_matrix rows;
    uint64_t room, filler;

    struct vb_index index;
    struct vb_scratch scratch;
    char *folder;
    uint64_t builds;
    double build_seconds, done;
    int64_t server_peak;
};

/* Which of an index's ids a haystack's queries may get. */
struct scope {
    uint64_t first_member, first_filler;
    const uint32_t *position_of; /* under a filter: of each passage that passes */
    struct vb_filter filter;
};

static void announce(const struct child *child, const char *stage)
{
    if (child->has_parent)
        vb_channel_send(VB_ALL_PASSES, json_pack("{ss sf}", "stage", stage, "done", child->done));
}

/* It stays mapped until the process ends. */
static void *map_file(const json_t *name, int protection, struct vb_error *error)
{
    const char *path = json_string_value(name);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct stat facts;
    void *mapping = fd >= 0 && fstat(fd, &facts) == 0
                        ? mmap(NULL, facts.st_size, protection, MAP_SHARED | MAP_POPULATE, fd, 0)
                        : MAP_FAILED;
    if (mapping == MAP_FAILED)
        (void)VB_FAIL_ERRNO(error, path, "map");
    if (fd >= 0)
        close(fd);
    return mapping == MAP_FAILED ? NULL : mapping;
}

static uint64_t count_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static bool map_job(struct child *child, const json_t *job, struct vb_error *error)
{
    const json_t *layout = json_object_get(job, "corpus");
    char *corpus = map_file(json_object_get(layout, "path"), PROT_READ, error);
    child->hits = map_file(json_object_get(job, "answers"), PROT_READ | PROT_WRITE, error);
    if (!corpus || !child->hits)
        return false;
    uint64_t passages = count_of(layout, "passages"), queries = count_of(layout, "queries");
    size_t dim = count_of(layout, "dim");
    struct vb_matrix all = {.data = corpus, .dim = dim, .stride = dim * sizeof(float)};
    child->passages = vb_matrix_slice(&all, 0, passages);
    child->queries = vb_matrix_slice(&all, passages, queries);
    child->haystacks =
        (void *)(corpus + vb_round_up((passages + queries) * all.stride, sizeof(uint64_t)));
    child->haystack_count = count_of(layout, "haystacks");
    if (json_is_true(json_object_get(layout, "members")))
        child->members = (const void *)(child->haystacks + child->haystack_count);
    child->latency_ns = (uint64_t *)child->hits + queries * child->spec.k;
    child->isolation = count_of(job, "isolation");
    child->filler = count_of(job, "filler_rows");
    return true;
}

static bool read_filler(struct child *child, const char *escaped, struct vb_error *error)
{
    g_autofree char *file = g_strcompress(escaped);
    const uint8_t *skipped = (const uint8_t *)(child->latency_ns + child->queries.rows);
    VB_AUTO_READER reader = {0};
    announce(child, "reading the filler");
    if (!vb_reader_open(&reader, file, VB_CONTENT_BASE, 0, error))
        return false;
    struct vb_conversion conversion = {0};
    for (uint64_t kept = 0, row = 0; kept < child->filler;) {
        struct vb_matrix block;
        if (!vb_reader_next(&reader, 0, &block, error))
            return false;
        if (!block.rows || block.dim != child->rows.dim)
            return VB_FAIL(error, "%s: the file changed during the run", file);
        for (uint64_t i = 0; i < block.rows && kept < child->filler; i++, row++) {
            struct vb_matrix from = vb_matrix_slice(&block, i, 1);
            struct vb_matrix to = vb_matrix_slice(&child->rows, child->room + kept, 1);
            if (vb_filter_passes(skipped, row))
                continue;
            if (!vb_convert_rows(&from, row, &to, &conversion, error))
                return false;
            kept++;
        }
    }
    return true;
}

static bool make_rows(struct child *child, const char *filler, struct vb_error *error)
{
    for (size_t i = 0; i < child->haystack_count; i++)
        child->room = MAX(child->room, child->haystacks[i].members);
    if (child->isolation == VB_ISOLATE_FILTER)
        child->room = child->passages.rows;
    return vb_matrix_alloc(&child->rows, child->room + child->filler, child->passages.dim,
                           VB_FLOAT32, error) &&
           (!child->filler || read_filler(child, filler, error));
}

static uint64_t member_row(const struct child *child, const struct vb_haystack *haystack,
                           uint64_t position)
{
    uint64_t at = haystack->first_member + position;
    return child->members ? child->members[at] : at;
}

/* The haystack's passages, followed by `filler` rows of the filler. */
static struct vb_matrix gather(const struct child *child, const struct vb_haystack *haystack,
                               uint64_t filler)
{
    uint64_t count = haystack->members, first = member_row(child, haystack, 0), in_order = 0;
    while (in_order < count && member_row(child, haystack, in_order) == first + in_order)
        in_order++;
    if (in_order == count && !filler)
        return vb_matrix_slice(&child->passages, first, count);
    struct vb_matrix base = vb_matrix_slice(&child->rows, child->room - count, count + filler);
    for (uint64_t i = 0; i < count; i++)
        memcpy(vb_matrix_row(&base, i),
               vb_matrix_row(&child->passages, member_row(child, haystack, i)), base.stride);
    return base;
}

static void drop_index(struct child *child)
{
    vb_index_destroy(&child->index);
    vb_scratch_remove(&child->scratch);
    g_clear_pointer(&child->folder, g_free);
}

/* `base` must outlive the index. */
static bool build(struct child *child, const struct vb_matrix *base, struct vb_error *error)
{
    const struct vb_case *spec = &child->spec;
    announce(child, "building the index");
    if (spec->layer != VB_LAYER_INDEX &&
        !(vb_scratch_make(&child->scratch, error) &&
          (child->folder = vb_engine_folder(child->scratch.path, error))))
        return false;
    struct vb_engine_setup setup = {.metric = spec->metric,
                                    .dim = base->dim,
                                    .build_threads = MIN(vb_thread_count(spec->build_threads),
                                                         vb_divide_up(base->rows, ROWS_A_THREAD)),
                                    .engine_threads = (unsigned)spec->engine_threads,
                                    .seed = spec->seed,
                                    .rows = base->rows,
                                    .queries = &child->queries,
                                    .layer = spec->layer,
                                    .folder = child->folder};
    if (!vb_index_create(&child->index, &child->settings, &setup, error))
        return false;
    uint64_t start = vb_now_ns();
    if (!vb_index_build(&child->index, base, error))
        return false;
    child->build_seconds += vb_seconds_since(start);
    child->builds++;
    return vb_index_tune(&child->index, &child->settings, error);
}

/* False if the id lies outside the scope. */
static bool to_hit(const struct child *child, const struct vb_haystack *haystack,
                   const struct scope *scope, uint64_t id, int64_t *hit)
{
    if (id - scope->first_filler < child->filler)
        *hit = (int64_t)(haystack->members + id - scope->first_filler);
    else if (scope->position_of && id < child->room && vb_filter_passes(scope->filter.bits, id))
        *hit = scope->position_of[id];
    else if (!scope->position_of && id - scope->first_member < haystack->members)
        *hit = (int64_t)(id - scope->first_member);
    else
        return false;
    return true;
}

/* A passage given twice would count twice in NDCG. `seen` is a clear bitset, and is left clear. */
static bool keep_hits(const struct child *child, const struct vb_haystack *haystack,
                      const struct scope *scope, const int64_t *ids, uint64_t query, uint8_t *seen)
{
    size_t k = child->spec.k, kept = 0;
    int64_t *hits = child->hits + query * k;
    for (size_t i = 0; i < k; i++) {
        if (ids[i] == -1)
            continue;
        if (!to_hit(child, haystack, scope, ids[i], &hits[kept]) ||
            vb_filter_passes(seen, hits[kept])) {
            vb_pass_record_end(child->record, "wrong",
                               "query %" PRIu64 " got the id %" PRId64
                               " twice, or from outside its haystack",
                               query, ids[i]);
            return false;
        }
        seen[hits[kept] / 8] |= 1 << hits[kept] % 8;
        kept++;
    }
    for (size_t i = 0; i < k; i++)
        if (i < kept)
            seen[hits[i] / 8] = 0;
        else
            hits[i] = -1;
    return true;
}

static json_t *describe_index(struct child *child)
{
    struct vb_index_facts facts = vb_index_describe(&child->index);
    if (facts.server)
        child->server_peak = MAX(child->server_peak, vb_tree_memory(facts.server).peak);
    return json_pack("{sb so s{so so so so}}", "exact", facts.exact, "scanned",
                     vb_json_text(facts.scanned), "engine_info", "version",
                     vb_json_text(facts.version), "instructions", vb_json_text(facts.instructions),
                     "backend", vb_json_text(facts.backend), "device", vb_json_text(facts.device));
}

/* A wrong answer is false, with the record ended and no error. */
static bool ask(struct child *child, const struct vb_haystack *haystack, const struct scope *scope,
                struct vb_error *error)
{
    g_autofree uint8_t *seen = g_malloc0((haystack->members + child->filler) / 8 + 1);
    for (uint64_t asked = 0; asked < haystack->queries; asked += QUERIES_A_ROUND) {
        uint64_t first = haystack->first_query + asked;
        struct vb_matrix queries = vb_matrix_slice(&child->queries, first,
                                                   MIN(QUERIES_A_ROUND, haystack->queries - asked));
        struct vb_load load = {.queries = &queries,
                               .count = queries.rows,
                               .k = child->spec.k,
                               .batch = 1,
                               .threads = 1,
                               .filter = &scope->filter,
                               .prime = true,
                               .in_caller = true};
        VB_AUTO_ROUND round = {0};
        announce(child, "searching");
        if (!vb_loop_run(&child->index, &load, &round, error))
            return false;
        if (round.failures)
            return VB_FAIL(error, "%" PRIu64 " searches failed: %.1900s", round.failures,
                           round.failure.message);
        memcpy(child->latency_ns + first, round.latency_ns, queries.rows * sizeof(uint64_t));
        for (uint64_t i = 0; i < queries.rows; i++)
            if (!keep_hits(child, haystack, scope, round.answers.ids + i * load.k, first + i, seen))
                return false;
        child->done += (double)queries.rows / (double)child->queries.rows;
    }
    json_object_update_new(child->record, describe_index(child));
    return true;
}

static bool isolate_by_rebuilding(struct child *child, struct vb_error *error)
{
    for (size_t i = 0; i < child->haystack_count; i++) {
        const struct vb_haystack *haystack = &child->haystacks[i];
        struct vb_matrix base = gather(child, haystack, child->filler);
        bool ok = build(child, &base, error) &&
                  ask(child, haystack, &(struct scope){.first_filler = haystack->members}, error);
        drop_index(child);
        if (!ok)
            return false;
    }
    return true;
}

static bool isolate_by_filter(struct child *child, struct vb_error *error)
{
    memcpy(child->rows.data, child->passages.data, child->room * child->rows.stride);
    size_t bytes = vb_divide_up(child->rows.rows, 8);
    g_autofree uint8_t *bits = g_malloc0(vb_round_up(bytes, sizeof(uint64_t)));
    g_autofree uint32_t *position_of = g_new(uint32_t, child->room);
    struct scope scope = {
        .first_filler = child->room, .position_of = position_of, .filter = {.bits = bits}};
    for (uint64_t row = child->room; row < child->rows.rows; row++)
        bits[row / 8] |= 1 << row % 8;
    bool ok = build(child, &child->rows, error);
    for (size_t i = 0; ok && i < child->haystack_count; i++) {
        const struct vb_haystack *haystack = &child->haystacks[i];
        for (uint64_t row = 0; row < child->room; row++)
            bits[row / 8] &= ~(1 << row % 8);
        for (uint32_t position = 0; position < haystack->members; position++) {
            uint64_t row = member_row(child, haystack, position);
            bits[row / 8] |= 1 << row % 8;
            position_of[row] = position;
        }
        ok = ask(child, haystack, &scope, error);
    }
    drop_index(child);
    return ok;
}

static bool visit(struct child *child, const struct vb_haystack *haystack, uint64_t first_id,
                  struct vb_error *error)
{
    const struct vb_engine *engine = child->index.engine;
    struct vb_matrix rows = gather(child, haystack, 0);
    g_autofree int64_t *ids = g_new(int64_t, rows.rows);
    for (uint64_t i = 0; i < rows.rows; i++)
        ids[i] = (int64_t)(first_id + i);
    announce(child, "writing a haystack");
    return (engine->insert(child->index.state, &rows, error) ||
            vb_engine_failed(engine, "insert", error)) &&
           ask(child, haystack, &(struct scope){.first_member = first_id}, error) &&
           (engine->remove(child->index.state, ids, rows.rows, error) ||
            vb_engine_failed(engine, "remove", error));
}

static bool isolate_by_writes(struct child *child, struct vb_error *error)
{
    struct vb_matrix filler = vb_matrix_slice(&child->rows, child->room, child->filler);
    uint64_t next_id = child->filler;
    bool ok = build(child, &filler, error);
    for (size_t i = 0; ok && i < child->haystack_count; next_id += child->haystacks[i++].members)
        ok = visit(child, &child->haystacks[i], next_id, error);
    drop_index(child);
    return ok;
}

static bool isolate(struct child *child, struct vb_error *error)
{
    return child->isolation == VB_ISOLATE_FILTER   ? isolate_by_filter(child, error)
           : child->isolation == VB_ISOLATE_WRITES ? isolate_by_writes(child, error)
                                                   : isolate_by_rebuilding(child, error);
}

static void retrieve(struct child *child, const struct vb_engine *engine, const char *filler)
{
    struct vb_error error = {0};
    engine = vb_child_engine(&child->spec, engine, &error);
    bool ok = engine && vb_case_settings(&child->spec, engine, &child->settings, &error) &&
              make_rows(child, filler, &error) && isolate(child, &error);
    if (!ok && !vb_case_has_status(child->record, "wrong"))
        vb_pass_record_error(child->record, &error);
    int64_t peak = child->spec.layer == VB_LAYER_SERVICE ? child->server_peak
                   : child->has_parent                   ? vb_memory_in_use().peak
                                                         : 0;
    json_object_update_new(child->record,
                           json_pack("{s{sI sf} s{so}}", "build", "count",
                                     (json_int_t)child->builds, "seconds", child->build_seconds,
                                     "memory", "peak_rss_bytes", vb_bytes_if_known(peak)));
    vb_settings_free(&child->settings);
    vb_matrix_free(&child->rows);
}

int vb_retrieve_child(const json_t *job, const struct vb_engine *engine)
{
    g_autoptr(GStringChunk) text = g_string_chunk_new(1024);
    struct child child = {.record = json_object(), .has_parent = true};
    struct vb_error error = {0};
    if (vb_case_decode(&child.spec, json_object_get(job, "retrieve"), text, &error) &&
        map_job(&child, job, &error))
        retrieve(&child, engine, json_string_value(json_object_get(job, "filler")));
    else
        vb_pass_record_error(child.record, &error);
    vb_channel_send(VB_ALL_PASSES, json_pack("{so}", "record", child.record));
    return 0;
}

void vb_retrieve_into(const struct vb_corpus_spec *corpus, const struct vb_case *spec,
                      struct vb_retrieved *retrieved)
{
    struct child child = {.spec = *spec,
                          .isolation = VB_ISOLATE_REBUILD,
                          .record = retrieved->record,
                          .passages = *corpus->passages,
                          .queries = *corpus->queries,
                          .haystacks = corpus->haystacks,
                          .haystack_count = corpus->haystack_count,
                          .members = corpus->members,
                          .hits = retrieved->mapping,
                          .latency_ns = retrieved->latency_ns};
    retrieve(&child, NULL, NULL);
}
