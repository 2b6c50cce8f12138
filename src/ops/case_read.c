/* Cases from a GGUF file, in InfiniOP's conventions. */
#include <inttypes.h>

#include "base/error.h"
#include "ops/case.h"

/* The keys and tensors whose names start with "test.N.". */
struct entry {
    uint64_t number;
    size_t prefix_length;
    GPtrArray *keys, *tensors;
};

static void free_entry(void *pointer)
{
    struct entry *entry = pointer;
    g_ptr_array_unref(entry->keys);
    g_ptr_array_unref(entry->tensors);
    g_free(entry);
}

/* NULL for a name outside every case. */
static struct entry *entry_for(struct vb_case_file *file, GHashTable *by_number, const char *name)
{
    if (!g_str_has_prefix(name, "test."))
        return NULL;
    const char *digits = name + strlen("test.");
    size_t length = strspn(digits, "0123456789");
    if (!length || length > 18 || digits[length] != '.' || (length > 1 && *digits == '0'))
        return NULL;
    uint64_t number = g_ascii_strtoull(digits, NULL, 10);
    struct entry *entry = g_hash_table_lookup(by_number, &number);
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){number, (size_t)(digits - name) + length + 1, g_ptr_array_new(),
                                g_ptr_array_new()};
        g_hash_table_insert(by_number, &entry->number, entry);
        g_ptr_array_add(file->entries, entry);
    }
    return entry;
}

static int compare_entries(const void *a, const void *b)
{
    uint64_t first = (*(struct entry *const *)a)->number,
             second = (*(struct entry *const *)b)->number;
    return (first > second) - (first < second);
}

uint64_t vb_case_number(const struct vb_case_file *file, size_t position)
{
    return ((const struct entry *)file->entries->pdata[position])->number;
}

static bool check_test_count(const struct vb_case_file *file, struct vb_error *error)
{
    const struct vb_gguf_value *value = vb_gguf_find_key(&file->gguf, "test_count");
    int64_t count = 0;
    if (!value)
        return VB_FAIL(error, "test_count: the key is missing");
    if (!vb_gguf_integer(value, &count) || count < 0)
        return VB_FAIL(error, "test_count: must be a whole number below 2^63");
    if (count != file->entries->len)
        return VB_FAIL(error, "test_count: is %" PRId64 ", but the file holds %u cases", count,
                       file->entries->len);
    for (size_t i = 0; i < file->entries->len; i++)
        if (vb_case_number(file, i) != i)
            return VB_FAIL(error, "test_count: is %" PRId64 ", but test.%zu is missing", count, i);
    return true;
}

static void find_cases(struct vb_case_file *file)
{
    g_autoptr(GHashTable) by_number = g_hash_table_new(g_int64_hash, g_int64_equal);
    file->entries = g_ptr_array_new_with_free_func(free_entry);
    for (uint64_t i = 0; i < file->gguf.key_count; i++) {
        struct entry *entry = entry_for(file, by_number, file->gguf.keys[i].name);
        if (entry)
            g_ptr_array_add(entry->keys, &file->gguf.keys[i]);
    }
    for (uint64_t i = 0; i < file->gguf.tensor_count; i++) {
        struct entry *entry = entry_for(file, by_number, file->gguf.tensors[i].name);
        if (entry)
            g_ptr_array_add(entry->tensors, &file->gguf.tensors[i]);
    }
    g_ptr_array_sort(file->entries, compare_entries);
    check_test_count(file, &file->fault);
}

bool vb_case_file_open(struct vb_case_file *file, const char *path, struct vb_error *error)
{
    if (!vb_gguf_open(&file->gguf, path, error))
        return false;
    find_cases(file);
    return true;
}

bool vb_case_file_parse(struct vb_case_file *file, const void *bytes, size_t size,
                        struct vb_error *error)
{
    if (!vb_gguf_parse(&file->gguf, bytes, size, error))
        return false;
    find_cases(file);
    return true;
}

void vb_case_file_close(struct vb_case_file *file)
{
    g_clear_pointer(&file->entries, g_ptr_array_unref);
    vb_gguf_close(&file->gguf);
}

/* One case being read. Below, a message starts with a name without its "test.N.". */
struct source {
    const struct vb_gguf *gguf;
    const struct entry *entry;
    struct vb_error *error;
};

static char *full_name(const struct source *source, const char *first, const char *second)
{
    return g_strdup_printf("test.%" PRIu64 ".%s%s", source->entry->number, first, second);
}

static const struct vb_gguf_value *find_key(const struct source *source, const char *name,
                                            const char *suffix)
{
    g_autofree char *key = full_name(source, name, suffix);
    return vb_gguf_find_key(source->gguf, key);
}

static const struct vb_gguf_tensor *find_tensor(const struct source *source, const char *name,
                                                const char *suffix)
{
    g_autofree char *key = full_name(source, name, suffix);
    return vb_gguf_find_tensor(source->gguf, key);
}

/* Leaves `items` alone if the key is absent. */
static bool read_list(const struct source *source, const struct vb_tensor *tensor,
                      const char *suffix, bool reversed, int64_t *items)
{
    const struct vb_gguf_value *value = find_key(source, tensor->name, suffix);
    if (!value)
        return true;
    struct vb_gguf_value list = *value, item;
    bool ok = list.type == VB_GGUF_ARRAY && list.count == (uint64_t)tensor->rank;
    for (int i = 0; ok && vb_gguf_next_item(&list, &item); i++)
        ok = vb_gguf_integer(&item, &items[reversed ? tensor->rank - 1 - i : i]);
    return ok || VB_FAIL(source->error, "%s%s: must be an array of %d integers, the tensor's rank",
                         tensor->name, suffix, tensor->rank);
}

static bool blame(const struct source *source, const struct vb_tensor *tensor)
{
    vb_error_prefix(source->error, "%s", tensor->name);
    return false;
}

/* The tensor just as it is stored. */
static bool read_dense(const struct source *source, const struct vb_gguf_tensor *stored,
                       struct vb_tensor *tensor)
{
    *tensor = (struct vb_tensor){.name = stored->name + source->entry->prefix_length,
                                 .data = (void *)stored->data,
                                 .rank = (int)stored->rank};
    if (stored->fault)
        return VB_FAIL(source->error, "%s: %s", tensor->name, stored->fault);
    for (int type = 1; stored->type_name && type < VB_ELEMENTS; type++)
        if (vb_elements[type].gguf_code == stored->type)
            tensor->type = type;
    if (!tensor->type)
        return VB_FAIL(source->error, "%s: tensor type %u is not supported", tensor->name,
                       stored->type);
    for (int d = 0; d < tensor->rank; d++)
        tensor->shape[d] = (int64_t)stored->shape[d];
    if (!vb_tensor_check_shape(tensor, source->error))
        return blame(source, tensor);
    vb_tensor_set_dense_strides(tensor);
    return true;
}

static bool read_operand(const struct source *source, const struct vb_gguf_tensor *stored,
                         bool is_output, struct vb_tensor *tensor)
{
    if (!read_dense(source, stored, tensor))
        return false;
    struct vb_tensor payload = *tensor;
    if (!read_list(source, tensor, ".shape", false, tensor->shape))
        return false;
    if (!vb_tensor_check_shape(tensor, source->error))
        return blame(source, tensor);
    vb_tensor_set_dense_strides(tensor);
    if (!read_list(source, tensor, ".strides", true, tensor->strides))
        return false;
    struct vb_tensor needed = vb_tensor_unbroadcast(tensor);
    if (!stored->size && (is_output || !vb_tensor_count(tensor)))
        tensor->data = NULL;
    else if (!vb_same_shape(&payload, &needed))
        return VB_FAIL(source->error, "%s: is stored as %s, but its shape and strides call for %s",
                       tensor->name, vb_list_text(payload.shape, payload.rank).text,
                       vb_list_text(needed.shape, needed.rank).text);
    return true;
}

static bool read_known(const struct source *source, struct vb_op_case *test)
{
    for (int i = 0; test->op->operands[i].name; i++) {
        const struct vb_operand_info *info = &test->op->operands[i];
        const struct vb_gguf_tensor *stored = find_tensor(source, info->name, "");
        const struct vb_gguf_tensor *answer =
            info->answer ? find_tensor(source, info->answer, "") : NULL;
        /* mul's answer has the inputs' type and can underflow; its spare is exact. */
        if (answer && test->op->id == VB_OP_MUL && find_tensor(source, "ans", "_fp64"))
            answer = find_tensor(source, "ans", "_fp64");
        if ((stored && !read_operand(source, stored, info->answer, &test->call.tensors[i])) ||
            (answer && !read_dense(source, answer, &test->answers[i])))
            return false;
    }
    for (int i = 0; test->op->attributes[i].name; i++) {
        const char *name = test->op->attributes[i].name;
        const struct vb_gguf_value *value = find_key(source, name, "");
        double number = 0;
        if (value && !vb_gguf_number(value, &number))
            return VB_FAIL(source->error, "%s: must be a number", name);
        if (value && !vb_case_set_attribute(test, i, number, source->error))
            return false;
    }
    return true;
}

/* For a new operator, X's answer is "ans_X"; plain "ans" goes to the tensor stored without data. */
static bool read_new_tensors(const struct source *source, struct vb_op_case *test)
{
    int count = 0;
    for (size_t i = 0; i < source->entry->tensors->len; i++) {
        const struct vb_gguf_tensor *stored = source->entry->tensors->pdata[i];
        const char *name = stored->name + source->entry->prefix_length;
        if (strcmp(name, "ans") == 0 || g_str_has_prefix(name, "ans_"))
            continue;
        if (count == VB_MAX_OPERANDS)
            return VB_FAIL(source->error, "%s: a case may have %d tensors", name, VB_MAX_OPERANDS);
        const struct vb_gguf_tensor *answer = find_tensor(source, "ans_", name);
        if (!answer && !stored->size && find_key(source, name, ".shape"))
            answer = find_tensor(source, "ans", "");
        if (!read_operand(source, stored, answer, &test->call.tensors[count]) ||
            (answer && !read_dense(source, answer, &test->answers[count])))
            return false;
        count++;
    }
    return true;
}

static bool read_new_attributes(const struct source *source, struct vb_op_case *test)
{
    int count = 0;
    for (size_t i = 0; i < source->entry->keys->len; i++) {
        const struct vb_gguf_key *key = source->entry->keys->pdata[i];
        struct vb_attribute attribute = {key->name + source->entry->prefix_length, 0};
        if (!vb_gguf_number(&key->value, &attribute.value))
            continue;
        if (count == VB_MAX_ATTRIBUTES)
            return VB_FAIL(source->error, "%.200s: a case may have %d attributes", attribute.name,
                           VB_MAX_ATTRIBUTES);
        test->call.attributes[count++] = attribute;
    }
    return true;
}

static bool read_name(const struct source *source, struct vb_op_case *test)
{
    const struct vb_gguf_value *value = find_key(source, "op_name", "");
    if (!value)
        return VB_FAIL(source->error, "op_name: the key is missing");
    bool ok =
        value->type == VB_GGUF_STRING && value->count && value->count <= VB_GGUF_MAX_TENSOR_NAME;
    for (uint64_t i = 0; ok && i < value->count; i++)
        ok = g_ascii_isgraph(value->bytes[i]);
    if (!ok)
        return VB_FAIL(source->error,
                       "op_name: must be a string of 1 to %d ASCII characters, with no space",
                       VB_GGUF_MAX_TENSOR_NAME);
    test->call.op = g_string_chunk_insert_len(source->gguf->texts, (const char *)value->bytes,
                                              (gssize)value->count);
    test->op = vb_operator_find(test->call.op);
    if (test->op)
        test->call.op = test->op->name;
    return true;
}

static bool read_case(const struct source *source, bool allow_new_operators,
                      struct vb_op_case *test)
{
    if (!read_name(source, test))
        return false;
    if (test->op)
        return read_known(source, test);
    if (allow_new_operators)
        return read_new_tensors(source, test) && read_new_attributes(source, test);
    return VB_FAIL(source->error, "op_name: unknown operator '%s'; a new operator needs --plugin",
                   test->call.op);
}

bool vb_case_read(const struct vb_case_file *file, size_t position, bool allow_new_operators,
                  struct vb_op_case *test, struct vb_error *error)
{
    struct vb_error cause;
    struct source source = {&file->gguf, file->entries->pdata[position], &cause};
    *test = (struct vb_op_case){0};
    return (read_case(&source, allow_new_operators, test) && vb_case_check_layout(test, &cause) &&
            vb_case_check_data(test, &cause)) ||
           VB_FAIL(error, "test.%" PRIu64 ".%.2000s", source.entry->number, cause.message);
}
