#include "results/record.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/secret.h"
#include "probe/machine.h"

void vb_json_insist_on_memory(void)
{
    json_set_alloc_funcs(g_malloc, g_free);
}

json_t *vb_record_new(const char *kind)
{
    return json_pack("{si ss}", "format", VB_RECORD_FORMAT, "record", kind);
}

bool vb_record_is(const json_t *record, const char *kind)
{
    return g_strcmp0(json_string_value(json_object_get(record, "record")), kind) == 0;
}

json_t *vb_run_record(const char *name, json_t *own)
{
    g_autofree char *id = g_uuid_string_random();
    json_t *run = vb_record_new("run");
    json_object_update_new(run, json_pack("{ss so so}", "id", id, "name", vb_json_text(name),
                                          "started", vb_json_now()));
    json_object_update_new(run, own);
    json_object_update_new(run, vb_provenance());
    return run;
}

char *vb_record_line(const json_t *record)
{
    /* With these in front, a reader can pass over a line without parsing the rest. */
    static const char *const leading[] = {"format", "record", "run", "id"};
    json_auto_t *ordered = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(leading); i++)
        if (json_object_get(record, leading[i]))
            json_object_set(ordered, leading[i], json_object_get(record, leading[i]));
    json_object_update(ordered, (json_t *)record);
    /* Fifteen digits give 0.95 back as it was typed. */
    return json_dumps(json_is_object(record) ? ordered : record,
                      JSON_COMPACT | JSON_REAL_PRECISION(15));
}

json_t *vb_json_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *vb_json_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *vb_json_setting(const char *text)
{
    g_autofree char *masked = vb_without_secrets(text);
    return vb_json_text(masked);
}

json_t *vb_json_now(void)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *text = g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
    return json_string(text);
}

json_t *vb_json_distribution(struct vb_distribution distribution)
{
    if (isnan(distribution.mean))
        return json_null();
    return json_pack("{sf sf sf sf sf sf sf}", "min", distribution.min, "mean", distribution.mean,
                     "p50", distribution.p50, "p95", distribution.p95, "p99", distribution.p99,
                     "p999", distribution.p999, "max", distribution.max);
}

json_t *vb_json_find(const json_t *object, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(object, path, length);
    return path[length] ? vb_json_find(value, path + length + 1) : value;
}

double vb_json_number(const json_t *object, const char *path)
{
    const json_t *value = vb_json_find(object, path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *vb_json_string(const json_t *object, const char *path)
{
    const char *text = json_string_value(vb_json_find(object, path));
    return text ? text : "";
}

bool vb_json_lists(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (g_strcmp0(json_string_value(json_array_get(array, i)), text) == 0)
            return true;
    return false;
}

json_t *vb_samples_pack(const char *kind, size_t round, const uint64_t *ns, size_t count,
                        struct vb_error *error)
{
    G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
    uLongf size = compressBound(count * sizeof *ns);
    Bytef *packed = vb_alloc(size, 1, error);
    if (!packed)
        return NULL;
    int status = compress2(packed, &size, (const Bytef *)ns, count * sizeof *ns, Z_BEST_SPEED);
    g_autofree char *text = status == Z_OK ? g_base64_encode(packed, size) : NULL;
    free(packed);
    if (!text) {
        (void)VB_FAIL(error, "cannot pack %zu samples: %s", count, zError(status));
        return NULL;
    }
    json_t *record = vb_record_new("samples");
    json_object_update_new(record, json_pack("{ss sI sI ss ss}", "kind", kind, "round",
                                             (json_int_t)round, "count", (json_int_t)count,
                                             "encoding", "u64le+zlib+base64", "ns", text));
    return record;
}
