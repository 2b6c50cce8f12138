/* An outcome as a record, and the command that repeats it. */
#include <inttypes.h>
#include <math.h>

#include "kernels/kernels.h"
#include "ops/session.h"
#include "probe/machine.h"
#include "results/record.h"

char *vb_outcome_worst_place(const struct vb_outcome *outcome)
{
    if (outcome->result.worst_place < 0)
        return NULL;
    const struct vb_tensor *output = &outcome->test->call.tensors[outcome->result.worst_place];
    return g_strconcat(output->name, vb_position_text(output, outcome->result.worst.index).text,
                       NULL);
}

static void append_word(GString *command, const char *flag, const char *word)
{
    bool plain = g_regex_match_simple("^[A-Za-z0-9_./+=:,@-]+$", word,
                                      G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
    g_autofree char *quoted = plain ? g_strdup(word) : g_shell_quote(word);
    g_string_append_printf(command, "%s %s%s", flag, *word == '-' ? "./" : "", quoted);
}

char *vb_outcome_rerun(const struct vb_session *session, const struct vb_outcome *outcome)
{
    const struct vb_backend *backend = &session->backend;
    const struct vb_check_settings *settings = &session->settings;
    const struct vb_tolerance_rule *rule = &settings->tolerance;
    GString *command = g_string_new(NULL);
    if (g_getenv("VECBENCH_ISA"))
        g_string_append_printf(command, "VECBENCH_ISA=%s ", vb_isa_name(vb_isa()));
    append_word(command, "vecbench ops test", outcome->path);
    if (outcome->number >= 0)
        g_string_append_printf(command, " --case %" PRId64, outcome->number);
    if (backend->path && !backend->type->is_ours)
        append_word(command, backend->type == &vb_backend_plugin ? " --plugin" : " --library",
                    backend->path);
    else
        g_string_append_printf(command, " --backend %s", backend->type->name);
    if (backend->device || backend->device_id)
        g_string_append_printf(command, " --%s:%d", vb_device_names[backend->device],
                               backend->device_id);
    g_string_append_printf(command, " --threads %u --warmup %" PRIu64 " --run %" PRIu64 "%s",
                           backend->threads, settings->warmup, settings->runs,
                           settings->cold ? " --cold" : "");
    if (rule->fixed.absolute >= 0 || rule->least.absolute > 0)
        g_string_append_printf(command, " --atol %.15g", outcome->tolerance.absolute);
    if (rule->fixed.relative >= 0 || rule->least.relative > 0)
        g_string_append_printf(command, " --rtol %.15g", outcome->tolerance.relative);
    if (outcome->result.verdict == VB_VERDICT_TIMEOUT)
        g_string_append_printf(command, " --timeout %g", settings->timeout);
    return g_string_free(command, FALSE);
}

json_t *vb_session_run_record(char **command)
{
    json_t *words = json_array();
    for (char **word = command; *word; word++)
        json_array_append_new(words, vb_json_text(*word));
    return vb_run_record("ops test", json_pack("{so}", "command", words));
}

static json_t *rounds_of(const struct vb_outcome *outcome)
{
    json_t *rounds = json_array();
    for (int i = 0; i < VB_OP_ROUNDS && outcome->result.rounds[i].calls; i++) {
        const struct vb_timing *round = &outcome->result.rounds[i];
        double bytes = vb_case_bytes(outcome->test), flops = vb_case_flops(outcome->test);
        json_array_append_new(
            rounds, json_pack("{sI sf sf so so so}", "queries", (json_int_t)round->calls, "seconds",
                              round->us.mean * 1e-6 * (double)round->calls, "qps",
                              1e6 / round->us.mean, "latency_us", vb_json_distribution(round->us),
                              "gb_s", vb_json_real(bytes ? bytes / round->us.p50 / 1e3 : NAN),
                              "gflop_s", vb_json_real(flops ? flops / round->us.p50 / 1e3 : NAN)));
    }
    return rounds;
}

static json_t *operator_of(const struct vb_session *session, const struct vb_outcome *outcome)
{
    g_autofree char *name =
        outcome->number < 0 ? NULL : g_strdup_printf("test.%" PRId64, outcome->number);
    g_autofree char *rerun = vb_outcome_rerun(session, outcome);
    json_t *object =
        json_pack("{so so so so}", "name", vb_json_text(outcome->op), "case", vb_json_text(name),
                  "file", vb_json_text(outcome->path), "rerun", vb_json_text(rerun));
    const struct vb_op_case *test = outcome->test;
    if (!test)
        return object;
    g_autofree char *shape = vb_case_shape_text(test), *place = vb_outcome_worst_place(outcome);
    g_autofree char *hash = g_strdup_printf("%016" PRIx64, vb_case_hash(test));
    json_object_update_new(
        object,
        json_pack("{ss ss sI so so so sf sf}", "shape", shape, "hash", hash, "bytes",
                  (json_int_t)vb_case_bytes(test), "flops", vb_json_real(vb_case_flops(test)),
                  "max_error", vb_json_real(place ? outcome->result.worst.error : NAN), "error_at",
                  vb_json_text(place), "atol", outcome->tolerance.absolute, "rtol",
                  outcome->tolerance.relative));
    return object;
}

static const char *dtype_of(const struct vb_op_case *test)
{
    return test ? vb_elements[vb_case_type(test)].long_name : NULL;
}

json_t *vb_outcome_record(const struct vb_session *session, const json_t *run,
                          const struct vb_outcome *outcome)
{
    const struct vb_backend *backend = &session->backend;
    const struct vb_check_result *result = &outcome->result;
    g_autofree char *hardware = vb_machine_summary();
    json_t *record = vb_record_new("case");
    json_t *info = json_pack(
        "{so ss so}", "instructions", vb_json_text(backend->path ? NULL : vb_isa_name(vb_isa())),
        "device", vb_device_names[backend->device], "backend", vb_json_text(backend->description));
    json_t *params = json_object();
    if (backend->device)
        json_object_set_new(
            params, "device",
            json_sprintf("%s:%d", vb_device_names[backend->device], backend->device_id));
    if (session->settings.cold)
        json_object_set_new(params, "cold", json_true());
    json_object_update_new(
        record,
        json_pack("{sO so so ss ss so so so si so ss so s[] so}", "run", json_object_get(run, "id"),
                  "started", vb_json_now(), "hardware", vb_json_text(hardware), "layer", "operator",
                  "engine", backend->type->name, "params", params, "engine_info", info, "dtype",
                  vb_json_text(dtype_of(outcome->test)), "threads", (int)backend->threads,
                  "operator", operator_of(session, outcome), "status",
                  vb_verdicts[result->verdict].status, "reason",
                  vb_json_text(result->verdict ? result->reason : NULL), "flags", "rounds",
                  rounds_of(outcome)));
    if (outcome->weakness)
        vb_case_flag(record, "weak_test");
    vb_case_summarize(record);
    return record;
}
