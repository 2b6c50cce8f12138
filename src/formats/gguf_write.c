#include <string.h>

#include "base/memory.h"
#include "formats/gguf.h"

/* The low `size` bytes of `bits`. */
static void put(GString *bytes, uint64_t bits, size_t size)
{
    g_string_append_len(bytes, (const char *)&bits, (gssize)size);
}

static void put_string(GString *bytes, const char *text)
{
    put(bytes, strlen(text), 8);
    g_string_append(bytes, text);
}

static void start_key(struct vb_gguf_writer *writer, const char *name, enum vb_gguf_type type)
{
    put_string(writer->keys, name);
    put(writer->keys, type, 4);
    writer->key_count++;
}

bool vb_gguf_create(struct vb_gguf_writer *writer, const char *path, struct vb_error *error)
{
    *writer = (struct vb_gguf_writer){.keys = g_string_new(NULL), .tensors = g_string_new(NULL)};
    return vb_output_open(&writer->output, path, error);
}

void vb_gguf_writer_free(struct vb_gguf_writer *writer)
{
    vb_output_discard(&writer->output);
    if (writer->keys) {
        g_string_free(writer->keys, TRUE);
        g_string_free(writer->tensors, TRUE);
    }
    *writer = (struct vb_gguf_writer){0};
}

void vb_gguf_add_string(struct vb_gguf_writer *writer, const char *name, const char *text)
{
    start_key(writer, name, VB_GGUF_STRING);
    put_string(writer->keys, text);
}

void vb_gguf_add_number(struct vb_gguf_writer *writer, const char *name, enum vb_gguf_type type,
                        double number)
{
    union {
        float f32;
        double f64;
        int64_t i64;
    } as = {.i64 = 0};
    if (type == VB_GGUF_F32)
        as.f32 = (float)number;
    else if (type == VB_GGUF_F64)
        as.f64 = number;
    else
        as.i64 = (int64_t)number;
    start_key(writer, name, type);
    put(writer->keys, (uint64_t)as.i64, vb_gguf_type_size(type));
}

void vb_gguf_add_integers(struct vb_gguf_writer *writer, const char *name, const int64_t *items,
                          size_t count)
{
    enum vb_gguf_type type = VB_GGUF_I32;
    for (size_t i = 0; i < count; i++)
        if (items[i] != (int32_t)items[i])
            type = VB_GGUF_I64;
    start_key(writer, name, VB_GGUF_ARRAY);
    put(writer->keys, type, 4);
    put(writer->keys, count, 8);
    for (size_t i = 0; i < count; i++)
        put(writer->keys, (uint64_t)items[i], vb_gguf_type_size(type));
}

void vb_gguf_add_tensor(struct vb_gguf_writer *writer, const struct vb_gguf_tensor *tensor)
{
    put_string(writer->tensors, tensor->name);
    put(writer->tensors, tensor->rank, 4);
    for (uint32_t d = tensor->rank; d-- > 0;)
        put(writer->tensors, tensor->shape[d], 8);
    put(writer->tensors, tensor->type, 4);
    put(writer->tensors, writer->data_size, 8);
    writer->data_size += vb_round_up(tensor->size, VB_GGUF_ALIGNMENT);
    writer->tensor_count++;
}

bool vb_gguf_write_header(struct vb_gguf_writer *writer, struct vb_error *error)
{
    g_autoptr(GString) header = g_string_new("GGUF");
    put(header, VB_GGUF_VERSION, 4);
    put(header, writer->tensor_count, 8);
    put(header, writer->key_count, 8);
    g_string_append_len(header, writer->keys->str, (gssize)writer->keys->len);
    g_string_append_len(header, writer->tensors->str, (gssize)writer->tensors->len);
    return vb_output_reserve(&writer->output, header->len + writer->data_size, error) &&
           vb_output_write(&writer->output, header->str, header->len, error) &&
           vb_gguf_end_tensor(writer, header->len, error);
}

bool vb_gguf_end_tensor(struct vb_gguf_writer *writer, uint64_t size, struct vb_error *error)
{
    static const char zeros[VB_GGUF_ALIGNMENT];
    return vb_output_write(&writer->output, zeros, vb_round_up(size, VB_GGUF_ALIGNMENT) - size,
                           error);
}
