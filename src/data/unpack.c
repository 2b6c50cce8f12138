#include "data/unpack.h"

#if VB_HAVE_ARCHIVE
#include <archive_entry.h>
#include <inttypes.h>
#include <lazy/archive.h>
#include <string.h>

#include "base/error.h"
#include "base/output.h"
#include "formats/sink.h"
#include "formats/source.h"

enum {
    BLOCK_BYTES = 1 << 20
};

#define REJECT(error, ...) (vb_error_set(error, VB_ERROR_REJECTED, __VA_ARGS__), false)

struct unpacker {
    struct archive *archive;
    struct vb_source source;
    char *packed_block;
    struct vb_error source_error;
    struct vb_output outputs[VB_TEXT_LIST_MAX]; /* one for each member that is wanted */
    uint64_t max_member_bytes;
    const char *folder;
    const struct vb_progress *progress;
};

bool vb_unpack_check(struct vb_error *error)
{
    return vb_lazy_load(VB_LIBARCHIVE, error);
}

/* libarchive would read gzip too, but does not check its CRC, so damage would go unnoticed. */
static bool open_source(struct vb_source *source, const char *path, struct vb_error *error)
{
    if (!vb_source_open(source, path, false, error))
        return false;
    if (memcmp(source->head, "\x1f\x8b", 2) != 0)
        return true;
    vb_source_close(source);
    return vb_source_open(source, path, true, error);
}

static la_ssize_t read_source(struct archive *archive, void *context, const void **block)
{
    (void)archive;
    struct unpacker *unpacker = context;
    size_t got = 0;
    *block = unpacker->packed_block;
    return vb_source_read(&unpacker->source, unpacker->packed_block, BLOCK_BYTES, &got,
                          &unpacker->source_error)
               ? (la_ssize_t)got
               : -1;
}

static bool refuse_archive(const struct unpacker *unpacker, struct vb_error *error)
{
    if (unpacker->source_error.kind != VB_ERROR_NONE)
        return REJECT(error, "cannot be unpacked: %s", unpacker->source_error.message);
    if (archive_errno(unpacker->archive) == ENOMEM)
        return VB_FAIL(error, "out of memory");
    const char *cause = archive_error_string(unpacker->archive);
    return REJECT(error, "cannot be unpacked: %s", cause ? cause : "it is damaged");
}

static bool extract(const struct unpacker *unpacker, struct archive_entry *entry, const char *name,
                    struct vb_output *output, struct vb_error *error)
{
    uint64_t size = (uint64_t)archive_entry_size(entry), done = 0;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return REJECT(error, "its %s is not a regular file", name);
    if (size > unpacker->max_member_bytes)
        return REJECT(error, "its %s has %" PRIu64 " bytes, far more than the set needs", name,
                      size);
    g_autofree char *path = g_build_filename(unpacker->folder, name, NULL);
    g_autofree char *block = g_malloc(BLOCK_BYTES), *label = g_strconcat("unpacking ", name, NULL);
    if (!vb_output_open(output, path, error) || !vb_output_reserve(output, size, error))
        return false;
    for (la_ssize_t got = 0; (got = archive_read_data(unpacker->archive, block, BLOCK_BYTES));) {
        if (got < 0)
            return refuse_archive(unpacker, error);
        if (!vb_output_write(output, block, (size_t)got, error))
            return false;
        done += (uint64_t)got;
        vb_progress_update(unpacker->progress, label, (double)done / (double)size);
    }
    return true;
}

static bool extract_all(struct unpacker *unpacker, const struct vb_text_list *members,
                        struct vb_error *error)
{
    struct archive_entry *entry = NULL;
    for (int code; (code = archive_read_next_header(unpacker->archive, &entry)) != ARCHIVE_EOF;) {
        if (code != ARCHIVE_OK && code != ARCHIVE_WARN)
            return refuse_archive(unpacker, error);
        const char *path = archive_entry_pathname(entry);
        g_autofree char *name = g_path_get_basename(path ? path : "");
        for (size_t i = 0; i < members->count; i++) {
            if (strcmp(name, members->items[i]) != 0)
                continue;
            if (unpacker->outputs[i].path)
                return REJECT(error, "holds %s twice", name);
            if (!extract(unpacker, entry, name, &unpacker->outputs[i], error))
                return false;
        }
    }
    for (size_t i = 0; i < members->count; i++)
        if (!unpacker->outputs[i].path)
            return REJECT(error, "holds no %s", members->items[i]);
    return true;
}

/* The CRC comes last, so no member is kept until the source has been read to its end. */
static bool unpack_source(struct unpacker *unpacker, const struct vb_text_list *members,
                          struct vb_error *error)
{
    struct archive *archive = unpacker->archive;
    if (archive_read_support_format_tar(archive) != ARCHIVE_OK ||
        archive_read_open(archive, unpacker, NULL, read_source, NULL) != ARCHIVE_OK)
        return refuse_archive(unpacker, error);
    if (!extract_all(unpacker, members, error))
        return false;
    const void *block = NULL;
    for (la_ssize_t got = 0; (got = read_source(archive, unpacker, &block));)
        if (got < 0)
            return refuse_archive(unpacker, error);
    for (size_t i = 0; i < members->count; i++)
        if (!vb_output_commit(&unpacker->outputs[i], error))
            return false;
    return true;
}

bool vb_unpack(const char *path, const struct vb_text_list *members, uint64_t max_member_bytes,
               const char *folder, const struct vb_progress *progress, struct vb_error *error)
{
    if (!vb_unpack_check(error))
        return false;
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    struct unpacker unpacker = {.archive = archive_read_new(),
                                .packed_block = block,
                                .max_member_bytes = max_member_bytes,
                                .folder = folder,
                                .progress = progress};
    bool ok = (unpacker.archive || VB_FAIL(error, "out of memory")) &&
              (open_source(&unpacker.source, path, &unpacker.source_error) ||
               refuse_archive(&unpacker, error)) &&
              unpack_source(&unpacker, members, error);
    for (size_t i = 0; i < members->count; i++)
        vb_output_discard(&unpacker.outputs[i]);
    archive_read_free(unpacker.archive);
    vb_source_close(&unpacker.source);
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
