#include "measure/pass_record.h"

#include "probe/machine.h"
#include "results/record.h"

void vb_pass_record_params(json_t *record, const struct vb_settings *settings)
{
    json_t *params = json_copy(settings->build), *names = json_array();
    json_object_update(params, settings->search);
    for (void *at = json_object_iter(settings->search); at;
         at = json_object_iter_next(settings->search, at))
        json_array_append_new(names, json_string(json_object_iter_key(at)));
    json_object_set_new(record, "params", params);
    json_object_set_new(record, "search_params", names);
}

static json_t *real_if_given(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

static json_t *describe_load(const struct vb_case *spec)
{
    if (spec->rate <= 0 && spec->p99_limit <= 0)
        return json_null();
    return json_pack("{so ss so}", "offered_qps", real_if_given(spec->rate), "arrivals",
                     vb_arrival_names[spec->arrivals], "p99_limit_us",
                     real_if_given(spec->p99_limit * 1e6));
}

static json_t *describe_filter(const struct vb_case *spec)
{
    enum vb_filter_kind kind = VB_FILTER_NONE;
    struct vb_error unused;
    if (!vb_filter_check(spec->filter.text, &kind, &unused) || kind == VB_FILTER_NONE)
        return json_null();
    return json_pack("{ss so}", "kind", vb_filter_kind_names[kind], "spec",
                     vb_json_text(spec->filter.text));
}

json_t *vb_pass_record_new(const struct vb_case *spec, unsigned number, unsigned count)
{
    struct vb_error unused;
    const struct vb_engine *engine = vb_case_engine(spec, &unused);
    g_autofree char *hardware = vb_machine_summary();
    json_t *record = vb_record_new("pass");
    json_object_update_new(
        record,
        json_pack("{ss sn ss so s{} s[] so ss sI sI sI sI so so so si si so so s[] s{} sn sn}",
                  "status", "ok", "reason", "layer", vb_layer_names[spec->layer], "engine",
                  vb_json_text(engine ? engine->name : spec->engine), "params", "search_params",
                  "dtype", vb_json_text(spec->dtype ? vb_dtype_name(spec->dtype - 1) : NULL),
                  "metric", vb_metric_name(spec->metric), "k", (json_int_t)spec->k, "batch",
                  (json_int_t)spec->batch, "threads", (json_int_t)spec->threads, "engine_threads",
                  (json_int_t)spec->engine_threads, "filter", describe_filter(spec),
                  "recall_target", real_if_given(spec->recall), "load", describe_load(spec), "pass",
                  number, "passes", count, "started", vb_json_now(), "hardware",
                  vb_json_text(hardware), "flags", "phases", "build", "summary"));
    if (vb_case_has_lifecycle(spec))
        json_object_set_new(record, "lifecycle",
                            json_pack("{so so sb}", "change", vb_json_text(spec->change),
                                      "write_rate", real_if_given(spec->write_rate), "restart",
                                      spec->restart));
    VB_AUTO_SETTINGS settings = {0};
    if (engine && vb_case_settings(spec, engine, &settings, &unused))
        vb_pass_record_params(record, &settings);
    return record;
}

void vb_pass_record_end(json_t *record, const char *status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object_set_new(record, "status", json_string(status));
    json_object_set_new(record, "reason", vb_json_setting(reason));
}

void vb_pass_record_error(json_t *record, const struct vb_error *error)
{
    vb_pass_record_end(record, error->kind == VB_ERROR_UNSUPPORTED ? "unsupported" : "failed", "%s",
                       error->message);
}

json_t *vb_bytes_if_known(int64_t bytes)
{
    return bytes > 0 ? json_integer(bytes) : json_null();
}
