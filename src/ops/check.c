#include "ops/check.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "ops/buffer.h"

const struct vb_verdict_names vb_verdicts[VB_VERDICTS] = {
    [VB_VERDICT_PASS] = {"PASS", "PASS", "ok"},
    [VB_VERDICT_WRONG] = {"WRONG", "WRONG ANSWER", "wrong"},
    [VB_VERDICT_INVALID] = {"INVALID", "INVALID TEST", "failed"},
    [VB_VERDICT_UNSUPPORTED] = {"UNSUPPORTED", "OP CREATION FAILED", "unsupported"},
    [VB_VERDICT_NOT_CREATED] = {"FAILED", "OP CREATION FAILED", "failed"},
    [VB_VERDICT_FAILED] = {"FAILED", "EXECUTION FAILED", "failed"},
    [VB_VERDICT_TIMEOUT] = {"TIMEOUT", "EXECUTION FAILED", "timeout"},
};

struct trial {
    const struct vb_backend *backend;
    const struct vb_op_case *test;
    const struct vb_check_settings *settings;
    const struct vb_check_watcher *watcher;
    struct vb_check_result *result;
    struct vb_kernel kernel;
    struct vb_buffer buffers[VB_MAX_OPERANDS], workspace;
    uint64_t input_hashes[VB_MAX_OPERANDS];
    struct vb_error error;
};

bool vb_check_reject(struct vb_check_result *result, enum vb_verdict verdict, const char *format,
                     ...)
{
    va_list arguments;
    va_start(arguments, format);
    result->verdict = verdict;
    vsnprintf(result->reason, sizeof result->reason, format, arguments);
    va_end(arguments);
    return false;
}

/* Passes on `ok`, turning the trial's error into a verdict. */
static bool attempt(struct trial *trial, bool ok, enum vb_verdict verdict)
{
    if (ok)
        return true;
    bool declined = trial->error.kind == VB_ERROR_UNSUPPORTED;
    trial->result->tainted = !declined;
    return vb_check_reject(trial->result, declined ? VB_VERDICT_UNSUPPORTED : verdict, "%s",
                           trial->error.kind ? trial->error.message
                                             : "the kernel failed without a message");
}

/* Gives a buffer what the kernel should find there: stored values, or else poison. */
static bool load(struct trial *trial, int place)
{
    const struct vb_buffer *buffer = &trial->buffers[place];
    if (vb_case_reads(trial->test, place)) {
        struct vb_tensor to = vb_tensor_unbroadcast(&buffer->host), from = to;
        from.data = trial->test->call.tensors[place].data;
        vb_tensor_set_dense_strides(&from);
        vb_tensor_copy(&to, &from);
    } else {
        vb_poison_output(&buffer->host, &trial->test->answers[place]);
    }
    return attempt(trial, vb_buffer_upload(buffer, &trial->error), VB_VERDICT_FAILED);
}

static bool load_outputs(struct trial *trial, bool only_those_read)
{
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (vb_is_output(trial->test, i) && (!only_those_read || vb_case_reads(trial->test, i)) &&
            !load(trial, i))
            return false;
    return true;
}

static bool create_buffer(struct trial *trial, struct vb_buffer *buffer,
                          const struct vb_tensor *layout, enum vb_filler filler, void **address)
{
    if (!attempt(trial,
                 vb_buffer_create(buffer, layout, filler, trial->backend->memory, &trial->error),
                 VB_VERDICT_FAILED))
        return false;
    *address = vb_buffer_address(buffer);
    return true;
}

static bool create_workspace(struct trial *trial)
{
    struct vb_tensor layout = {
        "the workspace", NULL, VB_ELEMENT_I8, 1, {(int64_t)trial->kernel.workspace_bytes}, {1}};
    if (trial->kernel.workspace_bytes > VB_MAX_TENSOR_BYTES)
        return vb_check_reject(trial->result, VB_VERDICT_NOT_CREATED,
                               "the kernel asks for a workspace of %zu bytes",
                               trial->kernel.workspace_bytes);
    return !trial->kernel.workspace_bytes ||
           (create_buffer(trial, &trial->workspace, &layout, VB_FILLER_OUTPUT,
                          &trial->kernel.workspace) &&
            attempt(trial, vb_buffer_upload(&trial->workspace, &trial->error), VB_VERDICT_FAILED));
}

static bool set_up(struct trial *trial)
{
    const struct vb_backend_type *type = trial->backend->type;
    trial->watcher->tick(trial->watcher->context, true);
    if (type->prepare &&
        !attempt(trial, type->prepare(&trial->kernel, &trial->error), VB_VERDICT_NOT_CREATED))
        return false;
    trial->watcher->tick(trial->watcher->context, false);
    for (int i = 0; i < VB_MAX_OPERANDS; i++) {
        struct vb_tensor *tensor = &trial->kernel.call.tensors[i];
        struct vb_buffer *buffer = &trial->buffers[i];
        bool is_output = vb_is_output(trial->test, i);
        if (!tensor->name)
            continue;
        if (!create_buffer(trial, buffer, tensor, is_output ? VB_FILLER_OUTPUT : VB_FILLER_INPUT,
                           &tensor->data) ||
            (!is_output && !load(trial, i)))
            return false;
        trial->input_hashes[i] = is_output ? 0 : XXH3_64bits(buffer->bytes, buffer->size);
    }
    return create_workspace(trial);
}

static void tear_down(struct trial *trial)
{
    trial->watcher->tick(trial->watcher->context, true);
    if (trial->backend->type->release)
        trial->backend->type->release(&trial->kernel);
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        vb_buffer_free(&trial->buffers[i]);
    vb_buffer_free(&trial->workspace);
}

static bool check_bounds(struct trial *trial, const struct vb_buffer *buffer)
{
    int64_t offset = 0, origin = 0, span = vb_tensor_span(&buffer->host, &origin);
    if (!vb_buffer_find_stray_write(buffer, &offset))
        return true;
    trial->result->tainted = true;
    const char *where = offset < -origin          ? "before the start of"
                        : offset >= span - origin ? "past the end of"
                                                  : "into a gap between the elements of";
    return vb_check_reject(trial->result, VB_VERDICT_WRONG,
                           "the kernel wrote %s %s, at offset %" PRId64, where, buffer->host.name,
                           offset);
}

static bool check_input(struct trial *trial, int place)
{
    const struct vb_buffer *buffer = &trial->buffers[place];
    if (XXH3_64bits(buffer->bytes, buffer->size) == trial->input_hashes[place])
        return true;
    trial->result->tainted = true;
    return check_bounds(trial, buffer) &&
           vb_check_reject(trial->result, VB_VERDICT_WRONG, "the kernel changed its input %s",
                           buffer->host.name);
}

static bool check_values(struct trial *trial, int place)
{
    struct vb_check_result *result = trial->result;
    struct vb_tensor got = trial->buffers[place].host;
    g_autofree void *dense = NULL;
    if (!vb_tensor_is_dense(&got)) {
        got.data = dense = vb_alloc(vb_tensor_stored_bytes(&got), 1, &trial->error);
        if (!attempt(trial, dense, VB_VERDICT_FAILED))
            return false;
        vb_tensor_set_dense_strides(&got);
        vb_tensor_copy(&got, &trial->buffers[place].host);
    }
    struct vb_comparison found = vb_compare_output(
        trial->test, place, &got, vb_case_tolerance(trial->test, &trial->settings->tolerance));
    if (found.count &&
        (found.failures || result->worst_place < 0 || found.worst.error > result->worst.error)) {
        result->worst_place = place;
        result->worst = found.worst;
    }
    return !found.failures || vb_check_reject(result, VB_VERDICT_WRONG,
                                              "%" PRId64 " out of %" PRId64
                                              " values failed. First failed at index %" PRId64
                                              " with value %f but should be %f.",
                                              found.failures, found.count, found.first.index,
                                              found.first.got, found.first.want);
}

/* A stray write is the graver fault, so it is looked for, and reported, even after wrong values. */
static bool verify(struct trial *trial)
{
    bool values_ok = true;
    for (int i = 0; i < VB_MAX_OPERANDS; i++) {
        const struct vb_buffer *buffer = &trial->buffers[i];
        bool is_output = vb_is_output(trial->test, i);
        if (!buffer->bytes)
            continue;
        if (!attempt(trial, vb_buffer_download(buffer, &trial->error), VB_VERDICT_FAILED))
            return false;
        values_ok = values_ok && (!is_output || check_values(trial, i));
        if (!(is_output ? check_bounds(trial, buffer) : check_input(trial, i)))
            return false;
    }
    return (!trial->workspace.bytes ||
            (attempt(trial, vb_buffer_download(&trial->workspace, &trial->error),
                     VB_VERDICT_FAILED) &&
             check_bounds(trial, &trial->workspace))) &&
           values_ok;
}

/* Sharing the job keeps OpenMP's threads awake, so that the call is not charged for waking them.
 * A plug-in may have threads of another kind, which ours would hinder. */
static void empty_caches(const struct trial *trial)
{
    unsigned threads = trial->backend->type == &vb_backend_plugin ? 1 : trial->backend->threads;
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (trial->buffers[i].bytes)
            vb_buffer_evict(&trial->buffers[i], threads);
}

/* Each call is timed alone, so that restoring an output and emptying caches stay outside. */
static bool call_and_verify(struct trial *trial, uint64_t warmup, uint64_t runs, uint64_t *ns)
{
    if (!load_outputs(trial, false))
        return false;
    for (uint64_t call = 0; call < warmup + runs; call++) {
        if (call && !load_outputs(trial, true))
            return false;
        if (trial->settings->cold && runs)
            empty_caches(trial);
        trial->watcher->tick(trial->watcher->context, true);
        uint64_t start = vb_now_ns();
        bool ok = trial->backend->type->run(&trial->kernel, &trial->error);
        uint64_t elapsed = vb_now_ns() - start;
        if (!attempt(trial, ok, VB_VERDICT_FAILED))
            return false;
        if (call >= warmup)
            ns[call - warmup] = MAX(elapsed, 1);
    }
    trial->watcher->tick(trial->watcher->context, false);
    return verify(trial);
}

static void time_calls(struct trial *trial)
{
    struct vb_check_result *result = trial->result;
    uint64_t runs = trial->settings->runs, rounds = MIN(runs, VB_OP_ROUNDS);
    g_autofree uint64_t *ns = vb_alloc(runs, sizeof *ns, &trial->error);
    if (!attempt(trial, ns, VB_VERDICT_FAILED))
        return;
    if (!call_and_verify(trial, trial->settings->warmup, runs, ns)) {
        g_strlcat(result->reason, " (The first call was right; this is a later one.)",
                  sizeof result->reason);
        return;
    }
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t first = runs * round / rounds, count = runs * (round + 1) / rounds - first;
        result->rounds[round] =
            (struct vb_timing){count, vb_latency_distribution(ns + first, count)};
    }
    result->total = (struct vb_timing){runs, vb_latency_distribution(ns, runs)};
}

void vb_check_case(const struct vb_backend *backend, const struct vb_op_case *test,
                   const struct vb_check_settings *settings, const struct vb_check_watcher *watcher,
                   struct vb_check_result *result)
{
    struct trial trial = {.backend = backend,
                          .test = test,
                          .settings = settings,
                          .watcher = watcher,
                          .result = result,
                          .kernel = {.op = test->op, .call = test->call}};
    trial.kernel.call.threads = backend->threads;
    *result = (struct vb_check_result){.worst_place = -1};
    if (set_up(&trial) && call_and_verify(&trial, 1, 0, NULL) && settings->runs)
        time_calls(&trial);
    tear_down(&trial);
}
