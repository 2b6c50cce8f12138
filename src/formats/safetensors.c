/* safetensors: the length of a JSON header, the header, and the tensors whose places it gives. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/rows.h"

enum {
    LARGEST_HEADER = 100000000, /* the format's own limit */
    MAX_AXES = 64,
};

/* bfloat16 is the upper half of a float32. The halves are read into the end of their floats' room.
 */
static bool read_bfloats(struct vb_reader *reader, void *values, uint64_t *rows,
                         struct vb_error *error)
{
    size_t count = *rows * reader->dim, size = sizeof(uint16_t);
    char *floats = values, *halves = floats + count * size;
    if (!vb_source_read_at(&reader->source,
                           reader->layout.offset + reader->position * reader->dim * size, halves,
                           count * size, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint16_t parts[2] = {0};
        memcpy(&parts[1], halves + i * size, size);
        memcpy(floats + i * sizeof parts, parts, sizeof parts);
    }
    return true;
}

static void close_bfloats(struct vb_decoder *decoder)
{
    g_free(decoder);
}

static json_t *load_header(struct vb_reader *reader, struct vb_error *error)
{
    const struct vb_source *source = &reader->source;
    uint64_t length = 0;
    memcpy(&length, source->head, sizeof length);
    if (!source->regular || length > MIN(LARGEST_HEADER, source->size) ||
        source->head[sizeof length] != '{') {
        vb_error_set(error, VB_ERROR_FAILED, "%s: is not a whole, regular safetensors file",
                     reader->file.path);
        return NULL;
    }
    g_autofree char *text = g_malloc(length + 1);
    if (!vb_source_read_at(source, sizeof length, text, length, error))
        return NULL;
    reader->layout.offset = sizeof length + length;
    json_error_t failure;
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &failure);
    if (!header)
        vb_error_set(error, VB_ERROR_FAILED, "%s: its header is not JSON: %s", reader->file.path,
                     failure.text);
    return header;
}

static bool parse_type(const char *type, enum vb_dtype *dtype)
{
    static const char *const names[] = {"F16", "F32", "F64", "I8",  "I16", "I32",
                                        "I64", "U8",  "U16", "U32", "U64", NULL};
    type = g_str_equal(type, "BOOL") ? "U8" : g_str_equal(type, "BF16") ? "F16" : type;
    return g_strv_contains(names, type) &&
           vb_dtype_from_kind(g_ascii_tolower(*type), strtoul(type + 1, NULL, 10) / 8, dtype);
}

static bool read_tensor(struct vb_reader *reader, const char *name, json_t *tensor,
                        struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    const char *type = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0, end = 0;
    if (json_unpack(tensor, "{ss so s[II]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0 ||
        begin < 0 || end < begin || json_array_size(shape) > MAX_AXES)
        return VB_FAIL(error, "%s: '%s' lacks a valid dtype, shape or data_offsets",
                       reader->file.path, name);
    if (!parse_type(type, &layout->dtype))
        return VB_FAIL(error,
                       "%s: '%s' holds %s values, expected integers, or floats of 2 to 8 bytes",
                       reader->file.path, name, type);
    uint64_t extents[MAX_AXES];
    for (size_t axis = 0; axis < json_array_size(shape); axis++)
        extents[axis] = json_integer_value(json_array_get(shape, axis));
    vb_layout_set_shape(layout, extents, json_array_size(shape));
    if (!vb_layout_takes(layout, end - begin))
        return VB_FAIL(error, "%s: the shape of '%s' does not agree with its size",
                       reader->file.path, name);
    if (layout->offset + end > reader->source.size)
        return VB_FAIL(error, "%s: is truncated: '%s' ends at byte %" PRIu64 " of %" PRIu64,
                       reader->file.path, name, layout->offset + (uint64_t)end,
                       reader->source.size);
    layout->offset += begin;
    layout->embedded = true;
    if (g_str_equal(type, "BF16")) {
        const struct vb_decoder decoder = {.read = read_bfloats, .close = close_bfloats};
        reader->decoder = g_memdup2(&decoder, sizeof decoder);
        layout->dtype = VB_FLOAT32;
    }
    return true;
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    json_auto_t *header = load_header(reader, error);
    if (!header)
        return false;
    json_object_del(header, "__metadata__");
    bool sifts = !reader->file.dataset && json_object_size(header) > 1;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at))
        if (!sifts || json_array_size(json_object_get(json_object_iter_value(at), "shape")) > 1)
            g_ptr_array_add(names, (char *)json_object_iter_key(at));
    size_t picked = 0;
    return vb_pick_array(&reader->file, names, &picked, error) &&
           read_tensor(reader, names->pdata[picked], json_object_get(header, names->pdata[picked]),
                       error);
}

const struct vb_format vb_format_safetensors = {
    .name = "safetensors", .read_header = read_header, .has_parts = true};
