#include "service/catalog.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

static const char suffix[] = ".collection";

/* A finder that has waited this long is taken to be of a connection that has ended. */
static const double abandoned_seconds = 1;
static const unsigned most_finders = 512;

struct idle_finder {
    struct vb_finder *finder;
    uint64_t since_ns;
};

static void free_idle(void *idle)
{
    vb_finder_free(((struct idle_finder *)idle)->finder);
    g_free(idle);
}

static void clear_entry(void *data)
{
    struct vb_entry *entry = data;
    g_queue_clear_full(&entry->idle, free_idle);
    vb_collection_close(entry->collection);
    g_mutex_clear(&entry->lock);
}

void vb_entry_release(struct vb_entry *entry)
{
    g_atomic_rc_box_release_full(entry, clear_entry);
}

static char *folder_of(const struct vb_catalog *catalog, const char *name)
{
    return g_strconcat(catalog->folder, "/", name, suffix, NULL);
}

static bool add(struct vb_catalog *catalog, const char *name, json_t *fields,
                struct vb_error *error)
{
    g_autofree char *folder = folder_of(catalog, name);
    g_autoptr(vb_entry) entry = g_atomic_rc_box_new0(struct vb_entry);
    g_mutex_init(&entry->lock);
    entry->collection =
        vb_collection_open(folder, fields, catalog->settings, &catalog->setup, error);
    if (!entry->collection)
        return false;
    vb_collection_warn_with(entry->collection, catalog->warn);
    return g_hash_table_insert(catalog->entries, g_strdup(name), g_steal_pointer(&entry));
}

bool vb_catalog_open(struct vb_catalog *catalog, struct vb_error *error)
{
    const char *folder = catalog->folder;
    g_mutex_init(&catalog->lock);
    catalog->entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)vb_entry_release);
    catalog->lock_file = g_mkdir_with_parents(folder, 0700) == 0
                             ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                             : -1;
    if (catalog->lock_file < 0)
        return VB_FAIL_ERRNO(error, folder, "open the folder");
    if (flock(catalog->lock_file, LOCK_EX | LOCK_NB) != 0)
        return VB_FAIL(error, "%s: another server is using this folder", folder);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *file = NULL; listing && (file = g_dir_read_name(listing));) {
        if (!g_str_has_suffix(file, suffix))
            continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(suffix));
        /* A creation or a deletion that was cut short leaves a folder with no collection. */
        if (!add(catalog, name, NULL, error) && error->kind != VB_ERROR_UNSUPPORTED)
            return false;
    }
    return true;
}

void vb_catalog_close(struct vb_catalog *catalog)
{
    g_hash_table_unref(catalog->entries);
    g_mutex_clear(&catalog->lock);
    if (catalog->lock_file >= 0)
        close(catalog->lock_file);
}

static bool check_name(const char *name, struct vb_error *error)
{
    size_t length = name ? strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-") : 0;
    return (length && length <= VB_MAX_NAME_BYTES && !name[length]) ||
           VB_BAD_USAGE(error, "a collection's name is 1 to %d letters, digits, '_' or '-'",
                        VB_MAX_NAME_BYTES);
}

bool vb_catalog_create(struct vb_catalog *catalog, const char *name, json_t *fields,
                       struct vb_error *error)
{
    VB_HOLD(&catalog->lock);
    if (!check_name(name, error))
        return false;
    if (g_hash_table_contains(catalog->entries, name)) {
        vb_error_set(error, VB_ERROR_REJECTED, "the collection '%s' exists already", name);
        return false;
    }
    if (g_hash_table_size(catalog->entries) >= VB_MAX_COLLECTIONS)
        return VB_BAD_USAGE(error, "the limit is %d collections", VB_MAX_COLLECTIONS);
    g_autofree char *folder = folder_of(catalog, name);
    bool is_new = !g_file_test(folder, G_FILE_TEST_EXISTS);
    if (add(catalog, name, fields ? fields : json_null(), error))
        return true;
    if (is_new)
        vb_store_delete(folder, &(struct vb_error){0});
    return false;
}

/* With the lock. */
static struct vb_entry *find(const struct vb_catalog *catalog, const char *name,
                             struct vb_error *error)
{
    if (!check_name(name, error))
        return NULL;
    struct vb_entry *entry = g_hash_table_lookup(catalog->entries, name);
    if (!entry)
        vb_error_set(error, VB_ERROR_REJECTED, "there is no collection '%s'", name);
    return entry ? g_atomic_rc_box_acquire(entry) : NULL;
}

struct vb_entry *vb_catalog_find(struct vb_catalog *catalog, const char *name,
                                 struct vb_error *error)
{
    VB_HOLD(&catalog->lock);
    return find(catalog, name, error);
}

bool vb_catalog_drop(struct vb_catalog *catalog, const char *name, struct vb_error *error)
{
    g_mutex_lock(&catalog->lock);
    g_autoptr(vb_entry) entry = find(catalog, name, error); /* closing it may wait for a merge */
    g_autofree char *folder = entry ? folder_of(catalog, name) : NULL;
    bool ok =
        entry && vb_store_delete(folder, error) && g_hash_table_remove(catalog->entries, name);
    g_mutex_unlock(&catalog->lock);
    return ok;
}

json_t *vb_catalog_names(struct vb_catalog *catalog)
{
    VB_HOLD(&catalog->lock);
    g_autoptr(GList) sorted =
        g_list_sort(g_hash_table_get_keys(catalog->entries), (GCompareFunc)strcmp);
    json_t *names = json_array();
    for (const GList *item = sorted; item; item = item->next)
        json_array_append_new(names, json_string(item->data));
    return names;
}

bool vb_catalog_check_merges(struct vb_catalog *catalog, struct vb_error *error)
{
    VB_HOLD(&catalog->lock);
    g_autoptr(GList) entries = g_hash_table_get_values(catalog->entries);
    for (const GList *item = entries; item; item = item->next)
        if (!vb_collection_check_merges(((struct vb_entry *)item->data)->collection, error))
            return false;
    return true;
}

bool vb_entry_add_index(struct vb_entry *entry, const char *name, enum vb_metric metric,
                        struct vb_error *error)
{
    VB_HOLD(&entry->lock);
    enum vb_metric unused = VB_L2;
    const char *known = vb_collection_index(entry->collection, &unused);
    if (known)
        vb_error_set(error, VB_ERROR_REJECTED, "the collection has its one index, '%s'", known);
    return !known && vb_collection_add_index(entry->collection, name, metric, error);
}

static bool has_abandoned_finder(struct vb_entry *entry)
{
    const struct idle_finder *oldest = g_queue_peek_tail(&entry->idle);
    return oldest && (entry->idle.length >= most_finders ||
                      vb_seconds_since(oldest->since_ns) > abandoned_seconds);
}

/* With the lock. */
static struct idle_finder *take_finder(struct vb_entry *entry)
{
    for (GList *link = entry->idle.head; link; link = link->next) {
        struct idle_finder *idle = link->data;
        if (vb_finder_is_of_this_thread(idle->finder)) {
            g_queue_delete_link(&entry->idle, link);
            return idle;
        }
    }
    if (has_abandoned_finder(entry))
        return g_queue_pop_tail(&entry->idle);
    return g_memdup2(&(struct idle_finder){vb_finder_new(), 0}, sizeof(struct idle_finder));
}

bool vb_entry_search(struct vb_entry *entry, const char *index, struct vb_lookup *lookup,
                     enum vb_metric *metric, struct vb_error *error)
{
    g_mutex_lock(&entry->lock);
    bool exists = g_strcmp0(vb_collection_index(entry->collection, metric), index) == 0;
    struct idle_finder *idle = exists ? take_finder(entry) : NULL;
    g_mutex_unlock(&entry->lock);
    if (!exists) {
        vb_error_set(error, VB_ERROR_REJECTED, "there is no index '%.200s'", index);
        return false;
    }
    bool ok = vb_collection_search(entry->collection, idle->finder, lookup, error);
    idle->since_ns = vb_now_ns();
    g_mutex_lock(&entry->lock);
    g_queue_push_head(&entry->idle, idle);
    g_mutex_unlock(&entry->lock);
    return ok;
}

void vb_entry_drop_abandoned_finders(struct vb_entry *entry)
{
    VB_HOLD(&entry->lock);
    while (has_abandoned_finder(entry))
        free_idle(g_queue_pop_tail(&entry->idle));
}
