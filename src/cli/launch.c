#include "cli/launch.h"

#include <signal.h>
#include <unistd.h>

#include "base/output.h"

/* A launcher that loses a rank stops the others with SIGTERM. */
static void explain_stop(int signal_number)
{
    static const char text[] =
        "vecbench: the job lost a rank or was stopped; run the same command to resume it\n";
    vb_output_remove_pending(); /* NOLINT(bugprone-signal-handler): it only calls unlink */
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

bool vb_cli_launch(vb_ranked_command *command, char **arguments, void *values,
                   struct vb_error *error)
{
    struct vb_ranks ranks;
    if (!vb_ranks_join(&ranks, error))
        return false;
    if (ranks.count > 1 && ranks.rank == 0)
        signal(SIGTERM, explain_stop);
    bool ok = command(&ranks, arguments, values, error);
    vb_ranks_leave(&ranks);
    return ok || ranks.rank > 0;
}
