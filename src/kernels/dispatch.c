#include "kernels/kernels.h"

#include <glib.h>
#include <sys/auxv.h>

#include "base/error.h"
#include "base/options.h"

extern const struct vb_kernels vb_kernels_scalar;

#ifdef __aarch64__
extern const struct vb_kernels vb_kernels_neon, vb_kernels_dotprod;

static const char *const isa_names[] = {"scalar", "neon", "neon-dotprod", NULL};
static const struct vb_kernels *const tables[] = {&vb_kernels_scalar, &vb_kernels_neon,
                                                  &vb_kernels_dotprod};

static enum vb_isa widest_isa(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? VB_ISA_DOTPROD : VB_ISA_NEON;
}
#else
extern const struct vb_kernels vb_kernels_avx2, vb_kernels_avx512;

static const char *const isa_names[] = {"scalar", "avx2", "avx512", NULL};
static const struct vb_kernels *const tables[] = {&vb_kernels_scalar, &vb_kernels_avx2,
                                                  &vb_kernels_avx512};

static enum vb_isa widest_isa(void)
{
    /* Every CPU with AVX2, FMA and BMI2 has F16C too. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return VB_ISA_SCALAR;
    bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return avx512 ? VB_ISA_AVX512 : VB_ISA_AVX2;
}
#endif

const char *vb_isa_name(enum vb_isa isa)
{
    return isa_names[isa];
}

const struct vb_kernels *vb_kernels_for(enum vb_isa isa)
{
    return isa <= widest_isa() ? tables[isa] : NULL;
}

static bool read_cap(int *cap, struct vb_error *error)
{
    static const struct vb_option option = {.type = VB_OPTION_CHOICE, .choices = isa_names};
    const char *text = g_getenv("VECBENCH_ISA");
    *cap = VB_ISA_COUNT - 1;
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
        g_once_init_leave(&chosen, tables[MIN((enum vb_isa)isa, widest_isa())]);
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
