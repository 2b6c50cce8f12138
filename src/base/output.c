#include "base/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/error.h"
#include "base/random.h"

/* Lock-free, because a signal handler reads it. An output that finds no slot still works. */
static _Atomic(char *) pending[64];

void vb_output_replace_pending(char *old, char *new)
{
    for (size_t i = 0; i < G_N_ELEMENTS(pending); i++) {
        char *expected = old;
        if (atomic_compare_exchange_strong(&pending[i], &expected, new))
            return;
    }
}

void vb_output_remove_pending(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(pending); i++) {
        char *path = atomic_load(&pending[i]);
        if (path)
            unlink(path);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(pending); i++) { /* folders, which are empty now */
        char *path = atomic_load(&pending[i]);
        if (path)
            rmdir(path);
    }
}

static void release(struct vb_output *output)
{
    if (output->temporary)
        vb_output_replace_pending(output->temporary, NULL);
    g_free(output->path);
    g_free(output->temporary);
    g_free(output->target);
    *output = (struct vb_output){0};
}

static const char own_files[] = "/proc/self/fd/";

static bool is_nameless(const struct vb_output *output)
{
    return output->temporary && g_str_has_prefix(output->temporary, own_files);
}

/* A file with no name goes with its process, however that ends. NFS, for one, has no such files. */
static void open_temporary(struct vb_output *output)
{
    g_autofree char *folder = g_path_get_dirname(output->target);
    if (access(own_files, X_OK) == 0)
        output->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (output->fd >= 0) {
        output->temporary = g_strdup_printf("%s%d", own_files, output->fd);
        return;
    }
    output->temporary = g_build_filename(folder, ".vecbench-XXXXXX.part", NULL);
    output->fd = g_mkstemp_full(output->temporary, O_RDWR | O_CLOEXEC, 0666);
    if (output->fd >= 0)
        vb_output_replace_pending(NULL, output->temporary);
}

static bool link_as(const struct vb_output *output, const char *name)
{
    return linkat(AT_FDCWD, output->temporary, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

bool vb_output_name(struct vb_output *output, struct vb_error *error)
{
    if (!is_nameless(output))
        return true;
    g_autofree char *folder = g_path_get_dirname(output->target);
    g_autofree char *name =
        g_strdup_printf("%s/.vecbench-%016" PRIx64 ".part", folder, vb_random_fresh_seed());
    if (!link_as(output, name))
        return VB_FAIL_ERRNO(error, output->path, "write");
    g_free(output->temporary);
    output->temporary = g_steal_pointer(&name);
    vb_output_replace_pending(NULL, output->temporary);
    return true;
}

bool vb_output_open(struct vb_output *output, const char *path, struct vb_error *error)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    *output = (struct vb_output){.path = g_strdup(path), .fd = -1};
    if (exists && !S_ISREG(old.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else if (!exists || access(path, W_OK) == 0) {
        char *resolved = realpath(path, NULL);
        output->target = g_strdup(resolved ? resolved : path);
        free(resolved);
        open_temporary(output);
    }
    if (output->fd < 0) {
        (void)VB_FAIL_ERRNO(error, path, "write");
        release(output);
        return false;
    }
    if (output->temporary && exists)
        fchmod(output->fd, old.st_mode & 0777);
    return true;
}

bool vb_output_reserve(struct vb_output *output, uint64_t size, struct vb_error *error)
{
    int fd = output->fd;
    if (!output->temporary)
        return true;
    uint64_t room = vb_disk_room(fd);
    if (size > room) {
        g_autofree char *needed = g_format_size(size), *left = g_format_size(room);
        return VB_FAIL(error, "%s: cannot write: it takes %s, and the disk has %s free",
                       output->path, needed, left);
    }
    fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_CUR), (off_t)size); /* only a hint */
    return true;
}

bool vb_output_write(struct vb_output *output, const void *bytes, size_t size,
                     struct vb_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(output->fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return VB_FAIL_ERRNO(error, output->path, "write");
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool vb_output_commit(struct vb_output *output, struct vb_error *error)
{
    /* The new bytes must be on disk before the old ones go, or a power cut could lose both. */
    bool replaces = output->temporary && access(output->target, F_OK) == 0;
    /* A new file needs no passing name, with which a kill could leave it. */
    if (!replaces && is_nameless(output) && link_as(output, output->target)) {
        vb_output_discard(output);
        return true;
    }
    bool is_safe =
        !replaces || fdatasync(output->fd) == 0 || VB_FAIL_ERRNO(error, output->path, "write");
    if (!is_safe || !vb_output_name(output, error)) {
        vb_output_discard(output);
        return false;
    }
    bool ok = close(output->fd) == 0 &&
              (!output->temporary || rename(output->temporary, output->target) == 0);
    if (!ok) {
        (void)VB_FAIL_ERRNO(error, output->path, "write");
        if (output->temporary)
            unlink(output->temporary);
    }
    release(output);
    return ok;
}

void vb_output_discard(struct vb_output *output)
{
    if (!output->path)
        return;
    close(output->fd);
    if (output->temporary && !is_nameless(output))
        unlink(output->temporary);
    release(output);
}

bool vb_output_save(const char *path, const void *bytes, size_t size, struct vb_error *error)
{
    VB_AUTO_OUTPUT output = {0};
    return vb_output_open(&output, path, error) && vb_output_write(&output, bytes, size, error) &&
           vb_output_commit(&output, error);
}

bool vb_output_check(const char *path, struct vb_error *error)
{
    /* Opening a pipe only to close it would end its reader. */
    struct stat old;
    VB_AUTO_OUTPUT trial = {0};
    return (stat(path, &old) == 0 && !S_ISREG(old.st_mode) && !S_ISDIR(old.st_mode)) ||
           vb_output_open(&trial, path, error);
}

bool vb_output_folder(const char *path, struct vb_error *error)
{
    return g_mkdir_with_parents(path, 0777) == 0 || VB_FAIL_ERRNO(error, path, "make the folder");
}

bool vb_output_check_distinct(const char *output, const char *input, struct vb_error *error)
{
    struct stat a, b;
    if (stat(output, &a) == 0 && stat(input, &b) == 0 && a.st_dev == b.st_dev &&
        a.st_ino == b.st_ino)
        return VB_BAD_USAGE(error, "%s: the output is also an input (%s)", output, input);
    return true;
}
