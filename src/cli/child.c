#include "cli/commands.h"
#include "cli/terminal.h"
#include "measure/process.h"
#include "vecbench/engine.h"

static int run(int argc, char **argv)
{
    (void)argc, (void)argv;
    int status = vb_child_main(NULL);
    if (status)
        vb_note("'" VB_CHILD_COMMAND
                "' is how vecbench starts a measurement; see 'vecbench bench'");
    return status;
}

const struct vb_command vb_command_child = {.name = VB_CHILD_COMMAND, .main = run};
