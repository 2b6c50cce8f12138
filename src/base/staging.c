#include "base/staging.h"

#include <stdio.h>

#include "base/output.h"

static const char *keep(struct vb_staging *staging, char *path)
{
    g_ptr_array_add(staging->paths, path);
    vb_output_replace_pending(NULL, path);
    return path;
}

bool vb_staging_open(struct vb_staging *staging, const char *target, struct vb_error *error)
{
    *staging = (struct vb_staging){g_canonicalize_filename(target, NULL),
                                   g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GDir) listing = g_dir_open(target, 0, NULL);
    if (listing ? g_dir_read_name(listing) != NULL : g_file_test(target, G_FILE_TEST_EXISTS))
        return VB_BAD_USAGE(error, "%s: exists already; remove it, or choose another name", target);
    g_autofree char *parent = g_path_get_dirname(staging->target);
    g_autofree char *folder = g_build_filename(parent, ".vecbench-XXXXXX.part", NULL);
    if (!g_mkdtemp_full(folder, 0777))
        return VB_FAIL_ERRNO(error, target, "write");
    keep(staging, g_steal_pointer(&folder));
    return true;
}

const char *vb_staging_add(struct vb_staging *staging, const char *name)
{
    return keep(staging, g_build_filename(staging->paths->pdata[0], name, NULL));
}

bool vb_staging_commit(struct vb_staging *staging, const char *file, struct vb_error *error)
{
    return rename(file ? file : staging->paths->pdata[0], staging->target) == 0 ||
           VB_FAIL_ERRNO(error, staging->target, "write");
}

void vb_staging_close(struct vb_staging *staging)
{
    for (size_t i = staging->paths ? staging->paths->len : 0; i-- > 0;) {
        remove(staging->paths->pdata[i]);
        vb_output_replace_pending(staging->paths->pdata[i], NULL);
    }
    g_clear_pointer(&staging->paths, g_ptr_array_unref);
    g_clear_pointer(&staging->target, g_free);
}
