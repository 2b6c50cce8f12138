#include "data/unpack.h"

#if VB_HAVE_ARCHIVE
#include <archive_entry.h>
#include <inttypes.h>
#include <lazy/archive.h>
#include <string.h>

#include "base/error.h"
#include "base/output.h"

enum {
    BLOCK_BYTES = 1 << 20
};

#define REJECT(error, ...) (vb_error_set(error, VB_ERROR_REJECTED, __VA_ARGS__), false)

struct unpacker {
    struct archive *archive;
    uint64_t max_member_bytes;
    const char *folder;
    const struct vb_progress *progress;
};

bool vb_unpack_check(struct vb_error *error)
{
    return vb_lazy_load(VB_LIBARCHIVE, error);
}

static bool refuse_archive(struct archive *archive, struct vb_error *error)
{
    const char *cause = archive_error_string(archive);
    return REJECT(error, "cannot be unpacked: %s", cause ? cause : "it is damaged");
}

static bool extract(const struct unpacker *unpacker, struct archive_entry *entry, const char *name,
                    struct vb_error *error)
{
    uint64_t size = (uint64_t)archive_entry_size(entry), done = 0;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return REJECT(error, "its %s is not a regular file", name);
    if (size > unpacker->max_member_bytes)
        return REJECT(error, "its %s has %" PRIu64 " bytes, far more than the set needs", name,
                      size);
    g_autofree char *path = g_build_filename(unpacker->folder, name, NULL);
    g_autofree char *block = g_malloc(BLOCK_BYTES), *label = g_strconcat("unpacking ", name, NULL);
    VB_AUTO_OUTPUT output = {0};
    if (!vb_output_open(&output, path, error) || !vb_output_reserve(&output, size, error))
        return false;
    for (la_ssize_t got = 0; (got = archive_read_data(unpacker->archive, block, BLOCK_BYTES));) {
        if (got < 0)
            return refuse_archive(unpacker->archive, error);
        if (!vb_output_write(&output, block, (size_t)got, error))
            return false;
        done += (uint64_t)got;
        vb_progress_update(unpacker->progress, label, (double)done / (double)size);
    }
    return vb_output_commit(&output, error);
}

static bool extract_all(const struct unpacker *unpacker, const struct vb_text_list *members,
                        struct vb_error *error)
{
    bool found[VB_TEXT_LIST_MAX] = {0};
    struct archive_entry *entry = NULL;
    for (int code; (code = archive_read_next_header(unpacker->archive, &entry)) != ARCHIVE_EOF;) {
        if (code != ARCHIVE_OK && code != ARCHIVE_WARN)
            return refuse_archive(unpacker->archive, error);
        const char *path = archive_entry_pathname(entry);
        g_autofree char *name = g_path_get_basename(path ? path : "");
        for (size_t i = 0; i < members->count; i++) {
            if (strcmp(name, members->items[i]) != 0)
                continue;
            if (found[i])
                return REJECT(error, "holds %s twice", name);
            if (!(found[i] = extract(unpacker, entry, name, error)))
                return false;
        }
    }
    for (size_t i = 0; i < members->count; i++)
        if (!found[i])
            return REJECT(error, "holds no %s", members->items[i]);
    return true;
}

bool vb_unpack(const char *path, const struct vb_text_list *members, uint64_t max_member_bytes,
               const char *folder, const struct vb_progress *progress, struct vb_error *error)
{
    if (!vb_unpack_check(error))
        return false;
    const struct unpacker unpacker = {archive_read_new(), max_member_bytes, folder, progress};
    archive_read_support_filter_gzip(unpacker.archive);
    archive_read_support_format_tar(unpacker.archive);
    bool ok = archive_read_open_filename(unpacker.archive, path, BLOCK_BYTES) == ARCHIVE_OK
                  ? extract_all(&unpacker, members, error)
                  : refuse_archive(unpacker.archive, error);
    archive_read_free(unpacker.archive);
    return ok;
}
#else
bool vb_unpack_check(struct vb_error *error)
{
    return VB_UNSUPPORTED(error, "this build has no libarchive; install libarchive-dev and build "
                                 "again");
}

bool vb_unpack(const char *path, const struct vb_text_list *members, uint64_t max_member_bytes,
               const char *folder, const struct vb_progress *progress, struct vb_error *error)
{
    (void)path, (void)members, (void)max_member_bytes, (void)folder, (void)progress;
    return vb_unpack_check(error);
}
#endif
