/* Bytes into text, for every file that people type or save. */
#ifndef VB_BASE_TEXT_H
#define VB_BASE_TEXT_H

#include <glib.h>
#include <string.h>

#include "vecbench/error.h"

struct vb_text {
    GBytes *bytes;
    const char *start, *end; /* without the byte-order mark */
    bool is_converted;       /* from UTF-16; otherwise the bytes are vb_input_read's */
};

/* All of a file in UTF-8, or in UTF-16 with its mark. Nothing but the mark is looked at. */
bool vb_text_read(struct vb_text *text, const char *path, struct vb_error *error);
bool vb_text_check_utf8(const struct vb_text *text, const char *path, struct vb_error *error);
void vb_text_free(struct vb_text *text);

#define VB_AUTO_TEXT __attribute__((cleanup(vb_text_free))) struct vb_text

/* Each counts from 1, and a column in characters. */
struct vb_place {
    size_t line, column;
};

struct vb_place vb_place_in(const char *text, const char *at);

static inline bool vb_starts_with(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

/* The length of the byte-order mark at `at`, or 0. */
static inline size_t vb_mark_length(const char *at, const char *end)
{
    return vb_starts_with(at, end, "\uFEFF") ? strlen("\uFEFF") : 0;
}

static inline bool vb_is_in_word(gunichar letter)
{
    return letter < 0x80 ? g_ascii_isalnum(letter)
                         : g_unichar_isalnum(letter) || g_unichar_ismark(letter);
}

#endif
