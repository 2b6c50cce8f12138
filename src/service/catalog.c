#include "service/catalog.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"

static const char suffix[] = ".collection";

static void clear_entry(void *data)
{
    struct vb_entry *entry = data;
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

static bool refuse_unknown(const char *name, struct vb_error *error)
{
    vb_error_set(error, VB_ERROR_REJECTED, "there is no collection '%s'", name);
    return false;
}

struct vb_entry *vb_catalog_find(struct vb_catalog *catalog, const char *name,
                                 struct vb_error *error)
{
    if (!check_name(name, error))
        return NULL;
    VB_HOLD(&catalog->lock);
    struct vb_entry *entry = g_hash_table_lookup(catalog->entries, name);
    if (!entry)
        refuse_unknown(name, error);
    return entry ? g_atomic_rc_box_acquire(entry) : NULL;
}

bool vb_catalog_drop(struct vb_catalog *catalog, const char *name, struct vb_entry *entry,
                     struct vb_error *error)
{
    VB_HOLD(&catalog->lock);
    if (entry->is_dropped)
        return refuse_unknown(name, error);
    g_autofree char *folder = folder_of(catalog, name);
    if (!vb_store_delete(folder, error))
        return false;
    entry->is_dropped = true;
    return g_hash_table_remove(catalog->entries, name);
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

const char *vb_entry_index(struct vb_entry *entry, enum vb_metric *metric)
{
    VB_HOLD(&entry->lock);
    return vb_collection_index(entry->collection, metric);
}
