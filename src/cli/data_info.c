#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "base/matrix.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "data/inspect.h"
#include "exact/hardness.h"
#include "formats/neighbors.h"
#include "formats/rows.h"
#include "results/record.h"

struct values {
    const char *query, *metric;
    uint64_t k, sample;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("query", TEXT, query), .placeholder = "FILE",
     .help = "the queries (default: a folder's or HDF5 file's own, or else rows of the file)"},
    {VB_FLAG("metric", TEXT, metric), .placeholder = "M",
     .help = "for the hardness (default: what an HDF5 file says, or else l2)"},
    {VB_FLAG("k", COUNT, k), .min = 1, .max = 1e6, .fallback = "10",
     .help = "the rank at which contrast and ties are taken"},
    {VB_FLAG("sample", COUNT, sample), .fallback = "200",
     .help = "queries that judge the hardness; 0 leaves it out"},
    {VB_FLAG("json", SWITCH, json), .help = "print one JSON object"},
    {0},
};

static void print_table(json_t *facts)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (facts, key, value) {
        g_autofree char *label = g_strdelimit(g_strdup(key), "_", ' ');
        if (json_is_integer(value))
            printf("%-17s%" JSON_INTEGER_FORMAT "\n", label, json_integer_value(value));
        else if (json_is_string(value) || json_is_true(value))
            printf("%-17s%s\n", label, json_is_true(value) ? "yes" : json_string_value(value));
    }
}

static void print_hardness(const json_t *hardness)
{
    static const char *const keys[] = {"intrinsic_dimension", "relative_contrast", "ties_at_k"};
    printf("\nHardness under %s at k=%.0f, from %.0f %s\n",
           json_string_value(json_object_get(hardness, "metric")), vb_json_number(hardness, "k"),
           vb_json_number(hardness, "sample"),
           json_is_true(json_object_get(hardness, "own_rows")) ? "of its rows" : "queries");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *label = g_strdelimit(g_strdup(keys[i]), "_", ' ');
        double value = vb_json_number(hardness, keys[i]);
        if (isnan(value))
            printf("%-21sundefined\n", label);
        else
            printf("%-21s%.3g\n", label, value);
    }
}

static bool load_queries(const char *name, const char *given, struct vb_matrix *queries,
                         struct vb_error *error)
{
    if (given)
        return vb_matrix_load(queries, given, VB_ROLE_QUERIES, 0, error);
    struct vb_error none;
    VB_AUTO_READER base = {0};
    if (vb_file_is_set(name) && vb_reader_open(&base, name, VB_CONTENT_BASE, 0, &none) &&
        !(vb_matrix_load(queries, name, VB_ROLE_QUERIES, 0, &none) && queries->dim == base.dim))
        vb_matrix_free(queries);
    return true;
}

/* Wide integers are ids, unless an option says that they are vectors. */
static bool can_search(const char *name, const struct vb_inspection *found,
                       const struct values *values)
{
    bool are_ids = vb_dtype_is_integer(found->dtype) && vb_dtype_size(found->dtype) >= 4;
    return values->sample && found->rows > 1 && !found->non_finite_rows &&
           !vb_file_is_stream(name) && (!are_ids || values->metric || values->query);
}

/* A file that cannot be searched still gets its other facts, unless the search was asked for. */
static bool add_hardness(json_t *facts, struct vb_hardness_spec spec, const struct values *values,
                         struct vb_error *error)
{
    struct vb_hardness hardness;
    if (!vb_measure_hardness(&spec, &hardness, error)) {
        if (values->metric || values->query)
            return false;
        vb_note("no hardness: %s", error->message);
        return true;
    }
    /* clang-format off */
    json_object_set_new(facts, "hardness", json_pack("{ss sI sI sb so so so}",
        "metric", vb_metric_name(spec.metric),
        "k", (json_int_t)spec.k,
        "sample", (json_int_t)hardness.queries,
        "own_rows", !spec.queries,
        "intrinsic_dimension", vb_json_real(hardness.intrinsic_dimension),
        "relative_contrast", vb_json_real(hardness.relative_contrast),
        "ties_at_k", vb_json_real(hardness.tied_share)));
    /* clang-format on */
    return true;
}

static json_t *describe(const char *name, const struct vb_inspection *found,
                        const struct vb_matrix *queries)
{
    enum vb_metric metric;
    g_autofree char *hash = g_strdup_printf("%016" PRIx64, found->hash);
    /* clang-format off */
    return json_pack("{so ss so so sI sI ss ss sI sI sI sb ss? so so sn}",
        "file", vb_json_text(name),
        "format", found->format,
        "dataset", vb_json_text(*found->dataset ? found->dataset : NULL),
        "all_datasets", vb_json_text(*found->datasets ? found->datasets : NULL),
        "rows", (json_int_t)found->rows,
        "dim", (json_int_t)found->dim,
        "dtype", vb_dtype_name(found->dtype),
        "hash", hash,
        "zero_rows", (json_int_t)found->zero_rows,
        "duplicate_rows", (json_int_t)found->duplicate_rows,
        "non_finite_rows", (json_int_t)found->non_finite_rows,
        "has_distances", found->has_distances,
        "metric", vb_file_metric(name, &metric) ? vb_metric_name(metric) : NULL,
        "queries", queries ? json_integer((json_int_t)queries->rows) : json_null(),
        "queries_in_base", queries ? json_integer((json_int_t)found->queries_in_base) : json_null(),
        "hardness");
    /* clang-format on */
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    const struct values *values = parsed;
    const char *name = arguments[0];
    struct vb_hardness_spec spec = {.base = name, .k = values->k, .sample = values->sample};
    struct vb_inspection found;
    VB_AUTO_MATRIX queries = {0};
    if ((values->metric && !vb_metric_parse(values->metric, &spec.metric, error)) ||
        !load_queries(name, values->query, &queries, error))
        return false;
    spec.queries = queries.rows ? &queries : NULL;
    if (!vb_inspect(name, spec.queries, vb_terminal_progress(), &found, error))
        return false;
    spec.rows = found.rows;
    if (!values->metric && !vb_file_metric(name, &spec.metric))
        spec.metric = VB_L2;
    json_auto_t *facts = describe(name, &found, spec.queries);
    if (can_search(name, &found, values) && !add_hardness(facts, spec, values, error))
        return false;
    vb_progress_clear();
    if (values->json)
        vb_print_json(json_incref(facts));
    else
        print_table(facts);
    if (!values->json && json_is_object(json_object_get(facts, "hardness")))
        print_hardness(json_object_get(facts, "hardness"));
    if (found.queries_in_base)
        vb_note("warning: %" PRIu64 " of %" PRIu64 " queries occur in the base; each finds itself, "
                "which flatters recall",
                found.queries_in_base, queries.rows);
    return true;
}

const struct vb_command vb_command_data_info = {
    .name = "data info",
    .arguments = "FILE",
    .summary = "Show a file's shape, type and hash, its odd rows, and how hard it is to search.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
