/* A checkpoint of `truth`, for three queries: of their nearest rows, and of those within a radius.
 */
#include <xxhash.h>

#include "base/matrix.h"
#include "exact/checkpoint.h"
#include "fuzz.h"

/* The linker puts these in place of the hashes, which would turn away every mutation.
 * NOLINTBEGIN(bugprone-reserved-identifier) */
XXH64_hash_t __wrap_XXH3_64bits_withSeed(const void *bytes, size_t size, XXH64_hash_t seed)
{
    (void)bytes, (void)size, (void)seed;
    return 0;
}

XXH128_hash_t __wrap_XXH3_128bits(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    return (XXH128_hash_t){0};
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void resume(const char *path, size_t k)
{
    const struct vb_matrix queries = {.rows = 3, .dim = 4, .dtype = VB_FLOAT32};
    VB_AUTO_FOUND found = {0};
    struct vb_error error;
    REQUIRE(
        vb_found_init(&found, VB_FLOAT32, &queries, &(struct vb_truth_spec){.k = k}, 1e9, &error));
    if (!vb_checkpoint_load(path, "job", &found, &error))
        return;
    vb_found_add(&found, 1, &(struct vb_scored){.id = 7}, 1);
    VB_AUTO_NEIGHBORS nearest = {0};
    struct vb_ranges ranges = {0};
    REQUIRE(k ? vb_found_nearest(&found, false, &nearest, &error)
              : vb_found_ranges(&found, &ranges, &error));
    vb_ranges_free(&ranges);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *path = scratch_file("input.checkpoint", bytes, size);
    resume(path, 12);
    resume(path, 0);
    return 0;
}
