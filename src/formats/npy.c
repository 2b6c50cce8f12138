/* NumPy's .npy: a magic string, a version, and a Python dict with the type, order and shape. */
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "formats/rows.h"

static const char magic[6] = "\x93NUMPY";

enum {
    LENGTH_OFFSET = sizeof magic + 2,
    MAX_AXES = 64,
    DATA_ALIGNMENT = 64,
};

/* What the first group of `pattern` matches in the value of `key`. NULL if nothing does. */
static char *find_value(const char *header, const char *key, const char *pattern)
{
    g_autofree char *source = g_strdup_printf("['\"]%s['\"]\\s*:\\s*%s", key, pattern);
    g_autoptr(GRegex) regex = g_regex_new(source, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool parse_type(const char *text, struct vb_layout *layout)
{
    layout->big_endian = *text == '>';
    text += strspn(text, "<>|=");
    if (strlen(text) != 2 || !g_ascii_isdigit(text[1]))
        return false;
    /* Booleans are bytes that hold 0 or 1. */
    return vb_dtype_from_kind(*text == 'b' ? 'u' : *text, text[1] - '0', &layout->dtype);
}

static size_t parse_shape(char *text, uint64_t extents[MAX_AXES])
{
    size_t axes = 0;
    while (axes < MAX_AXES && (text = strpbrk(text, "0123456789")))
        extents[axes++] = g_ascii_strtoull(text, &text, 10);
    return axes;
}

static bool parse_header(struct vb_reader *reader, const char *header, struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    g_autofree char *type = find_value(header, "descr", "['\"]?(\\[|[!#-&(-~]+)");
    g_autofree char *order = find_value(header, "fortran_order", "(True|False)");
    g_autofree char *shape = find_value(header, "shape", "\\(([0-9L, ]*)\\)");
    if (!type || !order || !shape)
        return VB_FAIL(error, "%s: the header lacks a valid descr, fortran_order or shape",
                       reader->name);
    if (!parse_type(type, layout))
        return VB_FAIL(error,
                       "%s: holds %s (descr %s), expected integers or floats of 1 to 8 bytes",
                       reader->name,
                       *type == '['        ? "records"
                       : strchr(type, 'O') ? "pickled objects"
                                           : "another type",
                       type);
    uint64_t extents[MAX_AXES];
    size_t axes = parse_shape(shape, extents);
    vb_layout_set_shape(layout, extents, axes);
    layout->column_major = axes > 1 && strcmp(order, "True") == 0;
    if (layout->column_major && axes > 2)
        return VB_FAIL(error, "%s: has %zu axes in Fortran order; reshape it to two", reader->name,
                       axes);
    return true;
}

bool vb_npy_read_header(struct vb_reader *reader, const uint8_t *head, size_t head_size,
                        struct vb_error *error)
{
    if (memcmp(head, magic, sizeof magic) != 0)
        return VB_FAIL(error, "%s: is not a NumPy array file%s", reader->name,
                       memcmp(head, "PK", 2) == 0 ? ", but a ZIP such as .npz" : "");
    unsigned version = head[sizeof magic];
    if (version < 1 || version > 3)
        return VB_FAIL(error, "%s: has npy version %u, expected 1 to 3", reader->name, version);
    uint32_t length = 0;
    size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    memcpy(&length, head + LENGTH_OFFSET, length_size);
    reader->layout.offset = LENGTH_OFFSET + length_size + length;
    if (reader->layout.offset > head_size)
        return VB_FAIL(error, "%s: the header of %" PRIu64 " bytes is %s", reader->name,
                       reader->layout.offset,
                       head_size < VB_HEAD_SIZE ? "truncated" : "over the limit of 16 KiB");
    g_autofree char *header = g_strndup((const char *)head + LENGTH_OFFSET + length_size, length);
    return parse_header(reader, header, error);
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    return vb_npy_read_header(reader, reader->source.head, reader->source.head_size, error);
}

static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    const struct vb_layout *layout = &writer->layout;
    size_t size = vb_dtype_size(layout->dtype);
    g_autoptr(GString) header = g_string_new_len(magic, sizeof magic);
    g_string_append_len(header, "\1\0\0\0", 4); /* version 1.0, and room for the length */
    g_string_append_printf(
        header,
        "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%" PRIu64 ", %" PRIu64 "), }",
        size == 1 ? '|' : '<', vb_dtype_kind(layout->dtype), size, layout->rows, layout->dim);
    size_t padding = vb_round_up(header->len + 1, DATA_ALIGNMENT) - header->len;
    g_string_append_printf(header, "%*s", (int)padding, "\n");
    uint16_t length = header->len - LENGTH_OFFSET - sizeof length;
    memcpy(header->str + LENGTH_OFFSET, &length, sizeof length);
    return vb_sink_write(&writer->sink, header->str, header->len, error);
}

const struct vb_format vb_format_npy = {
    .name = "npy", .read_header = read_header, .write_header = write_header};
