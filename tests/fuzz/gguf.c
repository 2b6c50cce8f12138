/* Reads the bytes as a test file, and touches all that the reader hands out. */
#include <xxhash.h>

#include "fuzz.h"
#include "ops/case.h"

static volatile uint64_t sink;

static void visit_value(struct vb_gguf_value value)
{
    double number = 0;
    struct vb_gguf_value item;
    sink = XXH3_64bits(value.bytes, (size_t)(value.end - value.bytes));
    sink = vb_gguf_number(&value, &number);
    while (vb_gguf_next_item(&value, &item))
        visit_value(item);
}

/* The first and the last element, where the references and the checker would look for them. */
static void visit_tensor(const struct vb_tensor *tensor)
{
    struct vb_tensor stored = vb_tensor_as_stored(tensor);
    int64_t count = vb_tensor_count(&stored);
    if (tensor->data && count)
        sink = (uint64_t)(vb_tensor_integer(&stored, 0) ^ vb_tensor_integer(&stored, count - 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    VB_AUTO_CASE_FILE file = {0};
    struct vb_error error;
    if (!vb_case_file_parse(&file, bytes, size, &error))
        return 0;
    for (uint64_t i = 0; i < file.gguf.key_count; i++)
        visit_value(file.gguf.keys[i].value);
    for (uint64_t i = 0; i < file.gguf.tensor_count; i++)
        if (file.gguf.tensors[i].data)
            sink = XXH3_64bits(file.gguf.tensors[i].data, file.gguf.tensors[i].size);
    for (size_t position = 0; position < file.entries->len; position++) {
        struct vb_op_case test;
        if (!vb_case_read(&file, position, true, &test, &error))
            continue;
        sink = vb_case_hash(&test) + (vb_case_bytes(&test) > 0);
        for (int i = 0; i < VB_MAX_OPERANDS; i++) {
            visit_tensor(&test.call.tensors[i]);
            visit_tensor(&test.answers[i]);
        }
    }
    return 0;
}
