#include "data/uniform.h"

#include <math.h>
#include <string.h>

#include "data/produce.h"

/* Each generator makes raw bits first and maps them in a second loop, which vectorises. */
enum {
    BATCH = 256
};

static void fill_bits(struct vb_random *random, void *bytes, size_t size)
{
    struct vb_random local = *random;
    size_t at = 0;
    for (uint64_t bits; at + sizeof bits <= size; at += sizeof bits) {
        bits = vb_random_bits(&local);
        memcpy((char *)bytes + at, &bits, sizeof bits);
    }
    if (at < size)
        memcpy((char *)bytes + at, &(uint64_t){vb_random_bits(&local)}, size - at);
    *random = local;
}

void vb_fill_uniform(struct vb_random *random, float *values, size_t count, float low, float high)
{
    /* Half the span is added twice, because the whole may be too large for a float. */
    float step = (float)(((double)high - low) * 0x1p-25), top = nextafterf(high, low);
    uint32_t bits[BATCH];
    for (size_t done = 0; done < count; done += BATCH) {
        size_t size = MIN(count - done, BATCH);
        fill_bits(random, bits, size * sizeof *bits);
        for (size_t i = 0; i < size; i++) {
            float half = (float)(int32_t)(bits[i] >> 8) * step, value = low + half + half;
            values[done + i] = value < top ? value : top;
        }
    }
}

/* A 16-bit draw times the span, redrawn where that would favour some values (Lemire's method). */
static void fill_bytes(struct vb_random *random, uint8_t *values, size_t count, uint8_t low,
                       uint16_t span)
{
    if (span > UINT8_MAX) {
        fill_bits(random, values, count);
        return;
    }
    uint16_t bits[BATCH], unfair = (1U << 16) % span;
    for (size_t done = 0; done < count; done += BATCH) {
        size_t size = MIN(count - done, BATCH);
        fill_bits(random, bits, size * sizeof *bits);
        uint16_t redraws = 0;
        for (size_t i = 0; i < size; i++) {
            values[done + i] = low + ((uint32_t)bits[i] * span >> 16);
            redraws += (uint16_t)(bits[i] * span) < unfair;
        }
        for (size_t i = 0; redraws && i < size; i++)
            if ((uint16_t)(bits[i] * span) < unfair) {
                values[done + i] = low + vb_random_below(random, span);
                redraws--;
            }
    }
}

static void fill_integers(struct vb_random *random, int32_t *values, size_t count, int64_t low,
                          uint64_t span)
{
    struct vb_random local = *random;
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t)(low + (int64_t)vb_random_below(&local, span));
}

struct uniform {
    const struct vb_uniform_spec *spec;
    enum vb_dtype dtype;
};

static void make_row(const void *context, uint64_t number, void *row)
{
    const struct uniform *uniform = context;
    const struct vb_uniform_spec *spec = uniform->spec;
    struct vb_random random = vb_random_stream(spec->seed, number);
    if (uniform->dtype == VB_FLOAT32) {
        vb_fill_uniform(&random, row, spec->dim, (float)spec->min, (float)spec->max);
        return;
    }
    int64_t low = (int64_t)spec->min, span = (int64_t)spec->max - low + 1;
    if (uniform->dtype == VB_INT32)
        fill_integers(&random, row, spec->dim, low, span);
    else
        fill_bytes(&random, row, spec->dim, low, span);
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
    struct uniform uniform = {spec, !vb_dtype_is_integer(stored) ? VB_FLOAT32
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
