/* A user's catalogue of datasets. It is read, and nothing is fetched. */
#include "data/catalogue.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *path = scratch_file("catalogue.yaml", bytes, size);
    g_setenv("VECBENCH_CATALOGUE", path, FALSE);
    VB_AUTO_CATALOGUE catalogue = {0};
    struct vb_error error;
    if (!vb_catalogue_load(&catalogue, &error))
        return 0;
    for (size_t i = 0; i < catalogue.sets->len; i++) {
        const struct vb_public_set *set = &g_array_index(catalogue.sets, struct vb_public_set, i);
        vb_public_set_bytes(set, set->rows);
        /* Each becomes part of a path that is written. */
        REQUIRE(!strchr(set->name, '/') && strcmp(set->name, "..") != 0);
        for (size_t j = 0; j < set->file_count; j++)
            REQUIRE(!strchr(set->files[j].name, '/') && strcmp(set->files[j].name, "..") != 0);
    }
    return 0;
}
