/* Every command, in the order of `vecbench --help`. X(name) stands for vb_command_name. */
#ifndef VB_CLI_COMMANDS_H
#define VB_CLI_COMMANDS_H

#include <glib.h>

#include "cli/command.h"

/* clang-format off */
#define VB_COMMANDS(X) \
    /* getting started */ \
    X(demo) X(choose) X(run_experiment) \
    X(doctor) \
    \
    /* data */ \
    X(data_info) X(data_convert) X(data_sample) X(data_generate) X(data_export) \
    X(data_list) X(data_fetch) X(data_embed) \
    \
    /* truth */ \
    X(truth) X(audit) X(recall) \
    \
    /* measuring */ \
    X(bench) X(serve) X(child) \
    \
    /* quality */ \
    X(memory) X(agent) \
    \
    /* results */ \
    X(report_records) X(compare) \
    \
    /* operators */ \
    X(ops_generate) X(ops_test) X(ops_inspect) X(infiniop_test) \
    \
    /* drop-in programs */ \
    X(suite_subset) X(suite_randset) X(suite_index) X(suite_benchmark) X(suite_groundtruth) \
    \
    X(version) X(complete) X(manual)
/* clang-format on */

#define VB_DECLARE_COMMAND(name) extern const struct vb_command vb_command_##name;
VB_COMMANDS(VB_DECLARE_COMMAND)

extern const struct vb_command *const vb_commands[]; /* ends with NULL */

const struct vb_command *vb_command_find(const char *name);

/* Those whose names begin with `prefix`, less the ones with no summary, which vecbench runs for
 * itself. The caller releases the array. */
GPtrArray *vb_commands_under(const char *prefix);

#endif
