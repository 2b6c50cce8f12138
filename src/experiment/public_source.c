#include "experiment/public_source.h"

#include "base/options.h"
#include "measure/cache.h"

char *vb_public_sets_folder(const char *cache)
{
    g_autofree char *root = vb_cache_folder(cache);
    return g_build_filename(root, "sets", NULL);
}

struct vb_public_source *vb_public_source_new(const char *name, uint64_t rows, const char *cache,
                                              struct vb_error *error)
{
    struct vb_public_source *source = g_new0(struct vb_public_source, 1);
    if (!vb_catalogue_load(&source->catalogue, error) ||
        !(source->set = vb_catalogue_find(&source->catalogue, name, error))) {
        vb_public_source_free(source);
        return NULL;
    }
    const struct vb_public_set *set = source->set;
    g_autofree char *parent = vb_public_sets_folder(cache);
    g_autofree char *whole = vb_fetch_folder(set, set->rows, parent);
    bool takes_prefix =
        rows && vb_public_set_has_prefixes(set) && !vb_is_fetched(set, set->rows, whole);
    source->rows = takes_prefix ? MIN(rows, set->rows) : set->rows;
    source->folder = vb_fetch_folder(set, source->rows, parent);
    source->base = g_build_filename(source->folder, set->base, NULL);
    source->query = g_build_filename(source->folder, set->query, NULL);
    return source;
}

void vb_public_source_free(struct vb_public_source *source)
{
    if (!source)
        return;
    vb_catalogue_free(&source->catalogue);
    g_free(source->folder);
    g_free(source->base);
    g_free(source->query);
    g_free(source);
}

char *vb_public_source_identity(const struct vb_public_source *source)
{
    const struct vb_public_set *set = source->set;
    json_auto_t *key = json_pack("[ssI]", set->base, set->query, (json_int_t)set->rows);
    for (const struct vb_remote_file *file = set->files; file < set->files + set->file_count;
         file++)
        json_array_append_new(key, json_pack("[ss?s?]", file->url, file->md5, file->sha256));
    return vb_hash_json(key);
}

bool vb_public_source_fetch(struct vb_public_source *source, const struct vb_progress *progress,
                            struct vb_error *error)
{
    struct vb_fetch_params params = {0};
    struct vb_error *failure = &source->failure;
    if (!source->is_tried && vb_options_set_defaults(vb_fetch_options, &params, failure) &&
        vb_fetch(source->set, source->rows, source->folder, &params, progress, failure))
        failure->kind = VB_ERROR_NONE;
    source->is_tried = true;
    *error = *failure;
    return failure->kind == VB_ERROR_NONE;
}
