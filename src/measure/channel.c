#include "measure/channel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "engines/registry.h"

void vb_channel_send(int pass, json_t *message)
{
    json_object_set_new(message, "pass", json_integer(pass));
    char *line = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (!line)
        return;
    size_t length = strlen(line);
    line[length] = '\n';
    struct vb_output pipe = {.path = "the pipe to the parent", .fd = VB_ANSWER_FD};
    struct vb_error unused; /* the parent notices what is missing */
    vb_output_write(&pipe, line, length + 1, &unused);
    free(line);
}

/* A host's callbacks stand for the layer in hand if the engine has layers of its own. */
const struct vb_engine *vb_child_engine(const struct vb_case *spec, const struct vb_engine *hosted,
                                        struct vb_error *error)
{
    const struct vb_engine *named = vb_engine_find(spec->engine, error);
    if (!named || (hosted && vb_engine_has_own_layers(named)))
        return hosted;
    return vb_engine_at_layer(hosted ? hosted : named, spec->layer, error);
}

char *vb_engine_folder(const char *scratch, struct vb_error *error)
{
    g_autofree char *folder = g_build_filename(scratch, "data", NULL);
    /* Root's engine may hand its folder to a server of another user, who must get through to it. */
    if (g_mkdir_with_parents(folder, 0700) == 0 && (geteuid() != 0 || chmod(scratch, 0711) == 0))
        return g_steal_pointer(&folder);
    (void)VB_FAIL_ERRNO(error, folder, "make the folder");
    return NULL;
}
