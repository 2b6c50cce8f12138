/* `data convert`, `data sample` and the drop-in `subset`: three faces of vb_copy. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/suite.h"
#include "cli/terminal.h"
#include "data/copy.h"

#define AT(field) offsetof(struct vb_copy_spec, field)

static bool copy(char **names, void *values, struct vb_error *error)
{
    struct vb_copy_spec *spec = values;
    struct vb_copy_report report;
    spec->progress = vb_terminal_progress();
    if (!vb_copy(names[0], names[1], spec, &report, error))
        return false;
    vb_progress_clear();
    if (*report.picked_dataset)
        vb_note("%s: copied the dataset '%s' only; write FILE:NAME for another", names[0],
                report.picked_dataset);
    if (report.changed_values)
        vb_note("%s: %" PRIu64 " value%s %s to fit %s", names[1], report.changed_values,
                report.changed_values == 1 ? " was" : "s were",
                vb_dtype_is_integer(report.to) ? "cut toward zero" : "rounded",
                vb_dtype_name(report.to));
    if (report.zero_rows)
        vb_note("%s: zero rows have no direction and stay zero (%" PRIu64 " of them)", names[1],
                report.zero_rows);
    if (report.dropped_distances)
        vb_note("%s: holds the ids only; .bin, .ibin and .hdf5 keep the distances too", names[1]);
    if (report.dropped_truth)
        vb_note("%s: removed the neighbours of the old rows; 'vecbench truth' computes new ones",
                names[1]);
    return true;
}

static const struct vb_option convert_options[] = {
    {.name = "rows",
     .type = VB_OPTION_COUNT,
     .offset = AT(rows),
     .min = 1,
     .help = "take only the first rows"},
    {.name = "normalize",
     .type = VB_OPTION_SWITCH,
     .offset = AT(normalize),
     .help = "scale each row to unit length"},
    {0},
};

const struct vb_command vb_command_data_convert = {
    .name = "data convert",
    .arguments = "SRC DST",
    .summary = "Copy vectors or truth into the format that DST's suffix names.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{convert_options, 0}},
    .values_size = sizeof(struct vb_copy_spec),
    .run = copy,
};

static const struct vb_option sample_options[] = {
    {.name = "rows",
     .type = VB_OPTION_COUNT,
     .flags = VB_OPTION_REQUIRED,
     .offset = AT(rows),
     .min = 1,
     .help = "rows to pick"},
    {.name = "seed",
     .type = VB_OPTION_COUNT,
     .offset = AT(seed),
     .fallback = "1",
     .help = "the same seed picks the same rows"},
    {0},
};

static bool sample(char **names, void *values, struct vb_error *error)
{
    ((struct vb_copy_spec *)values)->sample = true;
    return copy(names, values, error);
}

const struct vb_command vb_command_data_sample = {
    .name = "data sample",
    .arguments = "SRC DST",
    .summary = "Copy a random sample of the rows, spread over the file and in its order.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{sample_options, 0}},
    .values_size = sizeof(struct vb_copy_spec),
    .run = sample,
};

static const char subset_usage[] =
    "usage: subset <src> <dst> <n>\n"
    "Copies n random rows of src to dst, in order, converting their type.\n";

static int subset(int argc, char **argv)
{
    struct vb_error error = {0};
    struct vb_copy_spec spec = {.cut = true};
    bool ok = vb_suite_check_argument_count(argc - 1, 3, 3, &error) &&
              vb_suite_parse_count("n", argv[3], 0, UINT64_MAX, &spec.rows, &error) &&
              vb_suite_seed(&spec.seed, &error) && sample(argv + 1, &spec, &error);
    return vb_suite_exit(ok, &error, subset_usage);
}

const struct vb_command vb_command_suite_subset = {
    .name = "suite subset",
    .summary = "Drop-in: copy a random sample of a vecs file.",
    .main = subset,
    .usage = subset_usage,
};
