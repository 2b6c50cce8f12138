/* A YAML file for `ops generate --cases`. */
#include "fuzz.h"
#include "ops/recipe.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *path = scratch_file("input.yaml", bytes, size);
    g_autoptr(GArray) recipes = g_array_new(FALSE, FALSE, sizeof(struct vb_recipe));
    struct vb_error error;
    if (vb_recipes_load(path, recipes, &error))
        REQUIRE(recipes->len <= VB_MAX_GENERATED_CASES);
    return 0;
}
