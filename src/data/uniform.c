#include "data/uniform.h"

#include "data/produce.h"
#include "kernels/kernels.h"

#define UNIFORM_KERNELS vb_uniform_scalar
#include "data/uniform_body.h"

static const struct vb_uniform_kernels *choose_kernels(void)
{
#ifdef __x86_64__
    if (vb_isa() != VB_ISA_SCALAR)
        return vb_isa() == VB_ISA_AVX512 ? &vb_uniform_avx512 : &vb_uniform_avx2;
#endif
    return &vb_uniform_scalar;
}

void vb_fill_uniform(struct vb_random *random, float *values, size_t count, float low, float high)
{
    choose_kernels()->floats(vb_random_bits(random), values, count, low, high);
}

struct uniform {
    const struct vb_uniform_spec *spec;
    const struct vb_uniform_kernels *kernels;
    uint64_t first_key;
    enum vb_dtype dtype;
};

static void make_row(const void *context, uint64_t number, void *row)
{
    const struct uniform *uniform = context;
    const struct vb_uniform_spec *spec = uniform->spec;
    uint64_t key = uniform->first_key + number * spec->dim;
    if (uniform->dtype == VB_FLOAT32) {
        uniform->kernels->floats(key, row, spec->dim, (float)spec->min, (float)spec->max);
        return;
    }
    int64_t low = (int64_t)spec->min, last = (int64_t)spec->max - low;
    if (uniform->dtype == VB_INT32)
        uniform->kernels->integers(key, row, spec->dim, low, last);
    else
        uniform->kernels->bytes(key, row, spec->dim, low, last);
}

static bool check_bound(const char *name, const char *which, double bound, enum vb_dtype dtype,
                        struct vb_error *error)
{
    uint64_t cast = 0;
    struct vb_matrix from = {.data = &bound, .rows = 1, .dim = 1, .dtype = VB_FLOAT64};
    struct vb_matrix to = {.data = &cast, .rows = 1, .dim = 1, .dtype = dtype};
    return vb_convert_rows(&from, 0, &to, &(struct vb_conversion){.cut = true}, error) ||
           VB_FAIL(error, "%s: %s is %.15g, which does not fit %s", name, which, bound,
                   vb_dtype_name(dtype));
}

bool vb_uniform_file(const struct vb_uniform_spec *spec, const char *name, struct vb_error *error)
{
    if (spec->min > spec->max)
        return VB_FAIL(error, "min (%.15g) is above max (%.15g)", spec->min, spec->max);
    VB_AUTO_WRITER writer = {0};
    struct vb_matrix shape = {.rows = spec->rows, .dim = spec->dim, .dtype = VB_FLOAT32};
    if (!vb_writer_open(&writer, name, VB_CONTENT_BASE, &shape, error))
        return false;
    enum vb_dtype stored = writer.layout.dtype;
    struct uniform uniform = {.spec = spec,
                              .kernels = choose_kernels(),
                              .first_key = vb_random_stream(spec->seed, 0).state[0],
                              .dtype = !vb_dtype_is_integer(stored) ? VB_FLOAT32
                                       : vb_dtype_size(stored) == 1 ? stored
                                                                    : VB_INT32};
    struct vb_producer producer = {.make_row = make_row,
                                   .context = &uniform,
                                   .dtype = uniform.dtype,
                                   .progress = spec->progress};
    enum vb_dtype narrowest = stored == VB_UINT64 ? VB_INT32 : stored;
    return check_bound(name, "min", spec->min, narrowest, error) &&
           check_bound(name, "max", spec->max, narrowest, error) &&
           vb_produce(&producer, &writer, error) && vb_writer_commit(&writer, error);
}
