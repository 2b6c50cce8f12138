#include "cli/commands.h"
#include "cli/suite.h"
#include "cli/terminal.h"
#include "data/uniform.h"
#include "formats/format.h"

static const char usage[] =
    "usage: randset <dst> <dim> <n> <min> <max>\n"
    "Writes n vectors of uniform values: integers in [min, max], floats in [min, max).\n";

static int randset(int argc, char **argv)
{
    struct vb_error error = {0};
    struct vb_uniform_spec spec = {.progress = vb_terminal_progress()};
    bool ok = vb_suite_check_argument_count(argc - 1, 5, 5, &error) &&
              vb_suite_parse_count("dim", argv[2], 1, VB_MAX_DIM, &spec.dim, &error) &&
              vb_suite_parse_count("n", argv[3], 0, INT64_MAX, &spec.rows, &error) &&
              vb_suite_parse_real("min", argv[4], &spec.min, &error) &&
              vb_suite_parse_real("max", argv[5], &spec.max, &error) &&
              vb_suite_seed(&spec.seed, &error) && vb_uniform_file(&spec, argv[1], &error);
    return vb_suite_exit(ok, &error, usage);
}

const struct vb_command vb_command_suite_randset = {
    .name = "suite randset",
    .summary = "Drop-in: write uniform random vectors.",
    .main = randset,
    .usage = usage,
};
