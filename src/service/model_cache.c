/* Two files that only grow: values, and a short entry for each. Opening reads the entries alone,
 * and values are read rather than mapped, so a large cache costs a small job neither time nor
 * memory. */
#include "service/model_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"

#define SHELF "models-1" /* the number is the format's version */

enum {
    READ_AHEAD_BYTES = 1 << 17
};

struct entry {
    XXH128_hash_t key;
    uint64_t offset;
    uint32_t size, checksum;
};

struct vb_model_cache {
    char *keys_path, *values_path;
    GHashTable *entries;
    GPtrArray *blocks; /* which hold the entries */
    int reader;        /* of values; -1 until needed */

    GByteArray *window; /* the values that were read last */
    uint64_t window_offset, last_end;
};

static guint hash_entry(const void *entry)
{
    return (guint)((const struct entry *)entry)->key.low64;
}

static gboolean same_key(const void *a, const void *b)
{
    return XXH128_isEqual(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

static uint32_t checksum_of(const struct entry *entry, const void *value)
{
    return (uint32_t)XXH3_64bits_withSeed(value, entry->size, entry->key.low64);
}

/* Takes the block. A later entry replaces an earlier one, which may be damaged. */
static void adopt(struct vb_model_cache *cache, struct entry *block, size_t count)
{
    g_ptr_array_add(cache->blocks, block);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(cache->entries, &block[i]);
}

struct vb_model_cache *vb_model_cache_open(const char *root, const char *kind, const char *model)
{
    g_autofree char *stem = g_strdup_printf("%s/" SHELF "/%s-%016" PRIx64, root, kind,
                                            XXH3_64bits(model, strlen(model)));
    struct vb_model_cache *cache = g_new(struct vb_model_cache, 1);
    *cache = (struct vb_model_cache){.keys_path = g_strconcat(stem, ".keys", NULL),
                                     .values_path = g_strconcat(stem, ".values", NULL),
                                     .entries = g_hash_table_new(hash_entry, same_key),
                                     .blocks = g_ptr_array_new_with_free_func(g_free),
                                     .reader = -1,
                                     .window = g_byte_array_new()};
    char *bytes = NULL;
    size_t size = 0;
    if (g_file_get_contents(cache->keys_path, &bytes, &size, NULL))
        adopt(cache, (struct entry *)bytes, size / sizeof(struct entry));
    return cache;
}

void vb_model_cache_close(struct vb_model_cache *cache)
{
    if (!cache)
        return;
    if (cache->reader >= 0)
        close(cache->reader);
    g_free(cache->keys_path);
    g_free(cache->values_path);
    g_hash_table_unref(cache->entries);
    g_ptr_array_unref(cache->blocks);
    g_byte_array_unref(cache->window);
    g_free(cache);
}

static bool in_window(const struct vb_model_cache *cache, const struct entry *entry)
{
    return entry->offset >= cache->window_offset && entry->size <= cache->window->len &&
           entry->offset - cache->window_offset <= cache->window->len - entry->size;
}

/* A rerun asks in much the order of the first run, so reading on pays when that is seen. */
static void move_window(struct vb_model_cache *cache, const struct entry *entry)
{
    if (cache->reader < 0)
        cache->reader = open(cache->values_path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    if (fstat(cache->reader, &file) != 0 || entry->size > file.st_size)
        return;
    size_t wanted = MAX(entry->size, entry->offset == cache->last_end ? READ_AHEAD_BYTES : 0);
    g_byte_array_set_size(cache->window, wanted);
    ssize_t got = pread(cache->reader, cache->window->data, wanted, (off_t)entry->offset);
    g_byte_array_set_size(cache->window, MAX(got, 0));
    cache->window_offset = entry->offset;
}

const char *vb_model_cache_find(struct vb_model_cache *cache, const char *input, size_t *size)
{
    struct entry wanted = {.key = XXH3_128bits(input, strlen(input))};
    const struct entry *entry = cache ? g_hash_table_lookup(cache->entries, &wanted) : NULL;
    if (!entry)
        return NULL;
    if (!in_window(cache, entry))
        move_window(cache, entry);
    if (!entry->size || !in_window(cache, entry))
        return NULL;
    const char *value = (const char *)cache->window->data + (entry->offset - cache->window_offset);
    cache->last_end = entry->offset + entry->size;
    *size = entry->size;
    return checksum_of(entry, value) == entry->checksum ? value : NULL;
}

static bool write_at(int fd, const char *path, const char *bytes, size_t size, off_t offset,
                     struct vb_error *error)
{
    for (ssize_t put = 0; size; bytes += put, offset += put, size -= (size_t)put)
        if ((put = pwrite(fd, bytes, size, offset)) < 0)
            return VB_FAIL_ERRNO(error, path, "write");
    return true;
}

/* Values go first, so that an entry never names what is not there yet. */
static bool append(const struct vb_model_cache *cache, int keys, struct entry *block, size_t count,
                   const void *values, struct vb_error *error)
{
    int fd = open(cache->values_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return VB_FAIL_ERRNO(error, cache->values_path, "open");
    off_t end = lseek(fd, 0, SEEK_END);
    bool ok = write_at(fd, cache->values_path, values, count * block->size, end, error);
    close(fd);
    for (size_t i = 0; i < count; i++)
        block[i].offset = (uint64_t)end + i * block->size;
    off_t whole = lseek(keys, 0, SEEK_END) / (off_t)sizeof *block * (off_t)sizeof *block;
    return ok &&
           write_at(keys, cache->keys_path, (char *)block, count * sizeof *block, whole, error);
}

bool vb_model_cache_store(struct vb_model_cache *cache, const char *const *inputs, size_t count,
                          const void *values, size_t size, struct vb_error *error)
{
    if (!cache)
        return true;
    g_autofree struct entry *block = g_new(struct entry, count);
    for (size_t i = 0; i < count; i++) {
        block[i] = (struct entry){.key = XXH3_128bits(inputs[i], strlen(inputs[i])), .size = size};
        block[i].checksum = checksum_of(&block[i], (const char *)values + i * size);
    }
    g_autofree char *shelf = g_path_get_dirname(cache->keys_path);
    if (g_mkdir_with_parents(shelf, 0700) != 0) /* replies tell of the user's texts */
        return VB_FAIL_ERRNO(error, shelf, "create");
    int keys = open(cache->keys_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (keys < 0)
        return VB_FAIL_ERRNO(error, cache->keys_path, "open");
    flock(keys, LOCK_EX); /* where there are no locks, a clash fails the checksum */
    bool ok = append(cache, keys, block, count, values, error);
    close(keys);
    if (ok)
        adopt(cache, g_steal_pointer(&block), count);
    return ok;
}
