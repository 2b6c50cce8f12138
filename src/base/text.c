#include "base/text.h"

#include "base/input.h"

bool vb_text_read(struct vb_text *text, const char *path, struct vb_error *error)
{
    *text = (struct vb_text){.bytes = vb_input_read(path, error)};
    if (!text->bytes)
        return false;
    size_t size = g_bytes_get_size(text->bytes);
    const char *at = size ? g_bytes_get_data(text->bytes, NULL) : "";
    if (vb_starts_with(at, at + size, "\x1F\x8B"))
        return VB_FAIL(error, "%s: the file is compressed; unpack it first", path);
    if (vb_starts_with(at, at + size, "\xFF\xFE") || vb_starts_with(at, at + size, "\xFE\xFF")) {
        char *converted = g_convert(at, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
        if (!converted)
            return VB_FAIL(error, "%s: the file begins as UTF-16, but is not; save it as UTF-8",
                           path);
        g_bytes_unref(text->bytes);
        *text = (struct vb_text){.bytes = g_bytes_new_take(converted, size), .is_converted = true};
        at = converted;
    }
    text->end = at + size;
    text->start = at + vb_mark_length(at, text->end);
    return true;
}

bool vb_text_check_utf8(const struct vb_text *text, const char *path, struct vb_error *error)
{
    const char *bad = NULL;
    return g_utf8_validate_len(text->start, text->end - text->start, &bad) ||
           VB_FAIL(error, "%s:%zu: %s; save the file as UTF-8", path,
                   vb_place_in(text->start, bad).line,
                   *bad ? "not UTF-8 text" : "a zero byte, which no text holds");
}

void vb_text_free(struct vb_text *text)
{
    g_clear_pointer(&text->bytes, g_bytes_unref);
}

struct vb_place vb_place_in(const char *text, const char *at)
{
    struct vb_place place = {1, 1};
    for (; text < at; text++) {
        place.line += *text == '\n';
        place.column = *text == '\n' ? 1 : place.column + ((*text & 0xC0) != 0x80);
    }
    return place;
}
