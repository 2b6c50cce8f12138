/* Files gather in FOLDER.part, where a later run finds them, and that is renamed at the end. */
#include "data/fetch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/download.h"
#include "data/unpack.h"
#include "formats/rows.h"

const struct vb_option vb_fetch_options[] = {
    {.name = "mirror",
     .type = VB_OPTION_TEXT,
     .offset = offsetof(struct vb_fetch_params, mirror),
     .placeholder = "URL",
     .help = "fetch URL/HOST/PATH instead; a folder will do (default: VECBENCH_MIRROR)"},
    {.name = "stall",
     .type = VB_OPTION_SECONDS,
     .offset = offsetof(struct vb_fetch_params, stall_seconds),
     .min = 0.1,
     .fallback = "30s",
     .help = "connect again after this much silence"},
    {.name = "retries",
     .type = VB_OPTION_COUNT,
     .offset = offsetof(struct vb_fetch_params, retries),
     .max = 1000,
     .fallback = "5",
     .help = "of attempts that bring nothing new"},
    {0}};

struct job {
    const struct vb_public_set *set;
    uint64_t rows;
    const char *staging;
    const struct vb_fetch_params *params;
    const struct vb_progress *progress;
};

char *vb_fetch_folder(const struct vb_public_set *set, uint64_t rows, const char *parent)
{
    g_autofree char *prefix = g_strdup_printf("%s-first-%" PRIu64, set->name, rows);
    return g_build_filename(parent, rows == set->rows ? set->name : prefix, NULL);
}

static char *address_of(const struct vb_remote_file *file, const struct vb_fetch_params *params)
{
    const char *mirror = params->mirror ? params->mirror : g_getenv("VECBENCH_MIRROR");
    if (!mirror || !*mirror)
        return g_strdup(file->url);
    g_autofree char *folder = g_canonicalize_filename(mirror, NULL);
    g_autofree char *root =
        strstr(mirror, "://") ? g_strdup(mirror) : g_filename_to_uri(folder, NULL, NULL);
    return g_strconcat(root, g_str_has_suffix(root, "/") ? "" : "/", strstr(file->url, "://") + 3,
                       NULL);
}

static bool holds(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

/* The first thing that `file` should have left in `folder` and has not, or NULL. */
static const char *lacks(const struct vb_public_set *set, uint64_t rows,
                         const struct vb_remote_file *file, const char *folder)
{
    for (size_t i = 0; i < file->members.count; i++)
        if (!holds(folder, file->members.items[i]))
            return file->members.items[i];
    bool is_wanted = rows == set->rows || g_strcmp0(file->name, set->truth) != 0;
    return is_wanted && !file->members.count && !holds(folder, file->name) ? file->name : NULL;
}

static const char *first_lacking(const struct vb_public_set *set, uint64_t rows, const char *folder)
{
    const char *name = NULL;
    for (size_t i = 0; !name && i < set->file_count; i++)
        name = lacks(set, rows, &set->files[i], folder);
    return name;
}

bool vb_is_fetched(const struct vb_public_set *set, uint64_t rows, const char *folder)
{
    return !first_lacking(set, rows, folder);
}

static bool check_sum(const struct job *job, int fd, GChecksumType type, const char *expected,
                      struct vb_error *error)
{
    const size_t block_bytes = 1 << 20;
    if (!expected)
        return true;
    g_autoptr(GChecksum) sum = g_checksum_new(type);
    g_autofree guchar *block = g_malloc(block_bytes);
    off_t size = lseek(fd, 0, SEEK_END), done = 0;
    for (ssize_t got = 0; (got = pread(fd, block, block_bytes, done)) > 0; done += got) {
        g_checksum_update(sum, block, got);
        vb_progress_update(job->progress, "checksum", (double)(done + got) / (double)size);
    }
    return g_ascii_strcasecmp(g_checksum_get_string(sum), expected) == 0 ||
           VB_FAIL(error, "checksum mismatch: its %s is %s, expected %s",
                   type == G_CHECKSUM_MD5 ? "MD5" : "SHA-256", g_checksum_get_string(sum),
                   expected);
}

/* The header still counts the rows of the whole file. */
static bool patch_header(const struct job *job, int fd, struct vb_error *error)
{
    uint32_t shape[2] = {0};
    if (pread(fd, shape, sizeof shape, 0) < 0 || shape[0] < job->rows || shape[1] != job->set->dim)
        return VB_FAIL(error, "its header says %u rows of %u, expected %" PRIu64 " of %" PRIu64,
                       shape[0], shape[1], job->rows, job->set->dim);
    shape[0] = (uint32_t)job->rows;
    return pwrite(fd, shape, sizeof shape, 0) == sizeof shape ||
           VB_FAIL_ERRNO(error, "its header", "write");
}

static bool verify(const struct job *job, const struct vb_remote_file *file,
                   const struct vb_download *download, struct vb_error *error)
{
    int fd = open(download->path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return VB_FAIL_ERRNO(error, download->path, "read");
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    uint64_t expected = file->prefix ? download->first_bytes : file->bytes;
    bool ok = (!expected || size == expected ||
               VB_FAIL(error, "has %" PRIu64 " bytes, expected %" PRIu64, size, expected)) &&
              check_sum(job, fd, G_CHECKSUM_MD5, file->md5, error) &&
              check_sum(job, fd, G_CHECKSUM_SHA256, file->sha256, error) &&
              (!file->prefix || patch_header(job, fd, error));
    close(fd);
    return ok;
}

static void remove_from(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    unlink(path);
}

static bool unpack(const struct job *job, const struct vb_remote_file *file, const char *archive,
                   struct vb_error *error)
{
    /* Room for a row's own header, and for a truth that is larger than a small base. */
    uint64_t limit = 2 * vb_public_set_bytes(job->set, job->rows) + ((uint64_t)1 << 30);
    bool ok = vb_unpack(archive, &file->members, limit, job->staging, job->progress, error);
    for (size_t i = 0; !ok && i < file->members.count; i++)
        remove_from(job->staging, file->members.items[i]);
    if (ok || error->kind == VB_ERROR_REJECTED) /* a full disk must not cost the download */
        unlink(archive);
    if (!ok)
        vb_error_prefix(error, "%s", file->name);
    return ok;
}

static bool fetch_file(const struct job *job, const struct vb_remote_file *file,
                       struct vb_error *error)
{
    g_autofree char *url = address_of(file, job->params);
    g_autofree char *path = g_build_filename(job->staging, file->name, NULL);
    g_autofree char *part = g_strconcat(path, ".part", NULL);
    uint64_t row_bytes = job->set->dim * vb_dtype_size(job->set->dtype);
    const struct vb_download download = {
        .url = url,
        .path = part,
        .first_bytes = file->prefix ? 2 * sizeof(uint32_t) + job->rows * row_bytes : 0,
        .stall_seconds = job->params->stall_seconds,
        .retries = job->params->retries,
        .label = file->name,
        .progress = job->progress};
    if ((file->members.count && !vb_unpack_check(error)) || !vb_download(&download, error))
        return false;
    if (!verify(job, file, &download, error)) {
        unlink(part);
        vb_error_prefix(error, "%s", file->name);
        return false;
    }
    return file->members.count ? unpack(job, file, part, error)
                               : rename(part, path) == 0 || VB_FAIL_ERRNO(error, path, "write");
}

/* Most files have no known checksum, but an error page or a cut file has the wrong shape. `rows`
 * is 0 if any number will do. */
static bool check_shape(const struct job *job, const char *path, enum vb_content content,
                        uint64_t rows, struct vb_error *error)
{
    VB_AUTO_READER reader = {0};
    if (!vb_reader_open(&reader, path, content, 0, error) || !vb_reader_count(&reader, error))
        return error->kind == VB_ERROR_UNSUPPORTED; /* other programs may still read it */
    if (rows && reader.rows != rows)
        return VB_FAIL(error, "%s: has %" PRIu64 " rows, expected %" PRIu64, path, reader.rows,
                       rows);
    return content == VB_CONTENT_NEIGHBORS || reader.dim == job->set->dim ||
           VB_FAIL(error, "%s: has %zu dimensions, expected %" PRIu64, path, reader.dim,
                   job->set->dim);
}

/* The path of what is not as the catalogue says, or NULL. Among shards, it is the one at fault. */
static char *misfit_in(const struct job *job, const char *folder, const char *name,
                       enum vb_content content, struct vb_error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (check_shape(job, path, content, content == VB_CONTENT_BASE ? job->rows : 0, error))
        return NULL;
    g_auto(GStrv) shards = vb_file_paths(path, content);
    struct vb_error own;
    for (char **shard = shards; *shard; shard++)
        if (!check_shape(job, *shard, content, 0, &own)) {
            *error = own;
            return g_strdup(*shard);
        }
    return g_steal_pointer(&path);
}

/* Release with g_free. */
static char *find_misfit(const struct job *job, const char *folder, struct vb_error *error)
{
    const struct vb_public_set *set = job->set;
    char *misfit = misfit_in(job, folder, set->base, VB_CONTENT_BASE, error);
    if (!misfit)
        misfit = misfit_in(job, folder, set->query, VB_CONTENT_QUERIES, error);
    if (!misfit && set->truth && set->truth != set->base && job->rows == set->rows)
        misfit = misfit_in(job, folder, set->truth, VB_CONTENT_NEIGHBORS, error);
    return misfit;
}

static bool fill(const struct job *job, const char *folder, struct vb_error *error)
{
    for (size_t i = 0; i < job->set->file_count; i++) {
        const struct vb_remote_file *file = &job->set->files[i];
        if (lacks(job->set, job->rows, file, job->staging) && !fetch_file(job, file, error))
            return false;
    }
    g_autofree char *misfit = find_misfit(job, job->staging, error);
    if (misfit)
        unlink(misfit);
    return !misfit && (rename(job->staging, folder) == 0 || VB_FAIL_ERRNO(error, folder, "write"));
}

/* Waits for any other fetch of the same set, which ends by renaming or removing the folder. */
static int lock_staging(const char *staging)
{
    for (;;) {
        if (g_mkdir_with_parents(staging, 0777) != 0)
            return -1;
        int lock = open(staging, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (lock < 0 && errno == ENOENT)
            continue;
        struct stat held, named;
        if (lock < 0 || flock(lock, LOCK_EX) != 0 || fstat(lock, &held) != 0 ||
            (stat(staging, &named) == 0 && named.st_ino == held.st_ino))
            return lock;
        close(lock);
    }
}

static bool check_present(const struct job *job, const char *folder, struct vb_error *error)
{
    const char *lacking = first_lacking(job->set, job->rows, folder);
    g_autofree char *misfit = lacking ? NULL : find_misfit(job, folder, error);
    if (!lacking && !misfit)
        return true;
    g_autofree char *cause =
        lacking ? g_strdup_printf("%s: has no %s", folder, lacking) : g_strdup(error->message);
    return VB_FAIL(error, "%s; move the folder away to fetch %s afresh", cause, job->set->name);
}

bool vb_fetch(const struct vb_public_set *set, uint64_t rows, const char *folder,
              const struct vb_fetch_params *params, const struct vb_progress *progress,
              struct vb_error *error)
{
    if (rows > set->rows)
        return VB_BAD_USAGE(error, "%s has only %" PRIu64 " rows", set->name, set->rows);
    if (rows < set->rows && !vb_public_set_has_prefixes(set))
        return VB_BAD_USAGE(error,
                            "%s comes only whole; cut it afterwards with 'data convert "
                            "--rows'",
                            set->name);
    g_autofree char *staging = g_strconcat(folder, ".part", NULL);
    const struct job job = {set, rows, staging, params, progress};
    if (g_file_test(folder, G_FILE_TEST_EXISTS))
        return check_present(&job, folder, error);
    int lock = lock_staging(staging);
    if (lock < 0)
        return VB_FAIL_ERRNO(error, staging, "make the folder");
    bool is_present = g_file_test(folder, G_FILE_TEST_EXISTS);
    bool ok = is_present ? check_present(&job, folder, error) : fill(&job, folder, error);
    if (is_present || !ok)
        rmdir(staging); /* if there is nothing to resume from */
    close(lock);
    return ok;
}
