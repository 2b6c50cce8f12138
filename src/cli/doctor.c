#include <glib.h>

#include "base/lazy.h"
#include "base/ranks.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "engines/readiness.h"
#include "engines/registry.h"
#include "formats/parquet.h"
#include "kernels/kernels.h"
#include "measure/cache.h"
#include "probe/bandwidth.h"
#include "probe/machine.h"
#include "results/record.h"

static const struct vb_option options[] = {
    {.name = "json", .type = VB_OPTION_SWITCH, .help = "print one JSON object"},
    {0},
};

static json_t *ability(const char *name, bool available, const char *summary, const char *reason)
{
    return json_pack("{ss sb so so}", "name", name, "available", available, "summary",
                     vb_json_text(summary), "reason", vb_json_text(available ? NULL : reason));
}

static json_t *describe_kernels(void)
{
    json_t *kernels = json_array();
    const char *reason =
        g_getenv("VECBENCH_ISA") ? "above VECBENCH_ISA, or not on this CPU" : "not on this CPU";
    for (enum vb_isa isa = VB_ISA_SCALAR; isa < VB_ISA_COUNT; isa++) {
        const char *state = isa == vb_isa() ? "in use" : isa < vb_isa() ? "usable" : NULL;
        json_array_append_new(kernels, ability(vb_isa_name(isa), state, state, reason));
    }
    return kernels;
}

static json_t *describe_features(void)
{
    static const struct library {
        const char *name, *adds, *package;
        const char *lazy_file; /* empty if it is linked */
        bool built;
    } libraries[] = {
#include <optional_libraries.h> /* from cmake/dependencies.cmake */
    };
    json_t *features = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        const struct library *library = &libraries[i];
        struct vb_error error;
        bool works = library->built
                         ? !*library->lazy_file || vb_lazy_load(library->lazy_file, &error)
                         : VB_UNSUPPORTED(&error, "install %s and build again", library->package);
        json_array_append_new(features,
                              ability(library->name, works, library->adds, error.message));
    }
    struct vb_error no_mpi = {.message = VB_MPI_ADVICE};
    g_autofree char *mpi = vb_mpi_plugin();
    bool has_mpi = mpi && vb_lazy_load(mpi, &no_mpi);
    json_array_append_new(
        features, ability("mpi", has_mpi, "truth and run on several machines", no_mpi.message));
    struct vb_error no_parquet = {0};
    bool has_parquet = vb_parquet_library(&no_parquet);
    json_array_append_new(features,
                          ability("parquet", has_parquet, "Parquet files", no_parquet.message));
    return features;
}

static json_t *describe_engines(void)
{
    json_t *engines = vb_engines_describe();
    for (size_t i = 0; i < json_array_size(engines); i++) {
        json_t *engine = json_array_get(engines, i);
        struct vb_error error;
        if (json_is_true(json_object_get(engine, "available")) &&
            !vb_engine_is_ready(json_string_value(json_object_get(engine, "name")),
                                json_string_value(json_object_get(engine, "plugin")), &error))
            json_object_update_new(engine, json_pack("{sb so}", "available", false, "reason",
                                                     vb_json_text(error.message)));
    }
    return engines;
}

static json_t *describe_counters(void)
{
    struct vb_error error = {0};
    struct vb_bandwidth *bandwidth = vb_bandwidth_open(VB_PMU_FOLDER, &error);
    json_t *counters =
        json_pack("[oo]", ability("cpu", true, "the process's CPU time", NULL),
                  ability("bandwidth", bandwidth, bandwidth ? vb_bandwidth_source(bandwidth) : NULL,
                          error.message));
    vb_bandwidth_close(bandwidth);
    return counters;
}

static void print_facts(const char *title, json_t *facts)
{
    printf("%s\n", title);
    for (void *at = json_object_iter(facts); at; at = json_object_iter_next(facts, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        g_autofree char *text = NULL;
        if (json_is_integer(value) && g_str_has_suffix(name, "_bytes"))
            text = g_format_size_full(json_integer_value(value), G_FORMAT_SIZE_IEC_UNITS);
        else if (json_is_integer(value))
            text = g_strdup_printf("%lld", json_integer_value(value));
        else if (json_is_boolean(value))
            text = g_strdup(json_is_true(value) ? "yes" : "no");
        if (!json_is_null(value))
            printf("  %-21s%s\n", name, text ? text : json_string_value(value));
    }
}

static void print_abilities(const char *title, const json_t *list)
{
    printf("%s\n", title);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *reason = json_string_value(json_object_get(item, "reason"));
        const char *summary = json_string_value(json_object_get(item, "summary"));
        printf("  %-20s %s%s", json_string_value(json_object_get(item, "name")),
               reason ? "missing: " : "", summary ? summary : "");
        if (reason && summary)
            printf("\n%23s", "");
        puts(reason ? reason : "");
    }
}

static bool run(char **arguments, void *values, struct vb_error *error)
{
    (void)arguments;
    if (!vb_isa_check(error))
        return false;
    g_autofree char *cache = vb_cache_folder(NULL), *plugins = vb_plugin_folder();
    g_autofree char *experiments = vb_experiments_folder();
    json_auto_t *facts = vb_provenance();
    json_object_set_new(json_object_get(facts, "machine"), "available_bytes",
                        json_integer((json_int_t)vb_memory_available()));
    json_object_update_new(
        facts, json_pack("{s{so so so} so so so so}", "folders", "cache", vb_json_text(cache),
                         "plugins", vb_json_text(plugins), "experiments", vb_json_text(experiments),
                         "kernels", describe_kernels(), "features", describe_features(), "engines",
                         describe_engines(), "counters", describe_counters()));
    if (*(const bool *)values) {
        vb_print_json(json_incref(facts));
        return true;
    }
    for (void *at = json_object_iter(facts); at; at = json_object_iter_next(facts, at))
        if (json_is_array(json_object_iter_value(at)))
            print_abilities(json_object_iter_key(at), json_object_iter_value(at));
        else
            print_facts(json_object_iter_key(at), json_object_iter_value(at));
    return true;
}

const struct vb_command vb_command_doctor = {
    .name = "doctor",
    .summary = "Show the machine, kernels, engines and counters, and how to get what is missing.",
    .groups = {{options, 0}},
    .values_size = sizeof(bool),
    .run = run,
};
