#include "ops/case.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

#include "base/error.h"

static bool is_op(const struct vb_op_case *test, enum vb_op id)
{
    return test->op && test->op->id == id;
}

bool vb_case_reads(const struct vb_op_case *test, int place)
{
    if (!vb_is_output(test, place))
        return test->call.tensors[place].name != NULL;
    if (!test->op)
        return test->call.tensors[place].data != NULL;
    return is_op(test, VB_OP_GEMM) && test->call.attributes[VB_GEMM_BETA].value != 0;
}

bool vb_case_set_attribute(struct vb_op_case *test, int place, double value, struct vb_error *error)
{
    const struct vb_attribute_info *info = &test->op->attributes[place];
    bool is_whole = info->type != VB_GGUF_F32 && info->type != VB_GGUF_F64;
    if (!(value >= info->min && value <= info->max) || (is_whole && value != floor(value)))
        return VB_FAIL(error, "%s: is %g, but must be a %snumber from %.10g to %.10g", info->name,
                       value, is_whole ? "whole " : "", info->min, info->max);
    test->call.attributes[place] =
        (struct vb_attribute){info->name, info->type == VB_GGUF_F32 ? (float)value : value};
    return true;
}

static bool check_presence(struct vb_op_case *test, struct vb_error *error)
{
    const struct vb_operator *op = test->op;
    for (int i = 0; op->operands[i].name; i++) {
        const struct vb_operand_info *info = &op->operands[i];
        if (!test->call.tensors[i].name && !(info->flags & VB_OPERAND_OPTIONAL))
            return VB_FAIL(error, "%s: the tensor is missing", info->name);
        if (info->answer && !vb_is_output(test, i))
            return VB_FAIL(error, "%s: the tensor is missing (the answer for %s)", info->answer,
                           info->name);
        if (!info->answer && vb_is_output(test, i))
            return VB_FAIL(error, "%s: is an input, so it takes no answer", info->name);
    }
    for (int i = 0; op->attributes[i].name; i++) {
        const struct vb_attribute_info *info = &op->attributes[i];
        if (!test->call.attributes[i].name && !info->optional)
            return VB_FAIL(error, "%s: the attribute is missing", info->name);
        if (!test->call.attributes[i].name)
            test->call.attributes[i] = (struct vb_attribute){info->name, info->fallback};
    }
    return true;
}

static bool check_operand(const struct vb_op_case *test, int place, struct vb_error *error)
{
    const struct vb_tensor *tensor = &test->call.tensors[place], *answer = &test->answers[place];
    if (!vb_tensor_check_shape(tensor, error) || !vb_tensor_check_strides(tensor, error))
        return false;
    if (!answer->name)
        return true;
    struct vb_tensor distinct = vb_tensor_unbroadcast(tensor);
    if (vb_tensor_count(&distinct) != vb_tensor_count(tensor))
        return VB_FAIL(error, "an output cannot have a stride of 0");
    if (!vb_same_shape(tensor, answer))
        return VB_FAIL(error, "has shape %s, but its answer has %s",
                       vb_list_text(tensor->shape, tensor->rank).text,
                       vb_list_text(answer->shape, answer->rank).text);
    if (is_op(test, VB_OP_REARRANGE) && answer->type != tensor->type)
        return VB_FAIL(error, "has type %s, but its answer has %s", vb_elements[tensor->type].name,
                       vb_elements[answer->type].name);
    return true;
}

bool vb_case_check_layout(struct vb_op_case *test, struct vb_error *error)
{
    if (test->op &&
        (!check_presence(test, error) || !vb_operator_settle_types(test->op, &test->call, error) ||
         !vb_operator_settle_shapes(test->op, &test->call, error)))
        return false;
    bool has_output = false;
    for (int i = 0; i < VB_MAX_OPERANDS; i++) {
        has_output = has_output || vb_is_output(test, i);
        if (test->call.tensors[i].name && !check_operand(test, i, error)) {
            vb_error_prefix(error, "%s", test->call.tensors[i].name);
            return false;
        }
    }
    return has_output || VB_FAIL(error, "ans: no output has an answer");
}

bool vb_case_check_data(const struct vb_op_case *test, struct vb_error *error)
{
    const struct vb_tensor *t = test->call.tensors;
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (vb_case_reads(test, i) && !t[i].data && vb_tensor_count(&t[i]))
            return VB_FAIL(error, "%s: the kernel reads it, but it has no data", t[i].name);
    if (!is_op(test, VB_OP_ROPE))
        return true;
    struct vb_tensor stored = vb_tensor_as_stored(&t[2]);
    struct vb_tensor positions = vb_tensor_unbroadcast(&stored);
    for (int64_t i = 0; i < vb_tensor_count(&positions); i++) {
        int64_t position = vb_tensor_integer(&positions, i);
        if (position < 0 || position >= t[3].shape[0])
            return VB_FAIL(error,
                           "pos_ids: holds %" PRId64 ", but the tables have %" PRId64 " rows",
                           position, t[3].shape[0]);
    }
    return true;
}

int vb_case_operands(const struct vb_op_case *test, int places[VB_MAX_OPERANDS])
{
    int count = 0;
    for (int outputs = 0; outputs <= 1; outputs++)
        for (int i = 0; i < VB_MAX_OPERANDS; i++)
            if (test->call.tensors[i].name && vb_is_output(test, i) == outputs)
                places[count++] = i;
    return count;
}

enum vb_element vb_case_type(const struct vb_op_case *test)
{
    int places[VB_MAX_OPERANDS] = {0};
    vb_case_operands(test, places);
    return test->call.tensors[places[0]].type;
}

char *vb_case_attribute_text(const struct vb_op_case *test)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < VB_MAX_ATTRIBUTES; i++) {
        const struct vb_attribute *attribute = &test->call.attributes[i];
        if (attribute->name)
            g_string_append_printf(text, "%s%s=%.7g", text->len ? ", " : "", attribute->name,
                                   attribute->value);
    }
    return g_string_free(text, FALSE);
}

char *vb_case_shape_text(const struct vb_op_case *test)
{
    GString *text = g_string_new(NULL);
    int places[VB_MAX_OPERANDS], count = vb_case_operands(test, places);
    for (int i = 0; i < count; i++) {
        const struct vb_tensor *tensor = &test->call.tensors[places[i]];
        g_string_append_printf(text, "%s%s %s", i ? ", " : "", tensor->name,
                               vb_list_text(tensor->shape, tensor->rank).text);
        if (tensor->type != vb_case_type(test))
            g_string_append_printf(text, " %s", vb_elements[tensor->type].name);
        if (!vb_tensor_is_dense(tensor))
            g_string_append_printf(text, " strides %s",
                                   vb_list_text(tensor->strides, tensor->rank).text);
    }
    g_autofree char *attributes = vb_case_attribute_text(test);
    if (*attributes)
        g_string_append_printf(text, ", %s", attributes);
    return g_string_free(text, FALSE);
}

/* The share of an input that the operator has to read. */
static double share_read(const struct vb_op_case *test, int place)
{
    const struct vb_tensor *t = test->call.tensors;
    if (is_op(test, VB_OP_ONES) || is_op(test, VB_OP_ZEROS))
        return 0;
    if (is_op(test, VB_OP_CAUSAL_SOFTMAX) && vb_tensor_count(&t[1]))
        return 1 -
               (double)(vb_size_from_end(&t[1], 2) - 1) / 2 / (double)vb_size_from_end(&t[1], 1);
    if (is_op(test, VB_OP_ROPE) && place >= 3)
        return fmin(1, (double)vb_tensor_count(&t[2]) / (double)t[place].shape[0]);
    return 1;
}

double vb_case_bytes(const struct vb_op_case *test)
{
    double bytes = 0;
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (test->call.tensors[i].name)
            bytes += (double)vb_tensor_stored_bytes(&test->call.tensors[i]) *
                     (vb_is_output(test, i) + (vb_case_reads(test, i) ? share_read(test, i) : 0));
    return bytes;
}

double vb_case_flops(const struct vb_op_case *test)
{
    const struct vb_tensor *t = test->call.tensors;
    double per_term = is_op(test, VB_OP_GEMM) ? 2 : is_op(test, VB_OP_CDIST) ? 3 : NAN;
    return per_term * (double)vb_tensor_count(&t[0]) * (double)vb_size_from_end(&t[1], 1);
}

uint64_t vb_case_hash(const struct vb_op_case *test)
{
    g_autofree char *shapes = vb_case_shape_text(test);
    uint64_t hash = XXH3_64bits_withSeed(shapes, strlen(shapes), vb_case_type(test));
    hash = XXH3_64bits_withSeed(test->call.op, strlen(test->call.op), hash);
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (vb_case_reads(test, i))
            hash = XXH3_64bits_withSeed(test->call.tensors[i].data,
                                        vb_tensor_stored_bytes(&test->call.tensors[i]), hash);
    return hash;
}
