/* Every byte is fetched through take(), so no count or offset in a file leads outside it. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/gguf.h"

static const struct {
    const char *name;
    size_t size;
} value_types[VB_GGUF_TYPES] = {
    {"u8", 1},   {"i8", 1},     {"u16", 2},   {"i16", 2}, {"u32", 4}, {"i32", 4}, {"f32", 4},
    {"bool", 1}, {"string", 0}, {"array", 0}, {"u64", 8}, {"i64", 8}, {"f64", 8},
};

static const struct {
    const char *name;
    size_t size;
} tensor_types[] = {
    [VB_GGUF_TENSOR_F32] = {"F32", 4},   [VB_GGUF_TENSOR_F16] = {"F16", 2},
    [VB_GGUF_TENSOR_BOOL] = {"BOOL", 1}, [VB_GGUF_TENSOR_I8] = {"I8", 1},
    [VB_GGUF_TENSOR_I16] = {"I16", 2},   [VB_GGUF_TENSOR_I32] = {"I32", 4},
    [VB_GGUF_TENSOR_I64] = {"I64", 8},   [VB_GGUF_TENSOR_F64] = {"F64", 8},
    [VB_GGUF_TENSOR_BF16] = {"BF16", 2},
};

enum {
    SMALLEST_KEY = 13,
    SMALLEST_TENSOR = 24
};

struct cursor {
    const unsigned char *at, *end;
    struct vb_error *error;
};

const char *vb_gguf_type_name(enum vb_gguf_type type)
{
    return value_types[type].name;
}

size_t vb_gguf_type_size(enum vb_gguf_type type)
{
    return value_types[type].size;
}

static uint64_t remaining(const struct cursor *cursor)
{
    return (uint64_t)(cursor->end - cursor->at);
}

/* Steps over `size` bytes, copying them unless `into` is NULL. */
static bool take(struct cursor *cursor, void *into, uint64_t size)
{
    if (size > remaining(cursor))
        return VB_FAIL(cursor->error,
                       "runs past the end of the file (needs %" PRIu64 " bytes, %" PRIu64 " left)",
                       size, remaining(cursor));
    if (into)
        memcpy(into, cursor->at, size);
    cursor->at += size;
    return true;
}

static bool take_type(struct cursor *cursor, enum vb_gguf_type *type)
{
    uint32_t code = 0;
    if (!take(cursor, &code, sizeof code))
        return false;
    if (code >= VB_GGUF_TYPES)
        return VB_FAIL(cursor->error, "unknown value type %u", code);
    *type = code;
    return true;
}

static bool take_value(struct cursor *cursor, struct vb_gguf_value *value, int depth);

static bool take_items(struct cursor *cursor, const struct vb_gguf_value *array, int depth)
{
    size_t size = value_types[array->item_type].size;
    if (depth == VB_GGUF_MAX_NESTING)
        return VB_FAIL(cursor->error, "arrays nest more than %d deep", VB_GGUF_MAX_NESTING);
    if (array->count > remaining(cursor) / MAX(size, 1))
        return VB_FAIL(cursor->error, "an array of %" PRIu64 " items runs past the end of the file",
                       array->count);
    if (size)
        return take(cursor, NULL, array->count * size);
    for (uint64_t i = 0; i < array->count; i++)
        if (!take_value(cursor, &(struct vb_gguf_value){.type = array->item_type}, depth + 1))
            return false;
    return true;
}

/* The caller sets value->type. */
static bool take_value(struct cursor *cursor, struct vb_gguf_value *value, int depth)
{
    size_t size = value_types[value->type].size;
    bool is_array = value->type == VB_GGUF_ARRAY;
    if ((is_array && !take_type(cursor, &value->item_type)) ||
        (!size && !take(cursor, &value->count, sizeof value->count)))
        return false;
    value->bytes = cursor->at;
    bool ok = is_array ? take_items(cursor, value, depth)
                       : take(cursor, NULL, size ? size : value->count);
    value->end = cursor->at;
    return ok;
}

static bool take_name(struct cursor *cursor, struct vb_gguf *file, unsigned limit,
                      const char **name)
{
    struct vb_gguf_value text = {.type = VB_GGUF_STRING};
    if (!take_value(cursor, &text, 0))
        return false;
    if (text.count > limit)
        return VB_FAIL(cursor->error, "its name has %" PRIu64 " bytes; the limit is %u", text.count,
                       limit);
    const char *letters = (const char *)text.bytes;
    if (!g_utf8_validate_len(letters, text.count, NULL))
        return VB_FAIL(cursor->error, "its name is not UTF-8");
    for (const char *at = letters; at < letters + text.count; at = g_utf8_next_char(at))
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            return VB_FAIL(cursor->error, "its name holds a control character");
    *name = g_string_chunk_insert_len(file->texts, letters, (gssize)text.count);
    return true;
}

static bool add_to_index(GHashTable *index, const char *name, void *entry, struct vb_error *error)
{
    return g_hash_table_insert(index, (char *)name, entry) || VB_FAIL(error, "appears twice");
}

static bool blame(struct vb_error *error, const char *what, const char *name, uint64_t position,
                  uint64_t count)
{
    if (name)
        vb_error_prefix(error, "%s %.200s", what, name);
    else
        vb_error_prefix(error, "%s %" PRIu64 " of %" PRIu64, what, position + 1, count);
    return false;
}

static bool take_keys(struct cursor *cursor, struct vb_gguf *file)
{
    for (uint64_t i = 0; i < file->key_count; i++) {
        struct vb_gguf_key *key = &file->keys[i];
        *key = (struct vb_gguf_key){0};
        if (!take_name(cursor, file, VB_GGUF_MAX_KEY_NAME, &key->name) ||
            !take_type(cursor, &key->value.type) || !take_value(cursor, &key->value, 0) ||
            !add_to_index(file->key_index, key->name, &key->value, cursor->error))
            return blame(cursor->error, "key", key->name, i, file->key_count);
    }
    return true;
}

static bool take_shape(struct cursor *cursor, struct vb_gguf_tensor *tensor)
{
    if (!take(cursor, &tensor->rank, sizeof tensor->rank))
        return false;
    if (tensor->rank > VB_GGUF_MAX_RANK)
        return VB_FAIL(cursor->error, "has rank %u; the limit is %d", tensor->rank,
                       VB_GGUF_MAX_RANK);
    for (uint32_t d = tensor->rank; d-- > 0;)
        if (!take(cursor, &tensor->shape[d], sizeof tensor->shape[d]))
            return false;
    return true;
}

static bool take_tensors(struct cursor *cursor, struct vb_gguf *file)
{
    for (uint64_t i = 0; i < file->tensor_count; i++) {
        struct vb_gguf_tensor *tensor = &file->tensors[i];
        *tensor = (struct vb_gguf_tensor){0};
        if (!take_name(cursor, file, VB_GGUF_MAX_TENSOR_NAME, &tensor->name) ||
            !take_shape(cursor, tensor) || !take(cursor, &tensor->type, sizeof tensor->type) ||
            !take(cursor, &tensor->offset, sizeof tensor->offset) ||
            !add_to_index(file->tensor_index, tensor->name, tensor, cursor->error))
            return blame(cursor->error, "tensor", tensor->name, i, file->tensor_count);
    }
    return true;
}

static bool check_count(const struct cursor *cursor, const char *what, uint64_t count,
                        size_t smallest)
{
    if (count > remaining(cursor) / smallest)
        return VB_FAIL(cursor->error,
                       "the header counts %" PRIu64 " %s, which runs past the end of the file",
                       count, what);
    if (count > VB_GGUF_MAX_ENTRIES)
        return VB_FAIL(cursor->error, "the header counts %" PRIu64 " %s; the limit is %d", count,
                       what, VB_GGUF_MAX_ENTRIES);
    return true;
}

static bool take_preamble(struct cursor *cursor, struct vb_gguf *file)
{
    char magic[4];
    uint32_t version = 0;
    if (!take(cursor, magic, sizeof magic) || memcmp(magic, "GGUF", sizeof magic) != 0)
        return VB_FAIL(cursor->error, "not a GGUF file: it does not start with 'GGUF'");
    if (!take(cursor, &version, sizeof version) ||
        !take(cursor, &file->tensor_count, sizeof file->tensor_count) ||
        !take(cursor, &file->key_count, sizeof file->key_count)) {
        vb_error_prefix(cursor->error, "the header");
        return false;
    }
    if (version == GUINT32_SWAP_LE_BE(VB_GGUF_VERSION))
        return VB_FAIL(cursor->error, "big-endian GGUF is not supported");
    if (version != VB_GGUF_VERSION)
        return VB_FAIL(cursor->error, "GGUF version %u is not supported, only version %d", version,
                       VB_GGUF_VERSION);
    return check_count(cursor, "keys", file->key_count, SMALLEST_KEY) &&
           check_count(cursor, "tensors", file->tensor_count, SMALLEST_TENSOR);
}

static bool read_alignment(struct vb_gguf *file, struct vb_error *error)
{
    const struct vb_gguf_value *value = vb_gguf_find_key(file, "general.alignment");
    int64_t alignment = VB_GGUF_ALIGNMENT;
    if (value && (value->type != VB_GGUF_U32 || !vb_gguf_integer(value, &alignment) ||
                  alignment == 0 || alignment % 8))
        return VB_FAIL(error, "key general.alignment: must be a u32 and a positive multiple of 8");
    file->alignment = (uint64_t)alignment;
    return true;
}

static bool locate_data(const struct vb_gguf *file, struct vb_gguf_tensor *tensor,
                        const unsigned char *bytes, uint64_t size, struct vb_error *error)
{
    /* Zeros are left out, so that products of the other sizes are safe too. */
    int64_t product = tensor->type_name ? (int64_t)tensor_types[tensor->type].size : 1;
    bool has_bytes = tensor->type_name != NULL;
    for (uint32_t d = 0; d < tensor->rank; d++) {
        has_bytes = has_bytes && tensor->shape[d];
        if (__builtin_mul_overflow(product, MAX(tensor->shape[d], 1), &product))
            return VB_FAIL(error, "its shape overflows 64 bits");
    }
    tensor->size = has_bytes ? (uint64_t)product : 0;
    uint64_t room = size - MIN(size, file->data_start);
    if (tensor->offset % file->alignment)
        return VB_FAIL(error,
                       "its offset, %" PRIu64 ", is not a multiple of the alignment, %" PRIu64,
                       tensor->offset, file->alignment);
    if (tensor->offset > room || tensor->size > room - tensor->offset)
        return VB_FAIL(error,
                       "%" PRIu64 " bytes at offset %" PRIu64
                       " run past the end of the file, which has %" PRIu64 " bytes of data",
                       tensor->size, tensor->offset, room);
    if (tensor->type_name)
        tensor->data = bytes + (size - room) + tensor->offset;
    return true;
}

static bool is_test_file(const struct vb_gguf *file)
{
    const struct vb_gguf_value *value = vb_gguf_find_key(file, "general.architecture");
    return !value ||
           (value->type == VB_GGUF_STRING && value->count == strlen(VB_GGUF_TEST_ARCHITECTURE) &&
            memcmp(value->bytes, VB_GGUF_TEST_ARCHITECTURE, value->count) == 0);
}

bool vb_gguf_parse(struct vb_gguf *file, const void *bytes, size_t size, struct vb_error *error)
{
    const unsigned char *start = size ? bytes : "";
    struct cursor cursor = {start, start + size, error};
    file->texts = g_string_chunk_new(4096);
    file->key_index = g_hash_table_new(g_str_hash, g_str_equal);
    file->tensor_index = g_hash_table_new(g_str_hash, g_str_equal);
    if (!take_preamble(&cursor, file))
        return false;
    file->keys = vb_alloc(file->key_count, sizeof *file->keys, error);
    file->tensors = vb_alloc(file->tensor_count, sizeof *file->tensors, error);
    if (!file->keys || !file->tensors || !take_keys(&cursor, file) ||
        !take_tensors(&cursor, file) || !read_alignment(file, error))
        return false;
    file->data_start = vb_round_up(size - remaining(&cursor), file->alignment);

    bool has_booleans = is_test_file(file); /* elsewhere that type is Q8_K */
    for (uint64_t i = 0; i < file->tensor_count; i++) {
        struct vb_gguf_tensor *tensor = &file->tensors[i];
        struct vb_error fault;
        if (tensor->type < G_N_ELEMENTS(tensor_types) &&
            (has_booleans || tensor->type != VB_GGUF_TENSOR_BOOL))
            tensor->type_name = tensor_types[tensor->type].name;
        if (!locate_data(file, tensor, start, size, &fault))
            tensor->fault = g_string_chunk_insert(file->texts, fault.message);
    }
    return true;
}

bool vb_gguf_open(struct vb_gguf *file, const char *path, struct vb_error *error)
{
    if (access(path, R_OK) != 0)
        return VB_FAIL_ERRNO(error, path, "open");
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return VB_FAIL(error, "%s: not a regular file", path);
    g_autoptr(GError) failure = NULL;
    file->mapping = g_mapped_file_new(path, FALSE, &failure);
    if (!file->mapping)
        return VB_FAIL(error, "%s: %s", path, failure->message);
    if (vb_gguf_parse(file, g_mapped_file_get_contents(file->mapping),
                      g_mapped_file_get_length(file->mapping), error))
        return true;
    vb_error_prefix(error, "%s", path);
    return false;
}

void vb_gguf_close(struct vb_gguf *file)
{
    free(file->keys);
    free(file->tensors);
    g_clear_pointer(&file->key_index, g_hash_table_unref);
    g_clear_pointer(&file->tensor_index, g_hash_table_unref);
    g_clear_pointer(&file->texts, g_string_chunk_free);
    g_clear_pointer(&file->mapping, g_mapped_file_unref);
    *file = (struct vb_gguf){0};
}

const struct vb_gguf_value *vb_gguf_find_key(const struct vb_gguf *file, const char *name)
{
    return g_hash_table_lookup(file->key_index, name);
}

const struct vb_gguf_tensor *vb_gguf_find_tensor(const struct vb_gguf *file, const char *name)
{
    return g_hash_table_lookup(file->tensor_index, name);
}

bool vb_gguf_integer(const struct vb_gguf_value *value, int64_t *integer)
{
    char kind = value_types[value->type].name[0]; /* u, i or b for the integer types */
    size_t size = value_types[value->type].size, spare_bits = 64 - 8 * size;
    uint64_t bits = 0;
    if (!size || kind == 'f')
        return false;
    memcpy(&bits, value->bytes, size);
    *integer = kind == 'i' ? (int64_t)(bits << spare_bits) >> spare_bits : (int64_t)bits;
    return kind == 'i' || *integer >= 0;
}

bool vb_gguf_number(const struct vb_gguf_value *value, double *number)
{
    union {
        float f32;
        double f64;
        uint64_t u64;
        int64_t i64;
    } as = {0};
    memcpy(&as, value->bytes, value_types[value->type].size);
    if (value->type == VB_GGUF_F32 || value->type == VB_GGUF_F64)
        *number = value->type == VB_GGUF_F32 ? as.f32 : as.f64;
    else if (value->type == VB_GGUF_U64)
        *number = (double)as.u64;
    else if (vb_gguf_integer(value, &as.i64))
        *number = (double)as.i64;
    else
        return false;
    return true;
}

bool vb_gguf_next_item(struct vb_gguf_value *array, struct vb_gguf_value *item)
{
    struct vb_error unused;
    struct cursor cursor = {array->bytes, array->end, &unused};
    *item = (struct vb_gguf_value){.type = array->item_type};
    if (array->type != VB_GGUF_ARRAY || !array->count || !take_value(&cursor, item, 0))
        return false;
    array->bytes = cursor.at;
    array->count--;
    return true;
}
