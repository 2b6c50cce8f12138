#include "measure/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash_state.h"
#include "base/output.h"

enum {
    HASH_DIGITS = 32,
    READ_BYTES = 1 << 18
};

static char *spell_hash(XXH128_hash_t hash)
{
    return g_strdup_printf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

char *vb_hash_bytes(const void *bytes, size_t size)
{
    return spell_hash(XXH3_128bits(bytes, size));
}

char *vb_hash_json(const json_t *value)
{
    char *text = json_dumps(value, JSON_SORT_KEYS | JSON_COMPACT | JSON_ENCODE_ANY);
    char *hash = vb_hash_bytes(text, strlen(text));
    free(text);
    return hash;
}

char *vb_cache_folder(const char *folder)
{
    folder = folder ? folder : g_getenv("VECBENCH_CACHE");
    return folder && *folder ? g_strdup(folder)
                             : g_build_filename(g_get_user_cache_dir(), "vecbench", NULL);
}

char *vb_cache_path(const char *folder, const char *kind, const json_t *key, const char *suffix)
{
    g_autofree char *root = vb_cache_folder(folder), *shelf = g_build_filename(root, kind, NULL);
    g_autofree char *hash = vb_hash_json(key);
    g_mkdir_with_parents(shelf, 0777); /* whoever writes there finds out if this failed */
    return g_strconcat(shelf, "/", hash, suffix, NULL);
}

bool vb_cache_store(const char *path, const void *bytes, size_t size)
{
    struct vb_error unused;
    XXH64_hash_t checksum = XXH3_64bits(bytes, size);
    VB_AUTO_OUTPUT output = {0};
    return vb_output_open(&output, path, &unused) &&
           vb_output_write(&output, &checksum, sizeof checksum, &unused) &&
           vb_output_write(&output, bytes, size, &unused) && vb_output_commit(&output, &unused);
}

GBytes *vb_cache_fetch(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    XXH64_hash_t checksum = 0;
    if (!file || g_mapped_file_get_length(file) < sizeof checksum)
        return NULL;
    const char *bytes = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file) - sizeof checksum;
    memcpy(&checksum, bytes, sizeof checksum);
    if (checksum != XXH3_64bits(bytes + sizeof checksum, size))
        return NULL;
    g_autoptr(GBytes) whole = g_mapped_file_get_bytes(file);
    return g_bytes_new_from_bytes(whole, sizeof checksum, size);
}

static char *hash_contents(const char *path, struct vb_error *error)
{
    g_autofree char *buffer = g_malloc(READ_BYTES);
    XXH3_state_t *state = vb_hash_state_new();
    XXH3_128bits_reset(state);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, buffer, READ_BYTES)) > 0)
        XXH3_128bits_update(state, buffer, (size_t)got);
    char *hash = got == 0 ? spell_hash(XXH3_128bits_digest(state)) : NULL;
    if (!hash)
        (void)VB_FAIL_ERRNO(error, path, "read");
    XXH3_freeState(state);
    if (fd >= 0)
        close(fd);
    return hash;
}

char *vb_hash_file(const char *folder, const char *path, struct vb_error *error)
{
    /* The change time cannot be set back, but it is coarse: a file written within its last tick
     * could change again and keep it. */
    static const time_t settled_seconds = 2;
    struct stat file;
    if (stat(path, &file) != 0 || time(NULL) - file.st_ctim.tv_sec <= settled_seconds)
        return hash_contents(path, error);
    json_auto_t *key = json_pack("[IIIII]", (json_int_t)file.st_dev, (json_int_t)file.st_ino,
                                 (json_int_t)file.st_size, (json_int_t)file.st_ctim.tv_sec,
                                 (json_int_t)file.st_ctim.tv_nsec);
    g_autofree char *note = vb_cache_path(folder, "hashes", key, "");
    g_autoptr(GBytes) known = vb_cache_fetch(note);
    if (known && g_bytes_get_size(known) == HASH_DIGITS)
        return g_strndup(g_bytes_get_data(known, NULL), HASH_DIGITS);
    char *hash = hash_contents(path, error);
    if (hash)
        vb_cache_store(note, hash, HASH_DIGITS);
    return hash;
}
