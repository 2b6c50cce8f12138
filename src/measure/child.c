/* The measuring child: loads the data and the index once, then measures each case of its job. */
#include <fcntl.h>
#include <math.h>
#include <omp.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/matrix.h"
#include "base/threads.h"
#include "measure/build.h"
#include "measure/channel.h"
#include "measure/lifecycle.h"
#include "measure/pass_record.h"
#include "measure/retrieve.h"
#include "probe/placement.h"
#include "probe/tree.h"
#include "results/record.h"

struct task {
    struct vb_case spec;
    const json_t *earlier;
    json_t *record;
    unsigned rounds, earlier_rounds;
    int position;
    bool ended;
};

struct child {
    const struct vb_engine *engine;
    struct task *tasks;
    size_t count;
    struct vb_placement placement;
    struct vb_vectors vectors;
    struct vb_workload workload;
    struct vb_index index;
    struct vb_build build;
    struct vb_bandwidth *bandwidth;
    int64_t harness_bytes; /* resident for the queries, the truth and the scoring alone */
    bool is_warm;

    /* Above the index layer. */
    char *scratch, *folder; /* the parent's, and the engine's inside it */
    uint8_t *stored_filter;
};

/* `error` is NULL if the case ran to its end. */
static void end_task(struct task *task, const struct vb_error *error, bool refused)
{
    if (task->ended)
        return;
    if (error)
        vb_pass_record_error(task->record, error);
    task->ended = true;
    vb_channel_send(task->position, json_pack("{sO si}", "record", task->record, "refusal",
                                              refused ? error->kind : VB_ERROR_NONE));
}

static void end_all(const struct child *child, const struct vb_error *error, bool refused)
{
    for (size_t i = 0; i < child->count; i++)
        end_task(&child->tasks[i], error, refused);
}

static void share_record(const struct task *task)
{
    vb_channel_send(task->position, json_pack("{sO}", "record", task->record));
}

static void add_phase(json_t *record, const char *name, uint64_t start_ns)
{
    json_t *phases = json_object_get(record, "phases");
    double earlier = json_number_value(json_object_get(phases, name));
    json_object_set_new(phases, name, json_real(earlier + vb_seconds_since(start_ns)));
}

static bool load_vectors(struct child *child, struct vb_error *error)
{
    vb_channel_send(VB_ALL_PASSES, json_pack("{ss}", "stage", "reading the data"));
    int64_t before = vb_memory_in_use().anonymous;
    if (!vb_vectors_load(&child->vectors, &child->tasks[0].spec, child->engine, error))
        return false;
    const struct vb_matrix *fed = &child->vectors.fed_base;
    /* An index may borrow the rows, so they count as its own. A collection stores a copy. */
    uint64_t lent = child->tasks[0].spec.layer == VB_LAYER_INDEX ? fed->rows * fed->stride : 0;
    int64_t held = vb_memory_in_use().anonymous - before - (int64_t)lent;
    child->harness_bytes = MAX(held, 0);
    return true;
}

/* Ends the task if its filter or its truth is refused. */
static bool prepare(struct child *child, struct task *task)
{
    struct vb_error error = {0};
    if (!vb_workload_fits(&child->workload, &task->spec)) {
        vb_channel_send(task->position, json_pack("{ss}", "stage", "finding the truth"));
        int64_t before = vb_memory_in_use().anonymous;
        uint64_t start = vb_now_ns();
        bool ok = vb_workload_make(&child->workload, &child->vectors, &task->spec, &error);
        add_phase(task->record, "truth", start);
        child->harness_bytes += vb_memory_in_use().anonymous - before;
        if (!ok) {
            json_object_set(task->record, "dataset", child->vectors.facts);
            end_task(task, &error, true);
            return false;
        }
    }
    vb_workload_describe(&child->workload, &child->vectors, &task->spec, task->record);
    share_record(task);
    return true;
}

/* Bad input is found before a build that may take hours. Going backwards leaves the first case's
 * workload in place. Returns the first case that remains. */
static struct task *prepare_all(struct child *child)
{
    struct task *first = NULL;
    for (size_t i = child->count; i--;) {
        struct task *task = &child->tasks[i];
        if ((task->earlier && i > 0) || prepare(child, task))
            first = task;
    }
    return first;
}

/* Of a case's passes, only the first carries the time of a build that it did not do itself. */
static json_t *describe_build(const struct vb_build *build, const struct task *task)
{
    bool cached = !isnan(build->load_seconds);
    return json_pack("{so sb so sn}", "seconds",
                     vb_json_real(cached && task->earlier ? NAN : build->seconds), "cached", cached,
                     "load_seconds", vb_json_real(build->load_seconds), "first_query_us");
}

static enum vb_dtype arithmetic_of(const char *scanned)
{
    for (enum vb_dtype dtype = 0; !vb_dtype_is_integer(dtype); dtype++)
        if (g_strcmp0(scanned, vb_dtype_name(dtype)) == 0)
            return dtype;
    return VB_FLOAT32;
}

/* An engine is not to blame for values that were rounded before it got them. */
static void describe_index(const struct child *child, struct vb_session *session)
{
    struct vb_index_facts facts = vb_index_describe(&child->index);
    session->arithmetic = arithmetic_of(facts.scanned);
    json_object_set_new(json_object_get(session->record, "build"), "index_bytes",
                        vb_bytes_if_known((int64_t)facts.bytes));
    json_object_update_new(
        session->record,
        json_pack("{sb so s{so so so so so so}}", "exact", facts.exact && !child->vectors.rounded,
                  "scanned", vb_json_text(facts.scanned), "engine_info", "version",
                  vb_json_text(facts.version), "revision", vb_json_text(facts.revision),
                  "instructions", vb_json_text(facts.instructions), "backend",
                  vb_json_text(facts.backend), "device", vb_json_text(facts.device), "plan",
                  vb_json_text(facts.plan)));
    session->load.server = facts.server;
}

/* Comes last, since searches add to the peak. */
static void describe_gpu(const struct child *child, json_t *record)
{
    struct vb_index_facts facts = vb_index_describe(&child->index);
    const struct vb_gpu_facts *gpu = &facts.gpu;
    if (!gpu->name)
        return;
    json_auto_t *told = json_pack(
        "{s{so so so so} s{sf} s{so so}}", "engine_info", "device", vb_json_text(facts.device),
        "gpu", vb_json_text(gpu->name), "driver", vb_json_text(gpu->driver), "libraries",
        vb_json_text(gpu->libraries), "build", "transfer_seconds", gpu->transfer_seconds, "memory",
        "peak_gpu_bytes", vb_bytes_if_known((int64_t)gpu->peak_bytes), "host_shadow_bytes",
        vb_bytes_if_known((int64_t)gpu->host_bytes));
    json_object_update_recursive(record, told);
}

/* Each client gets CPUs of its own if there are enough. Otherwise all share the whole set. */
static void place_clients(const struct child *child, struct vb_session *session)
{
    const struct vb_case *spec = session->spec;
    const struct vb_placement *placement = &child->placement;
    uint64_t claimed = spec->threads * spec->engine_threads;
    session->load = (struct vb_load){.k = spec->k,
                                     .batch = spec->batch,
                                     .threads = (unsigned)spec->threads,
                                     .cpus = claimed <= placement->count ? placement->cpus : NULL,
                                     .cpus_per_thread = (unsigned)spec->engine_threads,
                                     .arrivals = spec->arrivals,
                                     .seed = spec->seed,
                                     .bandwidth = child->bandwidth};
    json_t *cpus = json_array();
    for (uint64_t i = 0; i < MIN(claimed, placement->count); i++)
        json_array_append_new(cpus, json_integer(placement->cpus[i]));
    json_object_update_new(session->record,
                           json_pack("{so ss si}", "cpus", cpus, "numa", placement->description,
                                     "build_threads", child->build.threads));
}

static bool time_cold_query(struct child *child, const struct vb_session *session,
                            struct vb_error *error)
{
    if (child->is_warm)
        return true;
    child->is_warm = true;
    struct vb_load load = vb_session_load(session, &child->workload.reported, 1, 0);
    load.threads = 1;
    VB_AUTO_ROUND round = {0};
    if (!vb_loop_run(&child->index, &load, &round, error))
        return false;
    json_object_set_new(json_object_get(session->record, "build"), "first_query_us",
                        vb_json_real(round.failures ? NAN : (double)round.latency_ns[0] * 1e-3));
    return true;
}

/* Nothing is known of someone else's. Its peak is never reset between cases. */
static json_t *describe_server_memory(const struct child *child)
{
    int server = vb_index_describe(&child->index).server;
    struct vb_memory memory = server ? vb_tree_memory(server) : (struct vb_memory){0};
    return json_pack("{so so so}", "peak_rss_bytes", vb_bytes_if_known(memory.peak), "anon_bytes",
                     vb_bytes_if_known(memory.anonymous), "file_bytes",
                     vb_bytes_if_known(memory.file));
}

static json_t *describe_memory(const struct child *child, int64_t harness_at_build,
                               bool peak_was_reset)
{
    if (child->tasks[0].spec.layer == VB_LAYER_SERVICE)
        return describe_server_memory(child);
    struct vb_memory now = vb_memory_in_use();
    const struct vb_build *build = &child->build;
    int64_t anonymous = now.anonymous - child->harness_bytes;
    int64_t peak = MAX(build->peak, peak_was_reset ? now.peak - child->harness_bytes : 0);
    return json_pack("{so so so sI sI sI sI}", "peak_rss_bytes", vb_bytes_if_known(peak),
                     "anon_bytes", vb_bytes_if_known(anonymous), "file_bytes",
                     vb_bytes_if_known(now.file), "index_rss_bytes",
                     (json_int_t)MAX(build->growth, 0), "engine_anon_bytes",
                     (json_int_t)MAX(anonymous - (build->before.anonymous - harness_at_build), 0),
                     "engine_file_bytes", (json_int_t)MAX(now.file - build->before.file, 0),
                     "harness_bytes", (json_int_t)MAX(child->harness_bytes, 0));
}

static bool run_phase(struct vb_session *session, const char *name,
                      bool (*step)(struct vb_session *, struct vb_error *), struct vb_error *error)
{
    uint64_t start = vb_now_ns();
    bool ok = step(session, error);
    add_phase(session->record, name, start);
    return ok;
}

static json_t *tuning_of(const json_t *record)
{
    return vb_json_find(record, "tuning.value") ? json_object_get(record, "tuning") : NULL;
}

/* A tuned value stands for the later passes of its case, and for cases that only keep more queries
 * in flight: their rounds are no smaller, so its margin is enough for them too. */
static json_t *find_tuning(const struct child *child, const struct task *task)
{
    if (task->earlier)
        return tuning_of(task->earlier);
    json_auto_t *wanted = vb_case_encode(&task->spec);
    for (const struct task *other = child->tasks; other < task; other++) {
        struct vb_case spec = other->spec;
        if (!tuning_of(other->record) || spec.batch > task->spec.batch ||
            spec.threads > task->spec.threads)
            continue;
        spec.batch = task->spec.batch;
        spec.threads = task->spec.threads;
        json_auto_t *offered = vb_case_encode(&spec);
        if (json_equal(offered, wanted))
            return tuning_of(other->record);
    }
    return NULL;
}

static struct vb_session open_session(const struct child *child, const struct task *task,
                                      struct vb_settings *settings)
{
    struct vb_session session = {.spec = &task->spec,
                                 .index = &child->index,
                                 .settings = settings,
                                 .workload = &child->workload,
                                 .earlier = task->earlier,
                                 .tuning = find_tuning(child, task),
                                 .record = task->record,
                                 .fed_base = &child->vectors.fed_base,
                                 .scratch = child->scratch,
                                 .harness_bytes = child->harness_bytes,
                                 .position = task->position,
                                 .rounds = task->rounds,
                                 .earlier_rounds = task->earlier_rounds};
    place_clients(child, &session);
    return session;
}

static bool measure(struct child *child, const struct task *task, struct vb_session *session,
                    struct vb_error *error)
{
    json_object_set_new(task->record, "started", vb_json_now());
    json_object_set_new(task->record, "build", describe_build(&child->build, task));
    share_record(task);
    vb_session_announce(session, "asking the first query", 0);
    if (!vb_case_settings(&task->spec, child->engine, session->settings, error) ||
        !vb_index_tune(&child->index, session->settings, error))
        return false;
    vb_pass_record_params(task->record, session->settings);
    describe_index(child, session);
    /* Tuning warms the index, so the cold query goes first unless the tuned value is known. */
    if (!task->earlier &&
        !(vb_session_start_effort(session, error) && time_cold_query(child, session, error)))
        return false;
    if (!run_phase(session, "tuning", vb_session_tune, error) ||
        !time_cold_query(child, session, error))
        return false;
    describe_index(child, session); /* a search setting may change what the index says */
    share_record(task);
    return run_phase(session, "warmup", vb_session_warm_up, error) &&
           run_phase(session, "tuning", vb_session_find_rate, error) &&
           vb_session_time_rounds(session, error) && vb_session_test_concurrency(session, error);
}

static struct vb_build_inputs build_inputs(struct child *child, const struct task *task,
                                           const struct vb_settings *settings)
{
    const struct vb_filter *filter = &child->workload.filter;
    if (filter->bits && vb_case_stores_filter(&task->spec))
        child->stored_filter = g_memdup2(filter->bits, filter->stride);
    return (struct vb_build_inputs){&task->spec, settings, &child->vectors, child->folder,
                                    child->stored_filter};
}

static bool measure_restart(struct child *child, const struct task *task, struct vb_error *error)
{
    VB_AUTO_SETTINGS settings = {0};
    struct vb_build_inputs inputs = build_inputs(child, task, &settings);
    double seconds = 0;
    child->build.threads = vb_thread_count(task->spec.build_threads);
    struct vb_session session = open_session(child, task, &settings);
    session.arithmetic = arithmetic_of(json_string_value(json_object_get(task->record, "scanned")));
    const char *tuned = json_string_value(vb_json_find(task->record, "tuning.parameter"));
    double value = vb_json_number(task->record, "tuning.value");
    return vb_case_settings(&task->spec, child->engine, &settings, error) &&
           (!tuned || vb_settings_put_count(&settings, tuned, (uint64_t)value, error)) &&
           vb_reopen_index(&child->index, &inputs, &seconds, error) &&
           vb_index_tune(&child->index, &settings, error) &&
           vb_lifecycle_restart(&session, seconds, error);
}

static void measure_all(struct child *child, const struct task *first)
{
    struct vb_error error = {0};
    VB_AUTO_SETTINGS settings = {0};
    int64_t harness_at_build = child->harness_bytes;
    struct vb_build_inputs inputs = build_inputs(child, first, &settings);
    if (!vb_case_settings(&first->spec, child->engine, &settings, &error) ||
        !vb_build_index(&child->index, &inputs, harness_at_build, &child->build, &error)) {
        end_all(child, &error, error.kind == VB_ERROR_USAGE);
        return;
    }
    child->bandwidth = vb_bandwidth_open(VB_PMU_FOLDER, &error);
    for (struct task *task = child->tasks; task < child->tasks + child->count; task++) {
        if (task->ended || !prepare(child, task))
            continue;
        /* OpenMP's workers spin for a while after the truth or the build, on CPUs needed now. */
        omp_pause_resource_all(omp_pause_soft);
        bool peak_was_reset = vb_memory_reset_peak();
        VB_AUTO_SETTINGS tuned = {0};
        struct vb_session session = open_session(child, task, &tuned);
        bool ok = measure(child, task, &session, &error);
        json_object_set_new(task->record, "memory",
                            describe_memory(child, harness_at_build, peak_was_reset));
        describe_gpu(child, task->record);
        ok = ok && vb_lifecycle_write(&session, &error);
        end_task(task, ok ? NULL : &error, !ok && error.kind == VB_ERROR_USAGE);
    }
}

static bool read_task(struct task *task, const json_t *json, GStringChunk *text,
                      struct vb_error *error)
{
    const json_t *earlier = json_object_get(json, "earlier");
    task->earlier = json_is_object(earlier) ? earlier : NULL;
    if (!vb_case_decode(&task->spec, json_object_get(json, "case"), text, error))
        return false;
    uint64_t number = json_integer_value(json_object_get(task->record, "pass"));
    uint64_t count = MAX(json_integer_value(json_object_get(task->record, "passes")), 1);
    task->rounds = MAX(task->spec.rounds / count + (number < task->spec.rounds % count), 1);
    task->earlier_rounds =
        task->spec.rounds / count * number + MIN(number, task->spec.rounds % count);
    return true;
}

static bool make_folder(struct child *child, const char *escaped, struct vb_error *error)
{
    if (!escaped)
        return true;
    child->scratch = g_strcompress(escaped);
    child->folder = vb_engine_folder(child->scratch, error);
    return child->folder != NULL;
}

static bool begin(struct child *child, const json_t *job, GStringChunk *text,
                  struct vb_error *error)
{
    const json_t *passes = json_object_get(job, "passes");
    for (size_t i = 0; i < child->count; i++)
        child->tasks[i] = (struct task){
            .position = (int)i, .record = json_object_get(json_array_get(passes, i), "record")};
    for (size_t i = 0; i < child->count; i++)
        if (!read_task(&child->tasks[i], json_array_get(passes, i), text, error))
            return false;
    const struct vb_case *spec = &child->tasks[0].spec;
    child->engine = vb_child_engine(spec, child->engine, error);
    return child->engine &&
           make_folder(child, json_string_value(json_object_get(job, "scratch")), error) &&
           vb_placement_plan(&child->placement, spec->cpus, spec->numa, error) &&
           load_vectors(child, error);
}

int vb_child_main(const struct vb_engine *engine)
{
    vb_json_insist_on_memory();
    json_auto_t *job = json_loadfd(VB_JOB_FD, 0, NULL);
    const json_t *passes = json_object_get(job, "passes");
    bool retrieves = json_object_get(job, "retrieve") != NULL;
    if (!(retrieves || json_array_size(passes)) || fcntl(VB_ANSWER_FD, F_SETFD, FD_CLOEXEC) != 0)
        return 2;
    close(VB_JOB_FD);
    if (retrieves)
        return vb_retrieve_child(job, engine);
    g_autoptr(GStringChunk) text = g_string_chunk_new(1024);
    g_autofree struct task *tasks = g_new0(struct task, json_array_size(passes));
    struct child child = {.engine = engine, .tasks = tasks, .count = json_array_size(passes)};
    struct vb_error error = {0};
    if (!begin(&child, job, text, &error)) {
        end_all(&child, &error, true);
    } else {
        struct task *first = prepare_all(&child);
        if (first && json_is_true(json_object_get(job, "restarted")))
            end_task(first, measure_restart(&child, first, &error) ? NULL : &error, false);
        else if (first)
            measure_all(&child, first);
    }
    vb_bandwidth_close(child.bandwidth);
    vb_index_destroy(&child.index);
    vb_workload_free(&child.workload);
    vb_vectors_free(&child.vectors);
    g_free(child.stored_filter);
    g_free(child.folder);
    g_free(child.scratch);
    return 0;
}
