#include "base/error.h"
#include "base/output.h"
#include "base/threads.h"
#include "cli/commands.h"
#include "ops/recipe.h"

struct values {
    const char *folder, *cases;
    struct vb_text_list settings[VB_RECIPE_KEYS];
    uint64_t seed, threads;
};

static const struct vb_option options[] = {
    {"output", VB_OPTION_TEXT, VB_OPTION_REQUIRED, offsetof(struct values, folder), .letter = 'o',
     .placeholder = "DIR", .help = "the folder for OP.gguf"},
    {VB_FLAG("seed", COUNT, seed), .fallback = "1", .help = "the same seed gives the same values"},
    {VB_FLAG("cases", TEXT, cases), .placeholder = "FILE",
     .help = "a YAML list of your own cases, instead of the standard ones"},
    {VB_FLAG("shape", LIST, settings[VB_RECIPE_SHAPE]), .placeholder = "[NAME=]16x5632",
     .help = "your own case instead: a tensor's shape, or the next input's"},
    {VB_FLAG("strides", LIST, settings[VB_RECIPE_STRIDES]), .placeholder = "[NAME=]LAYOUT",
     .help = "numbers, or padded, permuted, flipped, transposed, reversed, spaced, broadcast, "
             "broadcast-last or scalar"},
    {VB_FLAG("type", LIST, settings[VB_RECIPE_TYPE]), .placeholder = "[NAME=]F16,F32",
     .help = "the cases' types, or one tensor's (default: all that the operator takes)"},
    {VB_FLAG("range", LIST, settings[VB_RECIPE_RANGE]), .placeholder = "[NAME=]LOW,HIGH",
     .help = "an input's values"},
    {VB_FLAG("set", LIST, settings[VB_RECIPE_SET]), .placeholder = "NAME=VALUE",
     .help = "an attribute, such as alpha=2"},
    {VB_FLAG("threads", COUNT, threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads (default: every CPU)"},
    {0},
};

static bool plan_operator(const struct vb_operator *op, bool among_all, const struct values *values,
                          GArray *recipes, struct vb_error *error)
{
    struct vb_recipe recipe;
    vb_recipe_init(&recipe, op);
    bool is_custom = false;
    for (int key = 0; key < VB_RECIPE_KEYS; key++)
        for (size_t i = 0; i < values->settings[key].count; i++) {
            const char *text = values->settings[key].items[i];
            is_custom = is_custom || key != VB_RECIPE_TYPE || strchr(text, '=');
            if (!vb_recipe_set(&recipe, key, text, error)) {
                vb_error_prefix(error, "--%s", vb_recipe_keys[key]);
                return false;
            }
        }
    if (is_custom)
        return vb_recipe_expand(&recipe, recipes, error);
    if (among_all && recipe.types && !(recipe.types &= op->types))
        return true;
    return vb_recipes_standard(op, recipe.types, recipes, error);
}

static bool plan(const struct vb_operator *only, const struct values *values, GArray *recipes,
                 struct vb_error *error)
{
    for (int key = 0; values->cases && key < VB_RECIPE_KEYS; key++)
        if (values->settings[key].count)
            return VB_FAIL(error, "--%s cannot be combined with --cases", vb_recipe_keys[key]);
    if (values->cases)
        return vb_recipes_load(values->cases, recipes, error);
    for (const struct vb_operator *op = vb_operators; op < vb_operators + VB_OPS; op++)
        if ((!only || op == only) && !plan_operator(op, !only, values, recipes, error))
            return false;
    return true;
}

static size_t count_cases(const GArray *recipes, const struct vb_operator *op)
{
    size_t count = 0;
    for (size_t i = 0; i < recipes->len; i++)
        count += g_array_index(recipes, struct vb_recipe, i).test.op == op;
    return count;
}

static bool run(char **arguments, void *pointer, struct vb_error *error)
{
    const struct values *values = pointer;
    bool all = g_ascii_strcasecmp(arguments[0], "all") == 0;
    const struct vb_operator *only = all ? NULL : vb_operator_require(arguments[0], error);
    g_autoptr(GArray) recipes = g_array_new(FALSE, FALSE, sizeof(struct vb_recipe));
    if ((!all && !only) || !plan(only, values, recipes, error)) {
        error->kind = VB_ERROR_USAGE;
        return false;
    }
    if (only && !count_cases(recipes, only))
        return VB_BAD_USAGE(error, "%s: has no case for %s", values->cases, only->name);
    if (!vb_output_folder(values->folder, error))
        return false;
    for (const struct vb_operator *op = vb_operators; op < vb_operators + VB_OPS; op++) {
        size_t count = all || op == only ? count_cases(recipes, op) : 0;
        g_autofree char *name = g_strconcat(op->name, ".gguf", NULL);
        g_autofree char *path = g_build_filename(values->folder, name, NULL);
        if (!count)
            continue;
        if (!vb_cases_generate(path, op, recipes, values->seed, vb_thread_count(values->threads),
                               error))
            return false;
        printf("%s: %zu case%s\n", path, count, count == 1 ? "" : "s");
    }
    return true;
}

const struct vb_command vb_command_ops_generate = {
    .name = "ops generate",
    .arguments = "OP|all",
    .summary = "Write operator test cases, with float64 answers, as GGUF files.",
    .min_arguments = 1,
    .max_arguments = 1,
    .groups = {{options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
