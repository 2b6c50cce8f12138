/* The flags that `ops test` and infiniop-test share. */
#ifndef VB_CLI_OPS_FLAGS_H
#define VB_CLI_OPS_FLAGS_H

#include "cli/command.h"
#include "ops/session.h"

struct vb_ops_flags {
    struct vb_backend_options backend;
    const char *atol, *rtol; /* as text, since 0 is a tolerance too */
    uint64_t warmup, runs;   /* each command has its own rows for these, with its own defaults */
    bool cold;
    double timeout;
};

extern const struct vb_option vb_ops_options[];

/* vb_command_run, after turning device flags such as --nvidia:1 into --device=nvidia:1. */
int vb_ops_command_run(const struct vb_command *command, char **argv);

/* Fills in the session's back end and settings. */
bool vb_ops_configure(struct vb_session *session, const struct vb_ops_flags *flags,
                      struct vb_error *error);

#endif
