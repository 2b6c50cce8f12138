#include "measure/build.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/threads.h"
#include "engines/registry.h"
#include "kernels/kernels.h"
#include "measure/cache.h"
#include "measure/channel.h"
#include "probe/machine.h"
#include "results/record.h"

struct request {
    const struct vb_case *spec;
    const struct vb_settings *settings;
    const struct vb_vectors *vectors;
    struct vb_engine_setup setup;
    const char *path, *note; /* in the cache: the index, and what is known of it */
};

static void announce(const char *stage, bool limited)
{
    vb_channel_send(VB_ALL_PASSES, json_pack("{ss sb}", "stage", stage, "limited", limited));
}

/* The machine and how it is used count too, because the build time is kept with the index. */
static char *cache_path(const struct request *request)
{
    const struct vb_engine *engine = request->settings->engine;
    if (!request->spec->keep_index || request->setup.layer != VB_LAYER_INDEX || !engine->save ||
        !engine->load)
        return NULL;
    struct vb_error unused;
    g_autofree char *file = vb_engine_file(engine), *hardware = vb_machine_summary();
    g_autofree char *code = vb_hash_file(request->spec->cache, file, &unused);
    const struct vb_engine_setup *setup = &request->setup;
    json_auto_t *key =
        json_pack("[osOossiiIsooo]", vb_json_text(engine->name), code, request->settings->build,
                  vb_vectors_identity(request->vectors), vb_metric_name(setup->metric),
                  vb_dtype_name(setup->dtype), setup->build_threads, setup->engine_threads,
                  (json_int_t)setup->seed, vb_isa_name(vb_isa()), vb_json_text(hardware),
                  vb_json_text(request->spec->numa), vb_speed_environment());
    return key ? vb_cache_path(request->spec->cache, "indexes", key, ".index") : NULL;
}

static json_t *version_of(const struct vb_index *index)
{
    struct vb_index_facts facts = vb_index_describe(index);
    return json_pack("[oo]", vb_json_text(facts.version), vb_json_text(facts.revision));
}

/* NULL unless the file is the one that was saved. */
static json_t *read_note(const struct request *request)
{
    g_autoptr(GBytes) text = request->path ? vb_cache_fetch(request->note) : NULL;
    if (!text)
        return NULL;
    json_auto_t *note = json_loadb(g_bytes_get_data(text, NULL), g_bytes_get_size(text), 0, NULL);
    struct vb_error unused;
    g_autofree char *hash = vb_hash_file(request->spec->cache, request->path, &unused);
    bool intact = hash && g_strcmp0(hash, json_string_value(json_object_get(note, "hash"))) == 0;
    return intact ? json_incref(note) : NULL;
}

/* Any trouble here only means that the index is built again. */
static bool load(struct vb_index *index, const struct request *request, struct vb_build *build)
{
    json_auto_t *note = read_note(request);
    struct vb_error unused = {0};
    if (!note)
        return false;
    announce("loading the index", true);
    if (!vb_index_create(index, request->settings, &request->setup, &unused))
        return false;
    uint64_t start = vb_now_ns();
    bool ok =
        index->engine->load(index->state, request->path, &request->vectors->fed_base, &unused);
    double seconds = vb_seconds_since(start);
    json_auto_t *version = ok ? version_of(index) : NULL;
    if (!json_equal(version, json_object_get(note, "version"))) {
        vb_index_destroy(index);
        return false;
    }
    build->load_seconds = seconds;
    build->seconds = vb_json_number(note, "seconds");
    build->peak = json_integer_value(json_object_get(note, "peak"));
    return true;
}

static bool has_room(const struct vb_index *index, const struct vb_build *build, int fd)
{
    double bytes = fmax((double)vb_index_describe(index).bytes, (double)build->growth);
    return (double)vb_disk_room(fd) > 2 * bytes;
}

/* The part file has a fixed name, so that what a killed process leaves is reused, not piled up. */
static void write_entry(const struct vb_index *index, const struct request *request,
                        const struct vb_build *build)
{
    struct vb_error unused = {0};
    g_autofree char *part = g_strconcat(request->path, ".part", NULL);
    unlink(part);
    if (!index->engine->save(index->state, part, &unused) || rename(part, request->path) != 0) {
        unlink(part);
        return;
    }
    g_autofree char *hash = vb_hash_file(request->spec->cache, request->path, &unused);
    json_auto_t *note = json_pack("{ss? so sf sI}", "hash", hash, "version", version_of(index),
                                  "seconds", build->seconds, "peak", (json_int_t)build->peak);
    char *text = json_dumps(note, 0);
    vb_cache_store(request->note, text, strlen(text));
    free(text);
}

static void save(const struct vb_index *index, const struct request *request,
                 const struct vb_build *build)
{
    g_autofree char *lock = g_strconcat(request->path, ".lock", NULL);
    int fd = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return;
    announce("saving the index", true);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && has_room(index, build, fd))
        write_entry(index, request, build);
    close(fd);
}

static bool build_afresh(struct vb_index *index, const struct request *request,
                         struct vb_build *build, struct vb_error *error)
{
    announce("building the index", true);
    if (!vb_index_create(index, request->settings, &request->setup, error))
        return false;
    const struct vb_engine *engine = index->engine;
    if (vb_case_writes(request->spec) && !(engine->insert && engine->remove))
        return VB_UNSUPPORTED(error, "%s takes no writes", engine->name);
    if (request->spec->restart && !engine->reopen)
        return VB_UNSUPPORTED(error, "%s cannot reopen what it stored", engine->name);
    if (request->spec->restart && json_object_get(request->settings->build, "url"))
        return VB_UNSUPPORTED(error, "vecbench restarts only a server that it started itself");
    uint64_t start = vb_now_ns();
    bool ok = vb_index_build(index, &request->vectors->fed_base, error);
    build->seconds = vb_seconds_since(start);
    return ok;
}

static struct vb_engine_setup setup_of(const struct vb_build_inputs *inputs)
{
    const struct vb_case *spec = inputs->spec;
    const struct vb_vectors *vectors = inputs->vectors;
    return (struct vb_engine_setup){.metric = spec->metric,
                                    .dim = vectors->fed_base.dim,
                                    .dtype = vectors->fed_base.dtype,
                                    .build_threads = vb_thread_count(spec->build_threads),
                                    .engine_threads = (unsigned)spec->engine_threads,
                                    .seed = spec->seed,
                                    .rows = vectors->fed_base.rows,
                                    .queries = &vectors->fed_queries,
                                    .layer = spec->layer,
                                    .folder = inputs->folder,
                                    .filter = inputs->filter};
}

bool vb_reopen_index(struct vb_index *index, const struct vb_build_inputs *inputs, double *seconds,
                     struct vb_error *error)
{
    struct vb_engine_setup setup = setup_of(inputs);
    announce("reopening the stored data", true);
    uint64_t start = vb_now_ns();
    if (!vb_index_create(index, inputs->settings, &setup, error))
        return false;
    bool ok = index->engine->reopen(index->state, error);
    *seconds = vb_seconds_since(start);
    return ok || vb_engine_failed(index->engine, "reopen", error);
}

bool vb_build_index(struct vb_index *index, const struct vb_build_inputs *inputs,
                    int64_t harness_bytes, struct vb_build *build, struct vb_error *error)
{
    struct request request = {.spec = inputs->spec,
                              .settings = inputs->settings,
                              .vectors = inputs->vectors,
                              .setup = setup_of(inputs)};
    announce("looking for the index", false);
    g_autofree char *path = cache_path(&request), *note = g_strconcat(path, ".note", NULL);
    request.path = path;
    request.note = note;

    bool peak_is_known = vb_memory_reset_peak();
    *build = (struct vb_build){
        .threads = request.setup.build_threads, .load_seconds = NAN, .before = vb_memory_in_use()};
    bool loaded = load(index, &request, build);
    if (!loaded && !build_afresh(index, &request, build, error))
        return false;
    struct vb_memory after = vb_memory_in_use();
    build->growth = after.anonymous + after.file - build->before.anonymous - build->before.file;
    if (peak_is_known || after.peak > build->before.peak)
        build->peak = MAX(build->peak, after.peak - harness_bytes);
    if (path && !loaded)
        save(index, &request, build);
    return true;
}
