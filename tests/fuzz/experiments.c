/* A --with change or an empty line, and then an experiment file. */
#include "engines/registry.h"
#include "experiment/plan.h"
#include "fuzz.h"

/* The linker puts these in place of the steps that would open what the input names.
 * NOLINTBEGIN(bugprone-reserved-identifier) */
const struct vb_engine *__wrap_vb_engine_find(const char *name, struct vb_error *error)
{
    if (g_str_equal(name, "flat") || g_str_equal(name, "graph"))
        return *name == 'f' ? &vb_engine_flat : &vb_engine_graph;
    (void)VB_UNSUPPORTED(error, "not installed");
    return NULL;
}

struct vb_data_source *__wrap_vb_data_source_new(const struct vb_source_spec *spec,
                                                 struct vb_error *error)
{
    if (!spec->base && !spec->public_set && spec->generate < 0) {
        (void)VB_BAD_USAGE(error, "no data");
        return NULL;
    }
    struct vb_data_source source = {.spec = *spec, .rows = 1000000, .query_rows = 100, .dim = 8};
    source.spec.base = spec->base ? spec->base : "generated";
    return g_memdup2(&source, sizeof source);
}

bool __wrap_vb_file_metric(const char *name, enum vb_metric *metric)
{
    *metric = VB_COSINE;
    return g_str_has_suffix(name, ".hdf5");
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* No fewer than its cases. Planning the largest matrix allowed would stall the search. */
static double combinations(const struct vb_yaml *node)
{
    double most = 1, product = 1;
    for (size_t i = 0; i < node->count; i++) {
        double own = combinations(node->items[i]);
        most = MAX(most, own), product *= own;
    }
    return node->kind == VB_YAML_LIST ? most * (double)MAX(node->count, 1) : product;
}

static void check_round_trip(const uint8_t *bytes, size_t size)
{
    struct vb_error error;
    g_autoptr(vb_yaml) first = vb_yaml_parse("input", (const char *)bytes, size, &error);
    if (!first)
        return;
    g_autofree char *text = vb_yaml_format(first);
    g_autoptr(vb_yaml) second = vb_yaml_parse("output", text, strlen(text), &error);
    REQUIRE(second || strlen(text) > VB_YAML_MAX_BYTES);
    g_autofree char *again = second ? vb_yaml_format(second) : g_strdup(text);
    REQUIRE(g_str_equal(text, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *change = take_line(&bytes, &size);
    g_autofree char *path = scratch_file("input.yaml", bytes, size);
    check_round_trip(bytes, size);
    struct vb_error error;
    struct vb_changes changes = {.with = {.count = *change != 0, .items = {change}}};
    VB_AUTO_EXPERIMENT experiment = {0};
    VB_AUTO_PLAN plan = {0};
    if (vb_experiment_load(&experiment, path, &error) &&
        vb_experiment_change(&experiment, &changes, &error) &&
        combinations(experiment.root) <= 32 && vb_plan_make(&plan, &experiment, &error))
        REQUIRE(plan.cases->len > 0);
    return 0;
}
