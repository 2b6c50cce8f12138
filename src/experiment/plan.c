#include "experiment/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/matrix.h"
#include "base/secret.h"
#include "data/generate.h"
#include "measure/cache.h"
#include "results/record.h"

void vb_plan_init(struct vb_plan *plan)
{
    *plan =
        (struct vb_plan){.cases = g_array_new(FALSE, FALSE, sizeof(struct vb_planned_case)),
                         .sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)vb_data_source_free),
                         .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .text = g_string_chunk_new(4096)};
}

void vb_plan_free(struct vb_plan *plan)
{
    if (!plan->cases)
        return;
    g_array_unref(plan->cases);
    g_hash_table_unref(plan->sources);
    g_hash_table_unref(plan->numbers);
    g_string_chunk_free(plan->text);
    *plan = (struct vb_plan){0};
}

/* The plan's text is interned, so equal names have equal addresses. */
static char *source_key(const struct vb_source_spec *spec)
{
    return g_strdup_printf(
        "%p %p %p %p %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
        (void *)spec->base, (void *)spec->query, (void *)spec->cache, (void *)spec->public_set,
        spec->generate, spec->hold_out, spec->dim, spec->query_rows, spec->seed, spec->rows);
}

static const char *default_name(struct vb_plan *plan, const struct vb_source_spec *spec)
{
    if (spec->public_set)
        return spec->public_set;
    if (!spec->base)
        return vb_data_kind_names[spec->generate];
    g_autofree char *file = g_path_get_basename(spec->base);
    return g_string_chunk_insert_const(plan->text, file);
}

static bool check_data(const struct vb_planned_case *planned, struct vb_error *error)
{
    const struct vb_data_source *source = planned->source;
    if (planned->rows > source->rows)
        return VB_BAD_USAGE(error, "rows is %" PRIu64 ", but %s has only %" PRIu64 "%s",
                            planned->rows, source->spec.base, source->rows,
                            source->spec.hold_out ? " beside the queries" : "");
    if (planned->spec.k > planned->rows)
        return VB_BAD_USAGE(error, "k is %" PRIu64 ", but there are only %" PRIu64 " rows",
                            planned->spec.k, planned->rows);
    if (source->spec.hold_out && (planned->spec.truth || planned->filter >= VB_FILTER_PREDICATE))
        return VB_BAD_USAGE(error, "hold-out renumbers the rows, so a truth, attribute or tag "
                                   "file would not match them");
    return true;
}

bool vb_plan_find_data(struct vb_plan *plan, struct vb_planned_case *planned,
                       struct vb_error *error)
{
    struct vb_case *spec = &planned->spec;
    struct vb_source_spec *wanted = &planned->extras.source;
    wanted->rows = spec->rows, wanted->cache = spec->cache;
    g_autofree char *key = source_key(wanted);
    planned->source = g_hash_table_lookup(plan->sources, key);
    if (!planned->source) {
        if (!(planned->source = vb_data_source_new(wanted, error)))
            return false;
        g_hash_table_insert(plan->sources, g_steal_pointer(&key), planned->source);
    }
    planned->rows = spec->rows ? spec->rows : planned->source->rows;
    if (!planned->extras.name)
        planned->extras.name = default_name(plan, wanted);
    if (!vb_filter_check(spec->filter.text, &planned->filter, error))
        return false;
    if (planned->filter == VB_FILTER_NONE)
        spec->filter = (struct vb_filter_spec){0};
    /* No truth file can be for these rows, so the same dataset entry serves the whole matrix. */
    if (spec->rows || planned->filter == VB_FILTER_UNIFORM || planned->filter == VB_FILTER_SKEWED)
        spec->truth = NULL;
    return check_data(planned, error);
}

static uint64_t saturate(double bytes)
{
    return bytes < 0x1p63 ? (uint64_t)bytes : UINT64_MAX / 2;
}

static double index_bytes(const struct vb_planned_case *planned, enum vb_dtype dtype)
{
    const double guessed_links = 256; /* bytes a row, beside a float32 copy */
    const struct vb_engine *engine = planned->engine;
    VB_AUTO_SETTINGS settings = {0};
    struct vb_error ignored;
    if (!engine || !engine->estimate || planned->rows > UINT32_MAX ||
        !vb_case_settings(&planned->spec, engine, &settings, &ignored))
        return (double)planned->rows * (4.0 * (double)planned->source->dim + guessed_links);
    struct vb_engine_params params = vb_settings_params(&settings);
    struct vb_engine_setup setup = {
        .metric = planned->spec.metric, .dim = planned->source->dim, .dtype = dtype};
    return (double)engine->estimate(&setup, &params, planned->rows);
}

/* The rows as stored and, if they differ, as the engine gets them; the index; truth and answers. */
static struct vb_needs estimate_needs(const struct vb_planned_case *planned)
{
    const double process = 32 << 20, bytes_per_neighbor = 24;
    const struct vb_case *spec = &planned->spec;
    const struct vb_data_source *source = planned->source;
    enum vb_dtype given = spec->dtype       ? (enum vb_dtype)(spec->dtype - 1)
                          : spec->normalize ? VB_FLOAT32
                                            : source->dtype;
    given = planned->engine ? vb_engine_dtype(planned->engine, given) : given;
    size_t element = vb_dtype_size(source->dtype) + (given != source->dtype) * vb_dtype_size(given);
    double values = ((double)planned->rows + (double)source->query_rows) * (double)source->dim;
    double index = index_bytes(planned, given);
    double neighbors = (double)source->query_rows * (double)spec->k * bytes_per_neighbor;
    bool is_kept = spec->keep_index && planned->engine && planned->engine->save;
    return (struct vb_needs){saturate(process + values * (double)element + index + neighbors),
                             is_kept ? saturate(index) : 0};
}

static unsigned number_of(struct vb_plan *plan, char *key)
{
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(plan->numbers, key));
    number = number ? number : g_hash_table_size(plan->numbers) + 1;
    g_hash_table_insert(plan->numbers, key, GUINT_TO_POINTER(number));
    return number;
}

json_t *vb_planned_case_json(const struct vb_planned_case *planned)
{
    json_t *json = vb_case_to_json(&planned->spec);
    json_object_update_new(json, json_pack("{so so sI}", "name", vb_json_text(planned->extras.name),
                                           "label", vb_json_text(planned->extras.label), "passes",
                                           (json_int_t)planned->extras.passes));
    return json;
}

bool vb_plan_add(struct vb_plan *plan, struct vb_planned_case *planned, struct vb_error *error)
{
    planned->extras.passes = MIN(planned->extras.passes, planned->spec.rounds);
    if (!vb_case_check(&planned->spec, error)) {
        if (error->kind != VB_ERROR_UNSUPPORTED)
            return false;
        planned->unsupported = g_string_chunk_insert_const(plan->text, error->message);
    }
    if (planned->spec.metric == VB_HAMMING && vb_dtype_size(planned->source->dtype) != 1)
        planned->unsupported = "hamming needs bits packed in bytes";
    json_auto_t *json = vb_planned_case_json(planned);
    g_autofree char *whole = vb_hash_json(json), *group = vb_case_group(&planned->spec);
    const void *source = planned->source;
    planned->block = number_of(plan, g_strdup_printf("block %p", source));
    planned->group = number_of(plan, g_strdup_printf("group %p %s", source, group));
    if (!g_hash_table_add(plan->numbers, g_strdup_printf("case %p %s", source, whole)))
        return true; /* as when a variable is used by only one of a key's values */
    planned->needs = estimate_needs(planned);
    g_array_append_val(plan->cases, *planned);
    return true;
}

static int compare_cases(const void *a, const void *b)
{
    const struct vb_planned_case *x = a, *y = b;
    if (x->block != y->block)
        return x->block < y->block ? -1 : 1;
    return (x->group > y->group) - (x->group < y->group);
}

void vb_plan_sort(struct vb_plan *plan)
{
    g_array_sort(plan->cases, compare_cases); /* which is stable */
}

static uint64_t free_disk(const char *cache)
{
    g_autofree char *folder = vb_cache_folder(cache);
    g_mkdir_with_parents(folder, 0777);
    int fd = open(folder, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return UINT64_MAX;
    uint64_t room = vb_disk_room(fd);
    close(fd);
    return room;
}

static bool refuse_size(const char *what, uint64_t needed, uint64_t available,
                        struct vb_error *error)
{
    g_autofree char *need = g_format_size_full(needed, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *have = g_format_size_full(available, G_FORMAT_SIZE_IEC_UNITS);
    return VB_UNSUPPORTED(error, "needs about %s of %s, and %s is available", need, what, have);
}

bool vb_case_fits(const struct vb_planned_case *planned, uint64_t memory, bool index_is_cached,
                  struct vb_error *error)
{
    if (planned->unsupported)
        return VB_UNSUPPORTED(error, "%s", planned->unsupported);
    if (planned->needs.memory > memory)
        return refuse_size("memory", planned->needs.memory, memory, error);
    uint64_t disk =
        vb_data_source_disk(planned->source) + (index_is_cached ? 0 : planned->needs.index_disk);
    uint64_t room = disk ? free_disk(planned->spec.cache) : 0;
    return disk <= room || refuse_size("disk for the cache", disk, room, error);
}

char *vb_case_describe_engine(const struct vb_planned_case *planned)
{
    const struct vb_case *spec = &planned->spec;
    g_autoptr(GString) text = g_string_new(spec->engine);
    for (size_t i = 0; i < spec->set.count; i++)
        g_string_append_printf(text, " %s", spec->set.items[i]);
    for (size_t i = 0; i < spec->search.count; i++)
        g_string_append_printf(text, " %s", spec->search.items[i]);
    if (spec->recall > 0)
        g_string_append_printf(text, " recall>=%g", spec->recall);
    return vb_without_secrets(text->str);
}

char *vb_case_describe_data(const struct vb_planned_case *planned)
{
    return g_strdup_printf("%s %" PRIu64 " x %zu", planned->extras.name, planned->rows,
                           planned->source->dim);
}

char *vb_case_describe_load(const struct vb_planned_case *planned)
{
    const struct vb_case *spec = &planned->spec;
    GString *text = g_string_new(vb_metric_name(spec->metric));
    g_string_append_printf(text, " k=%" PRIu64, spec->k);
    if (spec->dtype)
        g_string_append_printf(text, " %s", vb_dtype_name(spec->dtype - 1));
    if (spec->batch > 1)
        g_string_append_printf(text, " batch=%" PRIu64, spec->batch);
    if (spec->layer != VB_LAYER_INDEX)
        g_string_append_printf(text, " %s", vb_layer_names[spec->layer]);
    if (spec->change)
        g_string_append_printf(text, " change=%s", spec->change);
    if (spec->write_rate > 0)
        g_string_append_printf(text, " write-rate=%g", spec->write_rate);
    if (spec->threads > 1)
        g_string_append_printf(text, " threads=%" PRIu64, spec->threads);
    if (spec->rate > 0)
        g_string_append_printf(text, " rate=%g", spec->rate);
    if (spec->p99_limit > 0)
        g_string_append_printf(text, " p99<=%gs", spec->p99_limit);
    if (spec->filter.text)
        g_string_append_printf(text, " %s", spec->filter.text);
    return g_string_free(text, FALSE);
}
