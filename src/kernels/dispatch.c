#include "kernels/kernels.h"

#include <glib.h>

#include "base/error.h"
#include "base/options.h"

extern const struct vb_kernels vb_kernels_scalar, vb_kernels_avx2, vb_kernels_avx512;

static const char *const isa_names[] = {"scalar", "avx2", "avx512", NULL};

const char *vb_isa_name(enum vb_isa isa)
{
    return isa_names[isa];
}

const struct vb_kernels *vb_kernels_for(enum vb_isa isa)
{
#ifdef __x86_64__
    /* Every CPU with AVX2, FMA and BMI2 has F16C too. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512vnni");
    if (isa == VB_ISA_AVX512 && avx512)
        return &vb_kernels_avx512;
    if (isa == VB_ISA_AVX2 && avx2)
        return &vb_kernels_avx2;
#endif
    return isa == VB_ISA_SCALAR ? &vb_kernels_scalar : NULL;
}

static bool read_cap(int *cap, struct vb_error *error)
{
    static const struct vb_option option = {.type = VB_OPTION_CHOICE, .choices = isa_names};
    const char *text = g_getenv("VECBENCH_ISA");
    *cap = VB_ISA_AVX512;
    if (!text || !*text || vb_option_set(&option, cap, text, error))
        return true;
    vb_error_prefix(error, "VECBENCH_ISA");
    return false;
}

bool vb_isa_check(struct vb_error *error)
{
    int cap = 0;
    return read_cap(&cap, error);
}

const struct vb_kernels *vb_kernels(void)
{
    static const struct vb_kernels *chosen;
    if (g_once_init_enter(&chosen)) {
        struct vb_error ignored;
        int isa = 0;
        read_cap(&isa, &ignored);
        while (!vb_kernels_for(isa))
            isa--;
        g_once_init_leave(&chosen, vb_kernels_for(isa));
    }
    return chosen;
}

enum vb_isa vb_isa(void)
{
    return vb_kernels()->isa;
}

bool vb_has_pair_product(void)
{
#ifdef __x86_64__
    return vb_isa() == VB_ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}
