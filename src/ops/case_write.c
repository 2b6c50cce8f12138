/* Cases into a GGUF file, in InfiniOP's conventions. */
#include "base/error.h"
#include "base/memory.h"
#include "ops/case.h"

enum {
    BLOCK = 1 << 18 /* elements converted for one write */
};

/* A tensor of the file, and where its values come from. Without data it holds zeros. */
struct payload {
    const char *prefix, *name;
    enum vb_element type;
    struct vb_tensor source;
};

static struct payload operand_payload(const struct vb_op_case *test, int place)
{
    const struct vb_tensor *tensor = &test->call.tensors[place];
    struct payload payload = {"", tensor->name, tensor->type, vb_tensor_unbroadcast(tensor)};
    bool stored = test->op && (test->op->operands[place].flags & VB_OPERAND_STORED);
    if (!stored && !vb_case_reads(test, place)) {
        memset(payload.source.shape, 0, sizeof payload.source.shape);
        payload.source.data = NULL;
    }
    vb_tensor_set_dense_strides(&payload.source);
    return payload;
}

/* In the file's order. Returns how many. */
static int list_payloads(const struct vb_op_case *test, struct payload *payloads)
{
    int places[VB_MAX_OPERANDS], operands = vb_case_operands(test, places), count = 0;
    for (int i = 0; i < operands; i++)
        payloads[count++] = operand_payload(test, places[i]);
    for (int i = 0; i < VB_MAX_OPERANDS; i++) {
        const struct vb_tensor *output = &test->call.tensors[i], *answer = &test->answers[i];
        if (!answer->name)
            continue;
        if (!test->op) {
            payloads[count++] = (struct payload){"ans_", output->name, answer->type, *answer};
            continue;
        }
        const struct vb_operand_info *info = &test->op->operands[i];
        enum vb_element type = info->answer_type ? info->answer_type : output->type;
        payloads[count++] = (struct payload){"", info->answer, type, *answer};
        if (test->op->id == VB_OP_MUL)
            payloads[count++] = (struct payload){"", "ans_fp64", VB_ELEMENT_F64, *answer};
    }
    return count;
}

static size_t payload_bytes(const struct payload *payload)
{
    return (size_t)vb_tensor_count(&payload->source) * vb_elements[payload->type].size;
}

bool vb_case_file_begin(struct vb_gguf_writer *writer, const char *path, size_t count,
                        struct vb_error *error)
{
    if (!vb_gguf_create(writer, path, error))
        return false;
    vb_gguf_add_string(writer, "general.architecture", VB_GGUF_TEST_ARCHITECTURE);
    vb_gguf_add_number(writer, "test_count", VB_GGUF_U64, (double)count);
    return true;
}

static void declare_layout(struct vb_gguf_writer *writer, size_t number,
                           const struct vb_tensor *tensor)
{
    g_autofree char *shape = g_strdup_printf("test.%zu.%s.shape", number, tensor->name);
    g_autofree char *strides = g_strdup_printf("test.%zu.%s.strides", number, tensor->name);
    int64_t reversed[VB_MAX_RANK];
    for (int d = 0; d < tensor->rank; d++)
        reversed[d] = tensor->strides[tensor->rank - 1 - d];
    vb_gguf_add_integers(writer, shape, tensor->shape, (size_t)tensor->rank);
    vb_gguf_add_integers(writer, strides, reversed, (size_t)tensor->rank);
}

static void declare_keys(struct vb_gguf_writer *writer, size_t number,
                         const struct vb_op_case *test)
{
    g_autofree char *op_key = g_strdup_printf("test.%zu.op_name", number);
    vb_gguf_add_string(writer, op_key, test->call.op);
    for (int i = 0; i < VB_MAX_ATTRIBUTES; i++) {
        const struct vb_attribute *attribute = &test->call.attributes[i];
        if (!attribute->name)
            continue;
        g_autofree char *key = g_strdup_printf("test.%zu.%s", number, attribute->name);
        vb_gguf_add_number(writer, key, test->op ? test->op->attributes[i].type : VB_GGUF_F64,
                           attribute->value);
    }
    for (int i = 0; i < VB_MAX_OPERANDS; i++)
        if (test->call.tensors[i].name && test->call.tensors[i].rank)
            declare_layout(writer, number, &test->call.tensors[i]);
}

bool vb_case_declare(struct vb_gguf_writer *writer, size_t number, const struct vb_op_case *test,
                     struct vb_error *error)
{
    declare_keys(writer, number, test);
    struct payload payloads[2 * VB_MAX_OPERANDS];
    for (int i = 0, count = list_payloads(test, payloads); i < count; i++) {
        const struct payload *payload = &payloads[i];
        g_autofree char *name =
            g_strdup_printf("test.%zu.%s%s", number, payload->prefix, payload->name);
        struct vb_gguf_tensor tensor = {.name = name,
                                        .type = vb_elements[payload->type].gguf_code,
                                        .rank = (uint32_t)payload->source.rank,
                                        .size = payload_bytes(payload)};
        if (strlen(name) > VB_GGUF_MAX_TENSOR_NAME)
            return VB_FAIL(error, "%.200s: a tensor's name may have %d bytes", name,
                           VB_GGUF_MAX_TENSOR_NAME);
        /* Left to work out an empty answer's strides, InfiniCore's runner gets a 0 and aborts. */
        if (test->op && !tensor.size && !vb_call_tensor(&test->call, payload->name)) {
            struct vb_tensor answer = payload->source;
            answer.name = payload->name;
            declare_layout(writer, number, &answer);
        }
        memcpy(tensor.shape, payload->source.shape, sizeof tensor.shape);
        vb_gguf_add_tensor(writer, &tensor);
    }
    return true;
}

static bool write_payload(struct vb_output *output, const struct payload *payload,
                          struct vb_error *error)
{
    const struct vb_tensor *source = &payload->source;
    if (source->data && source->type == payload->type)
        return vb_output_write(output, source->data, payload_bytes(payload), error);
    int64_t count = vb_tensor_count(source);
    g_autofree void *block = g_new0(double, MIN(count, BLOCK));
    for (int64_t first = 0; first < count; first += BLOCK) {
        struct vb_tensor to = {NULL, block, payload->type, 1, {MIN(BLOCK, count - first)}, {1}};
        struct vb_tensor from = to;
        if (source->data) {
            from.type = source->type;
            from.data = vb_tensor_at(source, first);
            vb_tensor_copy(&to, &from);
        }
        if (!vb_output_write(output, block, vb_tensor_stored_bytes(&to), error))
            return false;
    }
    return true;
}

bool vb_case_write_data(struct vb_gguf_writer *writer, const struct vb_op_case *test,
                        struct vb_error *error)
{
    struct payload payloads[2 * VB_MAX_OPERANDS];
    for (int i = 0, count = list_payloads(test, payloads); i < count; i++)
        if (!write_payload(&writer->output, &payloads[i], error) ||
            !vb_gguf_end_tensor(writer, payload_bytes(&payloads[i]), error))
            return false;
    return true;
}

/* The public call: a user's cases are put in the table's order and checked first. */

static bool check_name(const char *name, struct vb_error *error)
{
    return (g_regex_match_simple("^(?!ans$|ans_|op_name$)[A-Za-z_][A-Za-z0-9_]{0,63}$", name,
                                 G_REGEX_DOLLAR_ENDONLY, 0)) ||
           VB_FAIL(error,
                   "'%.200s' cannot be a name: use up to 64 letters, digits and '_', and neither "
                   "'op_name', 'ans' nor 'ans_...'",
                   name);
}

static bool check_given(const struct vb_tensor *tensor, bool needs_type, struct vb_error *error)
{
    if (tensor->rank < 0 || tensor->rank > VB_MAX_RANK)
        return VB_FAIL(error, "has rank %d; the limit is %d", tensor->rank, VB_MAX_RANK);
    if ((unsigned)tensor->type >= VB_ELEMENTS || (needs_type && !tensor->type))
        return VB_FAIL(error, "has no valid type");
    return vb_tensor_check_shape(tensor, error);
}

static bool adopt_operand(struct vb_op_case *test, int place, const struct vb_tensor *tensor,
                          const struct vb_tensor *answer, struct vb_error *error)
{
    if (vb_call_tensor(&test->call, tensor->name) || test->call.tensors[place].name)
        return VB_FAIL(error, "is given twice");
    if (!check_given(tensor, !answer->name || tensor->data, error) ||
        (answer->name && !check_given(answer, true, error)))
        return false;
    test->call.tensors[place] = *tensor;
    if (test->op)
        test->call.tensors[place].name = test->op->operands[place].name;
    if (!answer->name)
        return true;
    if (!answer->data && vb_tensor_count(answer))
        return VB_FAIL(error, "its answer has no data");
    /* A file would hold one value for it, and so look as if the kernel reads it. */
    if (!test->op && !tensor->rank && !tensor->data)
        return VB_FAIL(error, "a new operator's output needs an axis: give it the shape [1]");
    test->answers[place] = *answer;
    vb_tensor_set_dense_strides(&test->answers[place]);
    return true;
}

static bool adopt_attribute(struct vb_op_case *test, int place,
                            const struct vb_attribute *attribute, struct vb_error *error)
{
    if (test->op) {
        place = vb_attribute_place(test->op, attribute->name, error);
        return place >= 0 && vb_case_set_attribute(test, place, attribute->value, error);
    }
    for (int i = 0; i < place; i++)
        if (g_strcmp0(test->call.attributes[i].name, attribute->name) == 0)
            return VB_FAIL(error, "%.200s: is given twice", attribute->name);
    test->call.attributes[place] = *attribute;
    return check_name(attribute->name, error);
}

static bool adopt(struct vb_op_case *test, const struct vb_operator_case *given,
                  struct vb_error *error)
{
    const char *name = given->call.op ? given->call.op : "";
    *test = (struct vb_op_case){.op = vb_operator_find(name)};
    test->call.op = test->op ? test->op->name : name;
    if (!check_name(name, error))
        return false;
    for (int i = 0; i < VB_MAX_OPERANDS; i++) {
        const struct vb_tensor *tensor = &given->call.tensors[i];
        if (!tensor->name)
            continue;
        int place = test->op ? vb_operand_place(test->op, tensor->name, error) : i;
        if (place < 0 || !check_name(tensor->name, error))
            return false;
        if (!adopt_operand(test, place, tensor, &given->answers[i], error)) {
            vb_error_prefix(error, "%s", tensor->name);
            return false;
        }
    }
    enum vb_element usual = vb_case_type(test);
    for (int i = 0; !test->op && i < VB_MAX_OPERANDS; i++)
        if (vb_is_output(test, i) && !test->call.tensors[i].type)
            test->call.tensors[i].type = usual ? usual : test->answers[i].type;
    for (int i = 0; i < VB_MAX_ATTRIBUTES; i++)
        if (given->call.attributes[i].name &&
            !adopt_attribute(test, i, &given->call.attributes[i], error))
            return false;
    return vb_case_check_layout(test, error) && vb_case_check_data(test, error);
}

bool vb_operator_cases_save(const char *path, const struct vb_operator_case *cases, size_t count,
                            struct vb_error *error)
{
    if (!count)
        return VB_FAIL(error, "%s: there are no cases to write", path);
    VB_AUTO_GGUF_WRITER writer = {0};
    g_autofree struct vb_op_case *tests = vb_alloc(count, sizeof *tests, error);
    if (!tests || !vb_case_file_begin(&writer, path, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!adopt(&tests[i], &cases[i], error) || !vb_case_declare(&writer, i, &tests[i], error)) {
            vb_error_prefix(error, "%s: case %zu", path, i);
            return false;
        }
    if (!vb_gguf_write_header(&writer, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!vb_case_write_data(&writer, &tests[i], error))
            return false;
    return vb_output_commit(&writer.output, error);
}
