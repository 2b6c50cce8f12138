/* Draws a case's inputs from the seed, computes its answers, and writes it. */
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "ops/recipe.h"
#include "ops/reference.h"

enum {
    WORTH_THREADS = 32,   /* chunks */
    MOST_SEPARATED = 256, /* of a row's largest values */
    MOST_DRAWS = 100
};

/* One input being drawn. */
struct draw {
    const struct vb_recipe *recipe;
    int place;
    struct vb_tensor stored;
    uint64_t seed;
};

static struct draw draw_for(const struct vb_recipe *recipe, int place, uint64_t seed)
{
    struct vb_random random = vb_random_stream(seed, (uint64_t)place);
    struct draw draw = {recipe, place, vb_tensor_unbroadcast(&recipe->test.call.tensors[place]),
                        vb_random_bits(&random)};
    vb_tensor_set_dense_strides(&draw.stored);
    return draw;
}

static bool draws_logits(const struct draw *draw)
{
    const struct vb_operator *op = draw->recipe->test.op;
    return (op->id == VB_OP_RANDOM_SAMPLE || op->id == VB_OP_TOPKSOFTMAX) &&
           draw->place == vb_first_input(op);
}

/* Integers fill their type, but leave room for a sum that is exact in float64. */
static struct vb_operand_recipe range_of(const struct draw *draw)
{
    struct vb_operand_recipe range = draw->recipe->operands[draw->place];
    enum vb_element type = draw->stored.type;
    if (vb_elements[type].is_float)
        return range;
    double most = ldexp(1, MIN(8 * (int)vb_elements[type].size - 2, 51));
    double least = -most;
    if (type == VB_ELEMENT_BOOL) {
        least = 0, most = 2;
    } else if (draw->recipe->test.op->id == VB_OP_ROPE) {
        least = 0, most = fmin(2 * most, (double)draw->recipe->test.call.tensors[3].shape[0]);
    }
    range.low = range.has_range ? CLAMP(ceil(range.low), least, most - 1) : least;
    range.high = range.has_range ? CLAMP(floor(range.high) + 1, range.low + 1, most) : most;
    return range;
}

VB_CLONED static void draw_chunk(const struct draw *draw, int64_t first, int64_t count,
                                 uint64_t stream)
{
    struct vb_random random = vb_random_stream(draw->seed, stream);
    struct vb_operand_recipe range = range_of(draw);
    double values[VB_TENSOR_CHUNK], width = range.high - range.low;
    uint64_t counter = vb_random_bits(&random); /* no value waits for the one before it */
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)(int64_t)(vb_split_mix(&counter) >> 11) * 0x1p-53;
    /* As in a real model, a few logits stand far above the rest. */
    if (draws_logits(draw))
        for (int64_t i = 0; i < count; i++)
            values[i] = -log(1 - values[i] + 1e-6) / 14;
    for (int64_t i = 0; i < count; i++)
        values[i] = range.low + width * values[i];
    if (!vb_elements[draw->stored.type].is_float)
        for (int64_t i = 0; i < count; i++)
            values[i] = floor(values[i]);
    if (draw->recipe->test.op->id == VB_OP_RECIPROCAL && !range.has_range)
        for (int64_t i = 0; i < count; i++)
            values[i] += copysign(0.125, values[i]);
    vb_tensor_write(&draw->stored, first, count, values);
}

/* Each chunk of each attempt has its own stream, so threads cannot change the result. */
static void draw_values(const struct draw *draw, int64_t first, int64_t count, unsigned attempt,
                        unsigned threads)
{
#pragma omp parallel for num_threads(threads) if (count / VB_TENSOR_CHUNK > WORTH_THREADS)
    for (int64_t done = 0; done < count; done += VB_TENSOR_CHUNK)
        draw_chunk(draw, first + done, MIN(VB_TENSOR_CHUNK, count - done),
                   (uint64_t)(first + done) * MOST_DRAWS + attempt);
}

/* 16-bit values tie often, so the largest of a row are raised until each is clear of the next. */
static bool separate_largest(const struct draw *draw, int64_t row, struct vb_error *error)
{
    const struct vb_op_case *test = &draw->recipe->test;
    int64_t width = vb_size_from_end(&draw->stored, 1);
    int64_t topk = (int64_t)vb_call_attribute(&test->call, "topk", 1);
    int64_t count =
        MIN(width, (test->op->id == VB_OP_TOPKSOFTMAX ? topk : MIN(topk, MOST_SEPARATED)) + 1);
    g_autofree double *values = vb_alloc((uint64_t)width, sizeof *values, error);
    g_autofree struct vb_ranked *ranked = vb_alloc((uint64_t)width, sizeof *ranked, error);
    if (!values || !ranked)
        return false;
    vb_tensor_read(&draw->stored, row * width, width, values);
    vb_reference_rank(values, width, count, ranked);
    double step = vb_elements[draw->stored.type].tolerance.relative;
    for (int64_t i = count - 2; i >= 0; i--) {
        double least = ranked[i + 1].value + fmax(1e-4, fabs(ranked[i + 1].value) * step);
        if (ranked[i].value > ranked[i + 1].value + 1e-5)
            continue;
        vb_tensor_write(&draw->stored, row * width + ranked[i].index, 1, &least);
        vb_tensor_read(&draw->stored, row * width + ranked[i].index, 1, &ranked[i].value);
    }
    return true;
}

/* Draws again each row whose answer was too close to call, until none is. */
static bool settle_choices(const struct vb_recipe *recipe, uint64_t seed, unsigned threads,
                           struct vb_error *error)
{
    const struct vb_op_case *test = &recipe->test;
    struct draw draw = draw_for(recipe, vb_first_input(test->op), seed);
    int64_t rows = vb_tensor_rows(&draw.stored), width = vb_size_from_end(&draw.stored, 1);
    const double *answers = test->answers[0].data;
    for (unsigned attempt = 1; attempt < MOST_DRAWS; attempt++) {
        bool settled = true;
        for (int64_t row = 0; row < rows; row++) {
            if (!isnan(answers[row * vb_size_from_end(&test->answers[0], 1)]))
                continue;
            settled = false;
            draw_values(&draw, row * width, width, attempt, threads);
            if (draws_logits(&draw) && !separate_largest(&draw, row, error))
                return false;
        }
        if (settled)
            return true;
        if (!vb_reference_compute(test, threads, error))
            return false;
    }
    return VB_FAIL(error,
                   "ties leave the answer open in each of %d draws: use a smaller topk, a wider "
                   "range or a more precise type",
                   MOST_DRAWS);
}

/* Points the case's tensors into `memory`, unless that is NULL. Returns the bytes needed. */
static size_t place_data(struct vb_op_case *test, char *memory)
{
    size_t used = 0;
    for (int i = 0; i < VB_OPERATOR_OPERANDS; i++) {
        struct vb_tensor *parts[] = {vb_case_reads(test, i) ? &test->call.tensors[i] : NULL,
                                     vb_is_output(test, i) ? &test->answers[i] : NULL};
        for (size_t j = 0; j < G_N_ELEMENTS(parts); j++)
            if (parts[j]) {
                parts[j]->data = memory ? memory + used : NULL;
                used += vb_round_up(vb_tensor_stored_bytes(parts[j]), 64);
            }
    }
    return used;
}

static bool make_case(const struct vb_recipe *recipe, uint64_t seed, unsigned threads,
                      struct vb_error *error)
{
    const struct vb_op_case *test = &recipe->test;
    for (int i = 0; i < VB_OPERATOR_OPERANDS; i++)
        if (vb_case_reads(test, i)) {
            struct draw draw = draw_for(recipe, i, seed);
            draw_values(&draw, 0, vb_tensor_count(&draw.stored), 0, threads);
        }
    return vb_case_check_data(test, error) && vb_reference_compute(test, threads, error) &&
           (test->op->id < VB_OP_RANDOM_SAMPLE || settle_choices(recipe, seed, threads, error));
}

bool vb_cases_generate(const char *path, const struct vb_operator *op, const GArray *recipes,
                       uint64_t seed, unsigned threads, struct vb_error *error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (size_t i = 0; i < recipes->len; i++)
        if (g_array_index(recipes, struct vb_recipe, i).test.op == op)
            g_ptr_array_add(chosen, &g_array_index(recipes, struct vb_recipe, i));

    VB_AUTO_GGUF_WRITER writer = {0};
    size_t largest = 0;
    if (!vb_case_file_begin(&writer, path, chosen->len, error))
        return false;
    for (size_t i = 0; i < chosen->len; i++) {
        struct vb_op_case test = ((const struct vb_recipe *)chosen->pdata[i])->test;
        largest = MAX(largest, place_data(&test, NULL));
        if (!vb_case_declare(&writer, i, &test, error))
            return false;
    }
    g_autofree char *memory = vb_alloc(largest, 1, error);
    if (!memory || !vb_gguf_write_header(&writer, error))
        return false;
    for (size_t i = 0; i < chosen->len; i++) {
        struct vb_recipe recipe = *(const struct vb_recipe *)chosen->pdata[i];
        struct vb_random random = vb_random_stream(seed, i * VB_OPS + op->id);
        place_data(&recipe.test, memory);
        if (!make_case(&recipe, vb_random_bits(&random), threads, error)) {
            vb_error_prefix(error, "%s: case %zu", path, i);
            return false;
        }
        if (!vb_case_write_data(&writer, &recipe.test, error))
            return false;
    }
    return vb_output_commit(&writer.output, error);
}
