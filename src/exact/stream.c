#include "exact/stream.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/matrix.h"
#include "base/threads.h"
#include "exact/budget.h"
#include "exact/checkpoint.h"
#include "formats/ahead.h"
#include "formats/reader_map.h"
#include "probe/machine.h"

/* Work between two checkpoints, or in a round, lasts this many times as long as its overhead. */
static const double work_per_overhead = 30;
static const double seconds_to_save_row = 5e-8; /* a guess, until a checkpoint has been timed */

struct pass {
    const struct vb_stream *stream;
    const struct vb_ranks *ranks;
    struct vb_reader reader;
    struct vb_matrix held; /* the whole base, if it is a pipe that a filter must see first */
    struct vb_filter filter;
    struct vb_found found;
    struct vb_block_search search;
    struct vb_budget budget;

    GString *job;    /* all that the result depends on, as far as ranks can compare it */
    GString *stamps; /* the same, with the times of the base's files */
    const char *checkpoint;
    uint64_t saved_ns;
    double save_seconds;
    bool save_failed;

    uint64_t done, resumed_at; /* rows */
    uint64_t round_rows;
};

static void pass_free(struct pass *pass)
{
    vb_reader_close(&pass->reader);
    vb_matrix_free(&pass->held);
    if (pass->stream->filter)
        vb_filter_free(&pass->filter);
    vb_found_free(&pass->found);
    vb_block_search_clear(&pass->search);
    g_string_free(pass->job, TRUE);
    g_string_free(pass->stamps, TRUE);
}

G_GNUC_PRINTF(2, 3) static void note(const struct pass *pass, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (pass->stream->note)
        pass->stream->note(pass->stream->context, text);
}

static uint64_t end_of(const struct vb_prefix *prefix)
{
    return prefix->rows ? prefix->rows : VB_UNKNOWN;
}

/* Checks a prefix against a base of `rows`, which may be VB_UNKNOWN. */
static bool check_prefix(const struct vb_stream *stream, const struct vb_prefix *prefix,
                         uint64_t rows, struct vb_error *error)
{
    if (!rows)
        return VB_FAIL(error, "%s: has no rows", stream->base.name);
    if (stream->insists && prefix->rows > rows)
        return VB_FAIL(error, "%s: has %" PRIu64 " rows, too few for a prefix of %" PRIu64,
                       stream->base.name, rows, prefix->rows);
    return vb_truth_check_k(stream->base.name, MIN(rows, end_of(prefix)), stream->spec.k, error);
}

static bool check_rows(const struct pass *pass, uint64_t rows, struct vb_error *error)
{
    const struct vb_stream *stream = pass->stream;
    return !stream->check_rows || pass->ranks->rank || rows == VB_UNKNOWN ||
           stream->check_rows(stream->context, rows, error);
}

/* Filters and ranks need the number of rows first, and a skewed filter needs the rows. */
static bool look_ahead(struct pass *pass, enum vb_filter_kind filter, struct vb_error *error)
{
    struct vb_reader *reader = &pass->reader;
    g_autofree char *path = vb_file_path(reader->name);
    bool is_pipe = vb_file_is_stream(path);
    if (is_pipe && filter && (filter == VB_FILTER_SKEWED || reader->rows == VB_UNKNOWN) &&
        reader->dim) {
        bool ok = vb_reader_load(reader, &pass->held, error);
        reader->rows = reader->position;
        return ok;
    }
    return (!filter && pass->ranks->count == 1) || vb_reader_count(reader, error);
}

static bool open_base(struct pass *pass, enum vb_filter_kind filter, struct vb_error *error)
{
    const struct vb_stream *stream = pass->stream;
    struct vb_reader *reader = &pass->reader;
    g_autofree char *path = vb_file_path(stream->base.name);
    if (pass->ranks->count > 1 && vb_file_is_stream(path))
        return VB_BAD_USAGE(error, "%s: every rank reads the base, so it cannot be a pipe", path);
    if (!vb_reader_open(reader, stream->base.name, VB_CONTENT_BASE,
                        stream->prefixes[stream->prefix_count - 1].rows, error) ||
        !look_ahead(pass, filter, error))
        return false;
    for (size_t i = 0; i < stream->prefix_count; i++)
        if (!check_prefix(stream, &stream->prefixes[i], reader->dim ? reader->rows : 0, error))
            return false;
    return check_rows(pass, reader->rows, error);
}

/* Ranks on a host share its memory, and its CPUs unless the launcher has dealt those out. */
static unsigned threads_of(const struct pass *pass)
{
    unsigned share = MAX(sysconf(_SC_NPROCESSORS_ONLN) / pass->ranks->count_on_host, 1);
    unsigned threads = vb_thread_count(pass->stream->spec.threads);
    return pass->stream->spec.threads ? threads : MIN(threads, share);
}

static uint64_t memory_of(const struct pass *pass)
{
    const uint64_t always_spare = 64 << 20;
    if (pass->stream->base.memory)
        return pass->stream->base.memory;
    uint64_t share = vb_memory_available() / 8 * 7 / pass->ranks->count_on_host;
    return MAX(share, always_spare);
}

static bool prepare(struct pass *pass, struct vb_error *error)
{
    const struct vb_stream *stream = pass->stream;
    enum vb_filter_kind kind = stream->spec.filter ? VB_FILTER_PREDICATE : VB_FILTER_NONE;
    if ((stream->filter && !vb_filter_check(stream->filter->text, &kind, error)) ||
        !open_base(pass, kind, error))
        return false;
    const struct vb_matrix shape = {.data = pass->held.data,
                                    .stride = pass->held.stride,
                                    .rows = pass->reader.rows,
                                    .dim = pass->reader.dim,
                                    .dtype = pass->reader.dtype,
                                    .name = stream->base.name};
    const struct vb_needs_of_pass needs = {
        .base = &shape,
        .queries = stream->queries,
        .k = stream->spec.k,
        .copies = stream->prefix_count > 1 || stream->device ? 2 : 1,
        .threads = threads_of(pass),
        .filter = kind,
        .maps_rows = vb_reader_maps(&pass->reader),
        .widens_rows = stream->device != NULL,
    };
    if (!vb_truth_check(&shape, stream->queries, &stream->spec, error) ||
        !vb_budget_make(&pass->budget, &needs, memory_of(pass), error) ||
        (stream->filter && !vb_filter_make(&pass->filter, stream->filter, &shape,
                                           stream->queries->rows, stream->spec.metric, error)) ||
        !vb_found_init(&pass->found, shape.dtype, stream->queries, &stream->spec, stream->radius,
                       error))
        return false;
    pass->found.most = pass->budget.range_rows;
    pass->round_rows = pass->budget.block_rows * pass->ranks->count;
    pass->search = (struct vb_block_search){
        .queries = stream->queries,
        .filter = &pass->filter,
        .found = &pass->found,
        .threads = needs.threads,
        .scratch_bytes = pass->budget.scratch_bytes,
        .device = stream->device,
        .rows = shape.rows == VB_UNKNOWN ? 0 : shape.rows / pass->ranks->count,
    };
    return true;
}

/* Tells apart files of one name and size whose times say nothing: copies on other machines, and
 * those from an archive or an image. */
static uint64_t hash_of_samples(const char *path, off_t size)
{
    const off_t samples = 16;
    char bytes[512];
    uint64_t hash = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    for (off_t i = 0; i < samples; i++) {
        ssize_t got = pread(file, bytes, sizeof bytes, size / (2 * samples) * (2 * i + 1));
        hash = XXH3_64bits_withSeed(bytes, (size_t)MAX(got, 0), hash);
    }
    close(file);
    return hash;
}

/* Hashing the base would take a pass of its own, so its files go by their names, sizes, times and
 * a few samples. A pipe has none of these, and cannot be resumed. */
static void describe_job(struct pass *pass)
{
    const struct vb_stream *stream = pass->stream;
    const struct vb_matrix *queries = stream->queries;
    uint64_t hash = queries->dtype;
    for (uint64_t row = 0; row < queries->rows; row++)
        hash = XXH3_64bits_withSeed(vb_matrix_row(queries, row),
                                    queries->dim * vb_dtype_size(queries->dtype), hash);
    g_autofree char *base_path = vb_file_path(stream->base.name);
    g_string_printf(pass->job, "%s k %zu radius %a queries %" PRIx64 " filter %s part %s %zu %s",
                    vb_metric_name(stream->spec.metric), stream->spec.k, stream->radius, hash,
                    pass->filter.identity, stream->base.name + strlen(base_path), pass->reader.dim,
                    vb_dtype_name(pass->reader.dtype));
    g_string_append_printf(pass->job, " first %" PRIu64, stream->first_id);
    for (size_t i = 0; i < stream->prefix_count; i++)
        g_string_append_printf(pass->job, " rows %" PRIu64, stream->prefixes[i].rows);
    g_auto(GStrv) paths = vb_file_paths(stream->base.name, VB_CONTENT_BASE);
    for (char **path = paths; *path; path++) {
        struct stat file = {0};
        if (stat(*path, &file) != 0 || !S_ISREG(file.st_mode)) {
            pass->checkpoint = NULL;
            continue;
        }
        g_autofree char *name = g_path_get_basename(*path);
        g_string_append_printf(pass->job, " file %s %jd %" PRIx64, name, (intmax_t)file.st_size,
                               hash_of_samples(*path, file.st_size));
        g_string_append_printf(pass->stamps, "%jd.%09ld ", (intmax_t)file.st_mtim.tv_sec,
                               file.st_mtim.tv_nsec);
    }
    g_string_append(pass->stamps, pass->job->str);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* They were written before the checkpoint that lies past them, so a later one is another job's. */
static bool check_earlier_outputs(const struct pass *pass, struct vb_error *error)
{
    struct stat checkpoint, output;
    if (stat(pass->checkpoint, &checkpoint) != 0)
        return VB_FAIL_ERRNO(error, pass->checkpoint, "read");
    for (const struct vb_prefix *prefix = pass->stream->prefixes; end_of(prefix) < pass->done;
         prefix++) {
        g_autofree char *path = vb_file_path(prefix->output);
        if (stat(path, &output) != 0)
            return VB_FAIL(error, "%s: is gone, and the checkpoint lies past its rows", path);
        if (is_later(output.st_mtim, checkpoint.st_mtim))
            return VB_FAIL(error, "%s: has changed since the checkpoint", path);
    }
    return true;
}

static void resume(struct pass *pass)
{
    struct vb_error why_not = {0};
    pass->done = vb_checkpoint_load(pass->checkpoint, pass->stamps->str, &pass->found, &why_not);
    if (pass->done && !check_earlier_outputs(pass, &why_not)) {
        vb_found_clear(&pass->found, true);
        pass->done = 0;
    }
    if (pass->done)
        note(pass, "resuming from %s: %" PRIu64 " rows are done", pass->checkpoint, pass->done);
    else if (why_not.kind != VB_ERROR_NONE)
        note(pass, "%s; starting from the first row", why_not.message);
    pass->resumed_at = pass->done;
}

/* Rank 0 now holds the truth of the first `rows`. A checkpoint can be several times the size of the
 * output, so the job goes on if there is no room for one. */
static void advance(struct pass *pass, uint64_t rows)
{
    const struct vb_stream *stream = pass->stream;
    pass->done = rows;
    double wait = stream->checkpoint_seconds;
    /* Rounds are sized to end about when a checkpoint is due, and some end a little early. */
    wait = wait > 0 ? fmax(wait, work_per_overhead * pass->save_seconds) : 0;
    if (!pass->checkpoint || vb_seconds_since(pass->saved_ns) < wait / MIN(pass->ranks->count, 2))
        return;
    uint64_t start = vb_now_ns();
    struct vb_error error;
    bool ok = vb_checkpoint_save(pass->checkpoint, pass->stamps->str, rows, &pass->found, &error);
    if (!ok && !pass->save_failed)
        note(pass, "%s; going on without it", error.message);
    pass->save_failed = !ok;
    pass->save_seconds = vb_seconds_since(start);
    pass->saved_ns = vb_now_ns();
}

static void show_progress(const struct pass *pass, uint64_t total)
{
    g_autofree char *label = g_strdup_printf("%" PRIu64 " rows searched", pass->done);
    double share = (double)(pass->done - pass->resumed_at) / (double)(total - pass->resumed_at);
    vb_progress_update(pass->stream->progress, label, total == VB_UNKNOWN ? 0 : share);
}

/* glibc seldom fits an aligned buffer into the hole that the last one left, so holes pile up. */
static void return_freed_memory(void)
{
    const size_t most_kept = 16 << 20;
    if (mallinfo2().fordblks > most_kept)
        malloc_trim(0);
}

struct sweep {
    struct pass *pass;
    uint64_t total; /* as it was before the reader's thread started */
};

static bool search_block(void *context, const struct vb_matrix *block, uint64_t first_row,
                         struct vb_error *error)
{
    const struct sweep *sweep = context;
    struct pass *pass = sweep->pass;
    const struct vb_base_file *base = &pass->stream->base;
    if (!check_rows(pass, first_row + block->rows, error) ||
        !vb_block_search(&pass->search, block, first_row, error) ||
        (base->visit && !base->visit(base->context, block, first_row, error)))
        return false;
    return_freed_memory();
    if (pass->stream->note && pass->found.metric == VB_COSINE)
        pass->found.zero_rows += vb_count_zero_rows(block);
    if (pass->ranks->count > 1)
        return true;
    advance(pass, first_row + block->rows);
    show_progress(pass, sweep->total);
    return true;
}

static bool search_rows(struct pass *pass, uint64_t first, uint64_t end, struct vb_error *error)
{
    struct sweep sweep = {pass, pass->reader.rows};
    uint64_t block_rows = pass->budget.block_rows;
    if (pass->budget.holds_one_block)
        return vb_map_ahead(&pass->reader, first, end, block_rows, search_block, &sweep, error);
    if (!pass->held.data)
        return vb_read_ahead(&pass->reader, first, end, block_rows, search_block, &sweep, error);
    for (; first < end; first += block_rows) {
        struct vb_matrix block = vb_matrix_slice(&pass->held, first, MIN(block_rows, end - first));
        if (!search_block(&sweep, &block, first, error))
            return false;
    }
    return true;
}

/* A rank sends only when it is asked, because a send that has to wait spins. */
static void send_found(struct pass *pass)
{
    g_bytes_unref(vb_ranks_receive(pass->ranks, 0, NULL));
    uint64_t query = 0;
    for (GBytes *parcel; (parcel = vb_found_pack(&pass->found, &query)); g_bytes_unref(parcel))
        vb_ranks_send(pass->ranks, 0, g_bytes_get_data(parcel, NULL), g_bytes_get_size(parcel));
    vb_ranks_send(pass->ranks, 0, "", 0);
    vb_found_clear(&pass->found, false);
}

static bool gather_found(struct pass *pass, struct vb_error *error)
{
    bool sound = true;
    for (int rank = 1; rank < pass->ranks->count; rank++) {
        vb_ranks_send(pass->ranks, rank, "", 0);
        for (size_t size = 1; size;) {
            g_autoptr(GBytes) parcel = vb_ranks_receive(pass->ranks, rank, NULL);
            size = g_bytes_get_size(parcel);
            sound &= !size || vb_found_unpack(&pass->found, parcel);
        }
    }
    return sound ? vb_found_check(&pass->found, error)
                 : VB_FAIL(error, "a rank sent rows that make no sense: is it another version?");
}

/* On rank 0: merges a round, and sizes the next to last until a checkpoint is due. */
static bool close_round(struct pass *pass, uint64_t end, uint64_t started_ns,
                        struct vb_error *error)
{
    double searching = vb_seconds_since(started_ns), rate = (double)(end - pass->done) / searching;
    if (!gather_found(pass, error))
        return false;
    advance(pass, end);
    double seconds = pass->stream->checkpoint_seconds;
    if (seconds > 0)
        seconds = fmax(seconds, work_per_overhead * (vb_seconds_since(started_ns) - searching));
    double least = (double)(pass->budget.block_rows * pass->ranks->count);
    pass->round_rows = (uint64_t)fmin(fmax(rate * seconds, least), 0x1p62);
    show_progress(pass, pass->reader.rows);
    return true;
}

static bool search_round(struct pass *pass, uint64_t end, struct vb_error *error)
{
    const struct vb_ranks *ranks = pass->ranks;
    vb_ranks_share(ranks, &pass->round_rows, sizeof pass->round_rows);
    vb_ranks_share(ranks, pass->found.ceilings, pass->found.queries * sizeof(double));
    uint64_t left = end - pass->done, started_ns = vb_now_ns();
    uint64_t rows = left < pass->round_rows / 2 * 3 ? left : pass->round_rows;
    uint64_t part = rows / ranks->count + 1, first = MIN(part * ranks->rank, rows);
    if (!vb_ranks_agree(
            ranks,
            search_rows(pass, pass->done + first, pass->done + MIN(first + part, rows), error),
            error))
        return false;
    if (ranks->rank) {
        send_found(pass);
        pass->done += rows;
    }
    return vb_ranks_agree(
        ranks, ranks->rank || close_round(pass, pass->done + rows, started_ns, error), error);
}

static bool search_prefix(struct pass *pass, size_t number, struct vb_error *error)
{
    const struct vb_stream *stream = pass->stream;
    const struct vb_prefix *prefix = &stream->prefixes[number];
    uint64_t end = MIN(end_of(prefix), pass->reader.rows);
    if (pass->done > end) /* an earlier run finished it */
        return true;
    if (pass->ranks->count == 1 && !search_rows(pass, pass->done, end, error))
        return false;
    while (pass->ranks->count > 1 && pass->done < end)
        if (!search_round(pass, end, error))
            return false;
    return vb_ranks_agree(pass->ranks,
                          pass->ranks->rank ||
                              (check_prefix(stream, prefix, pass->done, error) &&
                               stream->finished(stream->context, number, &pass->found, error)),
                          error);
}

bool vb_stream_run(const struct vb_stream *stream, struct vb_error *error)
{
    const struct vb_ranks *ranks = stream->ranks;
    __attribute__((cleanup(pass_free))) struct pass pass = {
        .stream = stream,
        .ranks = ranks,
        .filter = vb_filter_view(stream->spec.filter),
        .job = g_string_new(NULL),
        .stamps = g_string_new(NULL),
        .checkpoint = ranks->rank ? NULL : stream->checkpoint,
    };
    if (!vb_ranks_agree(ranks, prepare(&pass, error), error))
        return false;
    if (stream->checkpoint || ranks->count > 1)
        describe_job(&pass);
    if (!vb_ranks_match(ranks, pass.job->str, "its files or options differ", error))
        return false;
    if (pass.checkpoint)
        resume(&pass);
    vb_ranks_share(ranks, &pass.done, sizeof pass.done);
    pass.saved_ns = vb_now_ns();
    pass.save_seconds =
        (double)stream->queries->rows * (double)stream->spec.k * seconds_to_save_row;
    for (size_t i = 0; i < stream->prefix_count; i++)
        if (!search_prefix(&pass, i, error))
            return false;
    if (pass.checkpoint)
        unlink(pass.checkpoint);
    return true;
}
