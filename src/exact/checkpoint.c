/* The file is a header, and then the parcels of vb_found_pack, each after a label. An empty parcel
 * ends it. Each label's hash covers all that came before, the header too. */
#include "exact/checkpoint.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/output.h"

enum {
    FORMAT = 1
};

struct header {
    char magic[8];
    uint64_t format, job[2], rows_done;
};

struct label {
    uint64_t size, hash;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static struct header header_for(const char *job, uint64_t rows_done)
{
    XXH128_hash_t hash = XXH3_128bits(job, strlen(job));
    return (struct header){"VBTRUTH", FORMAT, {hash.low64, hash.high64}, rows_done};
}

bool vb_checkpoint_save(const char *path, const char *job, uint64_t rows_done,
                        const struct vb_found *found, struct vb_error *error)
{
    const struct header header = header_for(job, rows_done);
    struct label label = {.size = 1, .hash = XXH3_64bits(&header, sizeof header)};
    VB_AUTO_OUTPUT output = {0};
    bool ok = vb_output_open(&output, path, error) &&
              vb_output_write(&output, &header, sizeof header, error);
    for (uint64_t query = 0; ok && label.size;) {
        g_autoptr(GBytes) parcel = vb_found_pack(found, &query);
        size_t size = 0;
        const void *bytes = parcel ? g_bytes_get_data(parcel, &size) : "";
        label = (struct label){size, XXH3_64bits_withSeed(bytes, size, label.hash)};
        ok = vb_output_write(&output, &label, sizeof label, error) &&
             vb_output_write(&output, bytes, size, error);
    }
    return ok && vb_output_commit(&output, error);
}

static bool read_parcels(FILE *file, uint64_t hash, struct vb_found *found)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return false;
    for (struct label label; fread(&label, sizeof label, 1, file) == 1; hash = label.hash) {
        if (label.size > (uint64_t)status.st_size)
            return false;
        char *bytes = g_malloc(label.size + 1);
        g_autoptr(GBytes) parcel = g_bytes_new_take(bytes, label.size);
        if (fread(bytes, 1, label.size, file) != label.size ||
            XXH3_64bits_withSeed(bytes, label.size, hash) != label.hash)
            return false;
        if (!label.size)
            return true;
        if (!vb_found_unpack(found, parcel))
            return false;
    }
    return false;
}

static bool read_file(FILE *file, const char *job, struct vb_found *found, struct header *header,
                      struct vb_error *error)
{
    const struct header expected = header_for(job, 0);
    if (fread(header, sizeof *header, 1, file) != 1 ||
        memcmp(header->magic, expected.magic, sizeof expected.magic) != 0)
        return VB_FAIL(error, "is damaged");
    if (header->format != FORMAT)
        return VB_FAIL(error, "comes from a later version of vecbench");
    if (memcmp(header->job, expected.job, sizeof expected.job) != 0)
        return VB_FAIL(error, "was made from other files or options");
    return (read_parcels(file, XXH3_64bits(header, sizeof *header), found) ||
            VB_FAIL(error, "is damaged")) &&
           vb_found_check(found, error);
}

uint64_t vb_checkpoint_load(const char *path, const char *job, struct vb_found *found,
                            struct vb_error *why_not)
{
    struct header header;
    g_autoptr(FILE) file = fopen(path, "rbe");
    if (!file) {
        if (errno != ENOENT)
            (void)VB_FAIL_ERRNO(why_not, path, "read");
        return 0;
    }
    if (read_file(file, job, found, &header, why_not))
        return header.rows_done;
    vb_error_prefix(why_not, "%s", path);
    vb_found_clear(found, true);
    return 0;
}
