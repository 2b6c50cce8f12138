#include "ops/compare.h"

#include <math.h>

static bool is_copy(const struct vb_op_case *test)
{
    return test->op && test->op->id == VB_OP_REARRANGE;
}

static struct vb_tolerance looser(struct vb_tolerance a, struct vb_tolerance b)
{
    return (struct vb_tolerance){fmax(a.absolute, b.absolute), fmax(a.relative, b.relative)};
}

static double largest_value(const struct vb_tensor *tensor)
{
    double largest = 0, values[VB_TENSOR_CHUNK];
    for (int64_t first = 0, total = vb_tensor_count(tensor); first < total;
         first += VB_TENSOR_CHUNK) {
        int64_t count = MIN(VB_TENSOR_CHUNK, total - first);
        vb_tensor_read(tensor, first, count, values);
        for (int64_t i = 0; i < count; i++)
            largest = values[i] > largest ? values[i] : largest;
    }
    return largest;
}

struct vb_tolerance vb_case_tolerance(const struct vb_op_case *test,
                                      const struct vb_tolerance_rule *rule)
{
    struct vb_tolerance tolerance = {0, 0};
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (vb_is_output(test, i))
            tolerance = looser(tolerance, vb_elements[test->call.tensors[i].type].tolerance);
    if (tolerance.relative == 0 || is_copy(test))
        return (struct vb_tolerance){0, 0};

    /* A kernel may work in its input's precision even where it writes a wider type. */
    tolerance = looser(tolerance, vb_elements[vb_case_type(test)].tolerance);
    /* A sum of signed terms can cancel to nothing, but keeps the rounding of each addition. */
    if (test->op && test->op->id == VB_OP_GEMM) {
        double terms = (double)vb_size_from_end(&test->call.tensors[1], 1);
        double each = fmin(tolerance.absolute, vb_elements[VB_ELEMENT_F32].tolerance.absolute);
        tolerance.absolute = fmax(tolerance.absolute, each * sqrt(terms));
    }
    /* A long row's probabilities are all so small that zeros would pass for them. The floor is two
     * of F16's smallest steps. */
    if (test->op && test->op->id == VB_OP_CAUSAL_SOFTMAX)
        tolerance.absolute =
            fmin(tolerance.absolute,
                 fmax(tolerance.absolute * 4 * largest_value(&test->answers[0]), 0x1p-23));
    tolerance = looser(tolerance, rule->least);
    return (struct vb_tolerance){
        rule->fixed.absolute < 0 ? tolerance.absolute : rule->fixed.absolute,
        rule->fixed.relative < 0 ? tolerance.relative : rule->fixed.relative};
}

/* An answer beyond the type's range rounds to infinity, which is then right. */
static double error_of_special(double got, double want, enum vb_element type)
{
    double stored = 0, rounded = 0;
    struct vb_tensor one = {.data = &stored, .type = type};
    vb_tensor_write(&one, 0, 1, &want);
    vb_tensor_read(&one, 0, 1, &rounded);
    return (isnan(got) && isnan(want)) || (isinf(got) && got == rounded) ? 0 : INFINITY;
}

static inline double error_of(double got, double want, enum vb_element type)
{
    double error = fabs(got - want);
    return isfinite(error) ? error : error_of_special(got, want, type);
}

static inline bool is_within(double error, double got, double want, struct vb_tolerance tolerance)
{
    double allowed = tolerance.relative * MAX(fabs(got), fabs(want));
    return error <= tolerance.absolute || (error <= allowed && isfinite(error));
}

static void note(struct vb_comparison *comparison, struct vb_difference difference, bool passes)
{
    if (!passes && comparison->failures++ == 0)
        comparison->first = comparison->worst = difference;
    if ((!passes || !comparison->failures) && !(difference.error <= comparison->worst.error))
        comparison->worst = difference;
}

struct vb_comparison vb_compare_output(const struct vb_op_case *test, int place,
                                       const struct vb_tensor *got, struct vb_tolerance tolerance)
{
    const struct vb_tensor *answer = &test->answers[place];
    struct vb_comparison comparison = {.count = vb_tensor_count(got), .worst.error = -1};
    size_t item = vb_elements[got->type].size;
    bool is_float = vb_elements[got->type].is_float;
    /* Doubles would blur large integers, the sign of zero and NaN's payload. */
    bool by_bits = got->type == answer->type && (is_copy(test) || !is_float);
    if (!is_float)
        tolerance = (struct vb_tolerance){0, 0};
    for (int64_t first = 0; first < comparison.count; first += VB_TENSOR_CHUNK) {
        int64_t count = MIN(VB_TENSOR_CHUNK, comparison.count - first);
        const char *got_bits = vb_tensor_at(got, first), *want_bits = vb_tensor_at(answer, first);
        if (by_bits && first && memcmp(got_bits, want_bits, (size_t)count * item) == 0)
            continue;
        double gots[VB_TENSOR_CHUNK], wants[VB_TENSOR_CHUNK];
        vb_tensor_read(got, first, count, gots);
        vb_tensor_read(answer, first, count, wants);
        for (int64_t i = 0; i < count; i++) {
            double error = error_of(gots[i], wants[i], got->type);
            bool passes = by_bits ? memcmp(got_bits + i * item, want_bits + i * item, item) == 0
                                  : is_within(error, gots[i], wants[i], tolerance);
            if (!passes || error > comparison.worst.error)
                note(&comparison, (struct vb_difference){first + i, gots[i], wants[i], error},
                     passes);
        }
    }
    return comparison;
}

void vb_poison_output(const struct vb_tensor *output, const struct vb_tensor *answer)
{
    bool is_float = vb_elements[output->type].is_float;
    for (int64_t first = 0, total = vb_tensor_count(output); first < total;
         first += VB_TENSOR_CHUNK) {
        double values[VB_TENSOR_CHUNK];
        int64_t count = MIN(VB_TENSOR_CHUNK, total - first);
        vb_tensor_read(answer, first, count, values);
        for (int64_t i = 0; i < count; i++)
            values[i] = is_float && !isnan(values[i]) ? NAN : values[i] == -91 ? -90 : -91;
        vb_tensor_write(output, first, count, values);
    }
}

/* Whether the output at `place` passes if it holds its stored values, or else zeros. */
static bool passes_idle(const struct vb_op_case *test, int place, bool stored,
                        struct vb_tolerance tolerance)
{
    struct vb_tensor idle = vb_tensor_as_stored(&test->call.tensors[place]);
    if (!vb_elements[idle.type].is_float)
        tolerance = (struct vb_tolerance){0, 0};
    for (int64_t first = 0, total = vb_tensor_count(&idle); first < total;
         first += VB_TENSOR_CHUNK) {
        double gots[VB_TENSOR_CHUNK] = {0}, wants[VB_TENSOR_CHUNK];
        int64_t count = MIN(VB_TENSOR_CHUNK, total - first);
        if (stored)
            vb_tensor_read(&idle, first, count, gots);
        vb_tensor_read(&test->answers[place], first, count, wants);
        for (int64_t i = 0; i < count; i++)
            if (!is_within(error_of(gots[i], wants[i], idle.type), gots[i], wants[i], tolerance))
                return false;
    }
    return true;
}

const char *vb_case_weakness(const struct vb_op_case *test, struct vb_tolerance tolerance)
{
    bool empty = true, untouched = true, zeros = true, has_floats = false;
    for (int i = 0; i < VB_MAX_OPERANDS; i++) {
        if (!vb_is_output(test, i))
            continue;
        empty = empty && vb_tensor_count(&test->answers[i]) == 0;
        untouched = untouched && vb_case_reads(test, i) && passes_idle(test, i, true, tolerance);
        zeros = zeros && passes_idle(test, i, false, tolerance);
        has_floats = has_floats || vb_elements[test->call.tensors[i].type].is_float;
    }
    if (empty)
        return "the output is empty, so a kernel that does nothing passes";
    if (untouched)
        return "the output starts within tolerance of the answer, so a kernel that does nothing "
               "passes";
    if (zeros && has_floats && !(test->op && test->op->id == VB_OP_ZEROS))
        return "the answer is within tolerance of 0, so a kernel that only clears the output "
               "passes";
    return NULL;
}
