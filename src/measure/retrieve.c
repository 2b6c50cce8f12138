/* The parent's side. Two files in memory pass between it and the child:
 *     "corpus":  passages, queries, haystacks, members
 *     "answers": hits, latencies, the filler's skipped rows */
#include "measure/retrieve.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/output.h"
#include "measure/pass_record.h"
#include "measure/process.h"
#include "results/record.h"

enum {
    MOVE_BYTES = 16 << 20
};

const char *const vb_isolation_names[] = {"auto", "rebuild", "filter", "writes", NULL};

static const struct vb_filler_rows no_filler = {.file = "", .isolation = VB_ISOLATE_REBUILD};

static json_t *path_for_child(int fd)
{
    return json_sprintf("/proc/%d/fd/%d", getpid(), fd);
}

/* Gives each part back once it is written, so that the rows are never held twice. */
static bool move_rows(struct vb_output *file, struct vb_matrix *rows, struct vb_error *error)
{
    size_t size = rows->rows * rows->stride;
    for (size_t at = 0; at < size; at += MOVE_BYTES) {
        if (!vb_output_write(file, (char *)rows->data + at, MIN(MOVE_BYTES, size - at), error))
            return false;
        if (rows->mapping && at + MOVE_BYTES < size)
            madvise((char *)rows->data + at, MOVE_BYTES, MADV_DONTNEED);
    }
    vb_matrix_free(rows);
    return true;
}

bool vb_corpus_open(struct vb_corpus *corpus, const struct vb_corpus_spec *spec,
                    struct vb_error *error)
{
    struct vb_output file = {.path = "the passages' vectors",
                             .fd = memfd_create("vecbench-corpus", MFD_CLOEXEC)};
    if (file.fd < 0)
        return VB_FAIL_ERRNO(error, file.path, "write");
    const struct vb_matrix *queries = spec->queries;
    uint64_t vector_bytes = (spec->passages->rows + queries->rows) * queries->stride;
    const uint64_t padding = 0;
    *corpus = (struct vb_corpus){
        .fd = file.fd,
        .queries = queries->rows,
        .layout = json_pack("{so sI sI sI sI sb}", "path", path_for_child(file.fd), "passages",
                            (json_int_t)spec->passages->rows, "queries", (json_int_t)queries->rows,
                            "dim", (json_int_t)queries->dim, "haystacks",
                            (json_int_t)spec->haystack_count, "members", spec->members != NULL)};
    return move_rows(&file, spec->passages, error) &&
           vb_output_write(&file, queries->data, queries->rows * queries->stride, error) &&
           vb_output_write(&file, &padding, vector_bytes % sizeof padding, error) &&
           vb_output_write(&file, spec->haystacks, spec->haystack_count * sizeof *spec->haystacks,
                           error) &&
           (!spec->members || vb_output_write(&file, spec->members,
                                              spec->member_count * sizeof *spec->members, error));
}

void vb_corpus_close(struct vb_corpus *corpus)
{
    if (corpus->layout)
        close(corpus->fd);
    json_decref(corpus->layout);
    *corpus = (struct vb_corpus){0};
}

bool vb_isolation_choose(const struct vb_case *spec, enum vb_isolation *isolation,
                         struct vb_error *error)
{
    const struct vb_engine *engine = vb_case_engine(spec, error);
    if (!engine)
        return false;
    bool filters = (engine->flags & VB_ENGINE_FILTERS) && !vb_case_stores_filter(spec);
    if (*isolation == VB_ISOLATE_AUTO)
        *isolation = filters && !engine->host ? VB_ISOLATE_FILTER : VB_ISOLATE_REBUILD;
    if (*isolation == VB_ISOLATE_FILTER && !filters)
        return VB_UNSUPPORTED(error, "%s takes no filter for each search at the %s layer",
                              engine->name, vb_layer_names[spec->layer]);
    return *isolation != VB_ISOLATE_WRITES || (engine->insert && engine->remove) ||
           VB_UNSUPPORTED(error, "%s takes no writes at the %s layer", engine->name,
                          vb_layer_names[spec->layer]);
}

static json_t *begin_record(const struct vb_case *spec)
{
    static const char *const kept[] = {"status", "reason",        "layer",   "engine",
                                       "params", "search_params", "hardware"};
    json_auto_t *pass = vb_pass_record_new(spec, 0, 1);
    json_t *record = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        json_object_set(record, kept[i], json_object_get(pass, kept[i]));
    return record;
}

/* Returns the descriptor, or -1. */
static int map_answers(struct vb_retrieved *retrieved, uint64_t queries, uint64_t k,
                       const struct vb_filler_rows *filler, struct vb_error *error)
{
    size_t words = queries * (k + 1), skipped = vb_divide_up(filler->scanned, 8);
    size_t size = words * sizeof(int64_t) + skipped;
    int fd = memfd_create("vecbench-answers", MFD_CLOEXEC);
    int64_t *mapping = fd >= 0 && ftruncate(fd, (off_t)size) == 0
                           ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                           : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        (void)VB_FAIL_ERRNO(error, "the engine's answers", "make room");
        if (fd >= 0)
            close(fd);
        return -1;
    }
    if (skipped)
        memcpy(mapping + words, filler->skipped, skipped);
    retrieved->hits = retrieved->mapping = mapping;
    retrieved->latency_ns = (uint64_t *)mapping + queries * k;
    retrieved->mapping_size = size;
    return fd;
}

/* The child's last message holds the rest of the record. Each other restarts the timeout. */
static void watch(struct vb_process *process, const struct vb_case *spec,
                  const struct vb_progress *progress, json_t *record)
{
    double done = 0;
    bool ended = false;
    while (!ended && !process->exited && !vb_process_is_late(process)) {
        json_auto_t *message = vb_process_receive(process);
        const char *next = json_string_value(json_object_get(message, "stage"));
        ended = json_object_update(record, json_object_get(message, "record")) == 0;
        if (next) {
            vb_process_enter(process, next, spec->timeout);
            done = vb_json_number(message, "done");
        }
        vb_progress_update(progress, process->stage, done);
    }
    int status = vb_process_stop(process);
    if (!ended)
        vb_process_blame(process, status, record);
}

bool vb_retrieve(const struct vb_corpus *corpus, const struct vb_case *spec,
                 const struct vb_filler_rows *filler, const struct vb_progress *progress,
                 struct vb_retrieved *retrieved)
{
    filler = filler && filler->count ? filler : &no_filler;
    *retrieved = (struct vb_retrieved){.record = begin_record(spec)};
    enum vb_isolation isolation = filler->isolation;
    struct vb_error error = {0};
    int answers = vb_case_check(spec, &error) && vb_isolation_choose(spec, &isolation, &error)
                      ? map_answers(retrieved, corpus->queries, spec->k, filler, &error)
                      : -1;
    if (answers < 0) {
        vb_pass_record_error(retrieved->record, &error);
        return false;
    }
    json_object_set_new(retrieved->record, "isolation", json_string(vb_isolation_names[isolation]));
    g_autofree char *file = g_strescape(filler->file, NULL);
    json_auto_t *job = json_pack("{so sO so ss sI si}", "retrieve", vb_case_encode(spec), "corpus",
                                 corpus->layout, "answers", path_for_child(answers), "filler", file,
                                 "filler_rows", (json_int_t)filler->count, "isolation", isolation);
    struct vb_process process;
    if (vb_process_start(&process, spec, job, &error))
        watch(&process, spec, progress, retrieved->record);
    else
        vb_pass_record_error(retrieved->record, &error);
    close(answers);
    return vb_case_has_status(retrieved->record, "ok");
}

bool vb_retrieve_here(const struct vb_corpus_spec *corpus, const struct vb_case *spec,
                      struct vb_retrieved *retrieved)
{
    *retrieved = (struct vb_retrieved){.record = begin_record(spec)};
    json_object_set_new(retrieved->record, "isolation",
                        json_string(vb_isolation_names[VB_ISOLATE_REBUILD]));
    struct vb_error error = {0};
    int answers = map_answers(retrieved, corpus->queries->rows, spec->k, &no_filler, &error);
    if (answers < 0) {
        vb_pass_record_error(retrieved->record, &error);
        return false;
    }
    close(answers);
    vb_retrieve_into(corpus, spec, retrieved);
    return vb_case_has_status(retrieved->record, "ok");
}

void vb_retrieved_free(struct vb_retrieved *retrieved)
{
    json_decref(retrieved->record);
    if (retrieved->mapping)
        munmap(retrieved->mapping, retrieved->mapping_size);
    *retrieved = (struct vb_retrieved){0};
}
