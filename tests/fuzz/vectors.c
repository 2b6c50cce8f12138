/* The first line is a suffix with any options, and the rest a file of vectors or neighbours. HDF5
 * and Parquet are left out: their libraries parse them. */
#include "data/inspect.h"
#include "formats/rows.h"
#include "fuzz.h"
#include "vecbench/files.h"

static bool is_our_suffix(const char *suffix)
{
    size_t length = strspn(suffix, G_CSET_a_2_z G_CSET_DIGITS ".-:=,");
    return length < 64 && !suffix[length] && !strstr(suffix, ".h5") && !strstr(suffix, ".hdf5") &&
           !strstr(suffix, ".parquet");
}

/* Loading, mapping and streaming are three paths, which must see the same rows. */
static void read_as_vectors(const char *path)
{
    struct vb_error error;
    struct vb_matrix loaded = {0}, mapped = {0}, prefix = {0};
    struct vb_inspection streamed;
    bool loads = vb_matrix_load(&loaded, path, VB_ROLE_ANY, 0, &error);
    bool maps = vb_matrix_map(&mapped, path, VB_ROLE_ANY, 0, &error);
    bool streams = vb_inspect(path, NULL, NULL, &streamed, &error);
    bool starts = vb_matrix_load(&prefix, path, VB_ROLE_ANY, 2, &error);
    uint64_t hash = maps ? vb_matrix_hash(&mapped) : 0;
    if (loads) {
        REQUIRE(maps && vb_matrix_hash(&loaded) == hash);
        REQUIRE(streams && streamed.rows == loaded.rows && streamed.hash == hash);
        REQUIRE(starts && prefix.rows == MIN(loaded.rows, 2));
    }
    vb_matrix_free(&loaded);
    vb_matrix_free(&mapped);
    vb_matrix_free(&prefix);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *suffix = take_line(&bytes, &size), *name = g_strconcat("input", suffix, NULL);
    if (!is_our_suffix(suffix))
        return 0;
    g_autofree char *path = scratch_path(name), *bare = g_strndup(name, strcspn(name, ":"));
    g_autofree char *file = scratch_file(bare, bytes, size);
    read_as_vectors(path);
    struct vb_error error;
    struct vb_neighbors neighbors = {0};
    if (vb_neighbors_load(&neighbors, path, &error))
        vb_neighbors_free(&neighbors);
    unlink(file);
    return 0;
}
