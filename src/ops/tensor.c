#include "ops/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "formats/gguf.h"

/* The 16-bit relative tolerances are one unit in the last place, which admits truncation. */
const struct vb_element_info vb_elements[VB_ELEMENTS] = {
    [VB_ELEMENT_UNSET] = {"unset", "unset", 1, false, UINT32_MAX, 0, {0, 0}},
    [VB_ELEMENT_F32] = {"F32", "float32", 4, true, VB_GGUF_TENSOR_F32, 13, {1e-5, 1e-4}},
    [VB_ELEMENT_F16] = {"F16", "float16", 2, true, VB_GGUF_TENSOR_F16, 12, {1.5e-3, 1e-3}},
    [VB_ELEMENT_BF16] = {"BF16", "bfloat16", 2, true, VB_GGUF_TENSOR_BF16, 19, {1.5e-3, 8e-3}},
    [VB_ELEMENT_F64] = {"F64", "float64", 8, true, VB_GGUF_TENSOR_F64, 14, {1e-10, 1e-9}},
    [VB_ELEMENT_I8] = {"I8", "int8", 1, false, VB_GGUF_TENSOR_I8, 3, {0, 0}},
    [VB_ELEMENT_I16] = {"I16", "int16", 2, false, VB_GGUF_TENSOR_I16, 4, {0, 0}},
    [VB_ELEMENT_I32] = {"I32", "int32", 4, false, VB_GGUF_TENSOR_I32, 5, {0, 0}},
    [VB_ELEMENT_I64] = {"I64", "int64", 8, false, VB_GGUF_TENSOR_I64, 6, {0, 0}},
    [VB_ELEMENT_BOOL] = {"BOOL", "bool", 1, false, VB_GGUF_TENSOR_BOOL, 2, {0, 0}},
};

enum {
    F16_FRACTION = 10,
    BF16_FRACTION = 7,
    F64_FRACTION = 52,
    F64_BIAS = 1023,
    MAX_INTERLEAVED_SPAN = 1 << 25 /* or a damaged shape could take minutes to check */
};

#define ALWAYS_INLINE static inline __attribute__((always_inline))

union bits {
    double real;
    uint64_t word;
};

/* A 16-bit float with `fraction` bits of fraction, as a double. */
ALWAYS_INLINE double widen(uint16_t half, int fraction)
{
    int bias = (1 << (14 - fraction)) - 1;
    uint64_t magnitude = half & 0x7fff, infinity = 0x7fffU >> fraction << fraction;
    union bits value = {.word = magnitude << (F64_FRACTION - fraction)};
    value.real *= ldexp(1, F64_BIAS - bias);
    value.word |= magnitude >= infinity ? UINT64_C(0x7ff) << F64_FRACTION : 0;
    value.word |= (uint64_t)(half >> 15) << 63;
    return value.real;
}

ALWAYS_INLINE uint16_t narrow(double real, int fraction)
{
    int bias = (1 << (14 - fraction)) - 1, dropped = F64_FRACTION - fraction;
    uint64_t infinity = 0x7fffU >> fraction << fraction;
    union bits value = {real}, size = {fabs(real)};
    uint64_t below_half = (UINT64_C(1) << (dropped - 1)) - 1, odd = size.word >> dropped & 1;
    uint64_t normal =
        ((size.word + below_half + odd) >> dropped) - ((uint64_t)(F64_BIAS - bias) << fraction);
    /* Adding 2^52 rounds to a whole number and leaves it in the low bits. */
    union bits subnormal = {size.real * ldexp(1, bias - 1 + fraction) + 0x1p52};
    uint64_t magnitude = size.real < ldexp(1, 1 - bias) ? subnormal.word : MIN(normal, infinity);
    return (uint16_t)(isnan(real) ? 0x7fff : magnitude | value.word >> 63 << 15);
}

static inline int64_t to_integer(double real)
{
    return real >= -0x1p63 && real < 0x1p63 ? (int64_t)real : INT64_MIN;
}

ALWAYS_INLINE void read_items(enum vb_element type, const void *at, int64_t stride, int64_t count,
                              double *restrict values)
{
#define READ_AS(stored, conversion)                     \
    for (int64_t i = 0; i < count; i++) {               \
        stored item = ((const stored *)at)[i * stride]; \
        values[i] = conversion;                         \
    }                                                   \
    break
    switch (type) {
    case VB_ELEMENT_F32:
        READ_AS(float, item);
    case VB_ELEMENT_F16:
        READ_AS(uint16_t, widen(item, F16_FRACTION));
    case VB_ELEMENT_BF16:
        READ_AS(uint16_t, widen(item, BF16_FRACTION));
    case VB_ELEMENT_F64:
        READ_AS(double, item);
    case VB_ELEMENT_I16:
        READ_AS(int16_t, item);
    case VB_ELEMENT_I32:
        READ_AS(int32_t, item);
    case VB_ELEMENT_I64:
        READ_AS(int64_t, (double)item);
    default:
        READ_AS(int8_t, item);
    }
}

ALWAYS_INLINE void write_items(enum vb_element type, void *at, int64_t stride, int64_t count,
                               const double *restrict values)
{
#define WRITE_AS(stored, conversion)                       \
    for (int64_t i = 0; i < count; i++)                    \
        ((stored *)at)[i * stride] = (stored)(conversion); \
    break
    switch (type) {
    case VB_ELEMENT_F32:
        WRITE_AS(float, values[i]);
    case VB_ELEMENT_F16:
        WRITE_AS(uint16_t, narrow(values[i], F16_FRACTION));
    case VB_ELEMENT_BF16:
        WRITE_AS(uint16_t, narrow(values[i], BF16_FRACTION));
    case VB_ELEMENT_F64:
        WRITE_AS(double, values[i]);
    case VB_ELEMENT_I16:
        WRITE_AS(int16_t, to_integer(values[i]));
    case VB_ELEMENT_I32:
        WRITE_AS(int32_t, to_integer(values[i]));
    case VB_ELEMENT_I64:
        WRITE_AS(int64_t, to_integer(values[i]));
    default:
        WRITE_AS(int8_t, to_integer(values[i]));
    }
}

/* A constant stride lets the compiler use vectors. */
VB_CLONED static void read_run(enum vb_element type, const void *at, int64_t stride, int64_t count,
                               double *restrict values)
{
    if (stride == 1)
        read_items(type, at, 1, count, values);
    else
        read_items(type, at, stride, count, values);
}

VB_CLONED static void write_run(enum vb_element type, void *at, int64_t stride, int64_t count,
                                const double *restrict values)
{
    if (stride == 1)
        write_items(type, at, 1, count, values);
    else
        write_items(type, at, stride, count, values);
}

void *vb_tensor_at(const struct vb_tensor *tensor, int64_t index)
{
    int64_t offset = 0;
    for (int d = tensor->rank - 1; d >= 0 && index; d--) {
        offset += index % tensor->shape[d] * tensor->strides[d];
        index /= tensor->shape[d];
    }
    return (char *)tensor->data + offset * (int64_t)vb_elements[tensor->type].size;
}

/* How many of the elements from `first` up to `end` lie in the row of the first. */
static int64_t run_length(const struct vb_tensor *tensor, int64_t first, int64_t end)
{
    int64_t width = vb_size_from_end(tensor, 1);
    return MIN(end - first, width - first % width);
}

void vb_tensor_read(const struct vb_tensor *tensor, int64_t first, int64_t count, double *values)
{
    for (int64_t done = 0, run = 0; done < count; done += run) {
        run = run_length(tensor, first + done, first + count);
        read_run(tensor->type, vb_tensor_at(tensor, first + done), vb_stride_from_end(tensor, 1),
                 run, values + done);
    }
}

void vb_tensor_write(const struct vb_tensor *tensor, int64_t first, int64_t count,
                     const double *values)
{
    for (int64_t done = 0, run = 0; done < count; done += run) {
        run = run_length(tensor, first + done, first + count);
        write_run(tensor->type, vb_tensor_at(tensor, first + done), vb_stride_from_end(tensor, 1),
                  run, values + done);
    }
}

int64_t vb_tensor_integer(const struct vb_tensor *tensor, int64_t index)
{
    if (tensor->type == VB_ELEMENT_I64)
        return *(const int64_t *)vb_tensor_at(tensor, index);
    double value = 0;
    vb_tensor_read(tensor, index, 1, &value);
    return to_integer(value);
}

static inline void copy_items(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                              int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
}

static void copy_row(const struct vb_tensor *to, const struct vb_tensor *from, int64_t first)
{
    char *target = vb_tensor_at(to, first), *source = vb_tensor_at(from, first);
    int64_t to_stride = vb_stride_from_end(to, 1), from_stride = vb_stride_from_end(from, 1);
    int64_t width = vb_size_from_end(to, 1), size = (int64_t)vb_elements[to->type].size;
    if (to_stride == 1 && from_stride == 1)
        memcpy(target, source, (size_t)(width * size));
    else if (size == 2) /* a constant size spares a call for each element */
        copy_items(target, to_stride, source, from_stride, width, 2);
    else if (size == 4)
        copy_items(target, to_stride, source, from_stride, width, 4);
    else
        copy_items(target, to_stride, source, from_stride, width, size);
}

void vb_tensor_copy(const struct vb_tensor *to, const struct vb_tensor *from)
{
    int64_t count = vb_tensor_count(to);
    if (to->type == from->type) {
        for (int64_t first = 0; first < count; first += vb_size_from_end(to, 1))
            copy_row(to, from, first);
        return;
    }
    double values[VB_TENSOR_CHUNK] = {0};
    for (int64_t first = 0; first < count; first += VB_TENSOR_CHUNK) {
        vb_tensor_read(from, first, MIN(VB_TENSOR_CHUNK, count - first), values);
        vb_tensor_write(to, first, MIN(VB_TENSOR_CHUNK, count - first), values);
    }
}

void vb_tensor_set_dense_strides(struct vb_tensor *tensor)
{
    int64_t stride = 1;
    for (int d = tensor->rank - 1; d >= 0; d--) {
        tensor->strides[d] = stride;
        stride *= MAX(tensor->shape[d], 1);
    }
}

bool vb_tensor_is_dense(const struct vb_tensor *tensor)
{
    struct vb_tensor dense = *tensor;
    vb_tensor_set_dense_strides(&dense);
    for (int d = 0; d < tensor->rank; d++)
        if (tensor->shape[d] > 1 && tensor->strides[d] != dense.strides[d])
            return vb_tensor_count(tensor) == 0;
    return true;
}

struct vb_tensor vb_tensor_unbroadcast(const struct vb_tensor *tensor)
{
    struct vb_tensor cut = *tensor;
    for (int d = 0; d < cut.rank; d++)
        if (cut.strides[d] == 0)
            cut.shape[d] = MIN(cut.shape[d], 1);
    return cut;
}

struct vb_tensor vb_tensor_as_stored(const struct vb_tensor *tensor)
{
    struct vb_tensor stored = vb_tensor_unbroadcast(tensor);
    vb_tensor_set_dense_strides(&stored);
    for (int d = 0; d < stored.rank; d++) {
        stored.shape[d] = tensor->shape[d];
        stored.strides[d] = tensor->strides[d] ? stored.strides[d] : 0;
    }
    return stored;
}

size_t vb_tensor_stored_bytes(const struct vb_tensor *tensor)
{
    struct vb_tensor cut = vb_tensor_unbroadcast(tensor);
    return (size_t)vb_tensor_count(&cut) * vb_elements[cut.type].size;
}

int64_t vb_tensor_span(const struct vb_tensor *tensor, int64_t *origin)
{
    int64_t span = 1;
    *origin = 0;
    if (vb_tensor_count(tensor) == 0)
        return 0;
    for (int d = 0; d < tensor->rank; d++) {
        int64_t reach = (tensor->shape[d] - 1) * llabs(tensor->strides[d]);
        span += reach;
        *origin += tensor->strides[d] < 0 ? reach : 0;
    }
    return span;
}

bool vb_tensor_check_shape(const struct vb_tensor *tensor, struct vb_error *error)
{
    double bytes = (double)vb_elements[tensor->type].size;
    for (int d = 0; d < tensor->rank; d++) {
        if (tensor->shape[d] < 0)
            return VB_FAIL(error, "shape %s has a negative size",
                           vb_list_text(tensor->shape, tensor->rank).text);
        bytes *= (double)MAX(tensor->shape[d], 1);
    }
    if (bytes > (double)VB_MAX_TENSOR_BYTES)
        return VB_FAIL(error, "shape %s overflows the limit of %" PRId64 " GiB for a tensor",
                       vb_list_text(tensor->shape, tensor->rank).text, VB_MAX_TENSOR_BYTES >> 30);
    return true;
}

/* True if each axis steps over all those of a smaller stride, as in any slice of a dense array. */
static bool strides_nest(const struct vb_tensor *tensor)
{
    for (int d = 0; d < tensor->rank; d++) {
        int64_t inner_reach = 0;
        for (int e = 0; e < tensor->rank; e++)
            if (e != d && llabs(tensor->strides[e]) <= llabs(tensor->strides[d]))
                inner_reach += (tensor->shape[e] - 1) * llabs(tensor->strides[e]);
        if (tensor->shape[d] > 1 && llabs(tensor->strides[d]) <= inner_reach)
            return false;
    }
    return true;
}

/* Axes can interleave without meeting, and only visiting every element tells. */
static bool check_overlap(struct vb_tensor tensor, struct vb_error *error)
{
    int64_t origin = 0, span = vb_tensor_span(&tensor, &origin), count = vb_tensor_count(&tensor);
    bool apart = count <= span;
    if (apart && span > MAX_INTERLEAVED_SPAN)
        return VB_FAIL(error, "strides %s interleave the axes over more than %d elements",
                       vb_list_text(tensor.strides, tensor.rank).text, MAX_INTERLEAVED_SPAN);
    g_autofree char *visited = apart ? calloc((size_t)span + 1, 1) : NULL;
    if (apart && !visited)
        return VB_FAIL(error, "out of memory for %" PRId64 " elements", span);
    tensor.type = VB_ELEMENT_I8;
    for (int64_t i = 0; apart && i < count; i++) {
        tensor.data = visited + origin;
        apart = (*(char *)vb_tensor_at(&tensor, i))++ == 0;
    }
    return apart || VB_FAIL(error, "strides %s put two elements in one place",
                            vb_list_text(tensor.strides, tensor.rank).text);
}

bool vb_tensor_check_strides(const struct vb_tensor *tensor, struct vb_error *error)
{
    double reach = 0, longest = 0;
    for (int d = 0; d < tensor->rank; d++) {
        reach += (double)MAX(tensor->shape[d] - 1, 0) * fabs((double)tensor->strides[d]);
        longest = fmax(longest, fabs((double)tensor->strides[d]));
    }
    if (fmax(reach, longest) * (double)vb_elements[tensor->type].size > (double)VB_MAX_TENSOR_BYTES)
        return VB_FAIL(error, "strides %s overflow the limit of %" PRId64 " GiB for a buffer",
                       vb_list_text(tensor->strides, tensor->rank).text, VB_MAX_TENSOR_BYTES >> 30);
    struct vb_tensor cut = vb_tensor_unbroadcast(tensor);
    return vb_tensor_count(&cut) == 0 || strides_nest(&cut) || check_overlap(cut, error);
}

struct vb_list_text vb_list_text(const int64_t *items, int count)
{
    struct vb_list_text list = {"["};
    size_t used = 1;
    for (int i = 0; i < count; i++)
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%" PRId64,
                                 i ? ", " : "", items[i]);
    list.text[used] = ']';
    return list;
}

struct vb_list_text vb_position_text(const struct vb_tensor *tensor, int64_t index)
{
    int64_t position[VB_MAX_RANK] = {0};
    for (int d = tensor->rank - 1; d >= 0 && index; d--) {
        position[d] = index % tensor->shape[d];
        index /= tensor->shape[d];
    }
    return vb_list_text(position, tensor->rank);
}
