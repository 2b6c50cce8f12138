#include "formats/text_lines.h"

#include <string.h>

#include "base/error.h"

/* Without its byte order mark, and as UTF-8 if that mark says UTF-16. */
static char *read_text(const char *path, struct vb_error *error)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &bytes, &size, &failure)) {
        (void)VB_BAD_USAGE(error, "%s", failure->message);
        return NULL;
    }
    char *text = NULL;
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff"))
        text = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL);
    else if (g_utf8_validate_len(bytes, size, NULL))
        text = g_strdup(bytes + (g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0));
    if (!text)
        (void)VB_BAD_USAGE(error, "%s: is not text in UTF-8 or UTF-16; save it as UTF-8", path);
    return text;
}

GPtrArray *vb_text_lines(const char *path, struct vb_error *error)
{
    g_autofree char *text = read_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    const char *ending = strchr(g_strchomp(text), '\n') ? "\n" : "\r";
    for (char *rest = *text ? text : NULL; rest;) {
        g_ptr_array_add(lines, g_strdup(g_strstrip(strsep(&rest, ending))));
        if (!*(char *)lines->pdata[lines->len - 1]) {
            (void)VB_BAD_USAGE(error, "%s: line %u is empty", path, lines->len);
            return NULL;
        }
    }
    return g_steal_pointer(&lines);
}
