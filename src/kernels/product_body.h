/* What gemm and cdist need beyond the tiles. Part of table_body.h. */
#include "kernels/simd_math.h"

static void power_sums(float power, const float *a, const void *const *rows, size_t count,
                       size_t dim, float *sums)
{
    for (size_t r = 0; r < count; r++) {
        const float *b = rows[r];
        vf total = {0};
        size_t i = 0;
        for (; i + VF_LANES <= dim; i += VF_LANES)
            total += vf_pow(vf_abs(vf_load(a + i) - vf_load(b + i)), power);
        if (i < dim)
            total += vf_pow(vf_abs(vf_load_first(a + i, dim - i) - vf_load_first(b + i, dim - i)),
                            power);
        sums[r] = vf_sum(total);
    }
}

static void root(const float *restrict sums, float power, float *restrict to, size_t count)
{
    if (power == 2) {
        for (size_t i = 0; i < count; i++)
            to[i] = sqrtf(sums[i]);
        return;
    }
    for (size_t i = 0; i < count; i += VF_LANES) {
        size_t lanes = count - i < VF_LANES ? count - i : VF_LANES;
        vf_store_first(to + i, vf_pow(vf_load_first(sums + i, lanes), 1 / power), lanes);
    }
}

static void blend(const float *sums, float alpha, const float *old, float beta, float *to,
                  size_t count)
{
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        vf_store(to + i, vf_fma(vf_load(sums + i), vf_set(alpha),
                                old ? vf_load(old + i) * beta : vf_set(0)));
    if (i < count)
        vf_store_first(to + i,
                       vf_fma(vf_load_first(sums + i, count - i), vf_set(alpha),
                              old ? vf_load_first(old + i, count - i) * beta : vf_set(0)),
                       count - i);
}
