#include "formats/text_lines.h"

#include <string.h>

#include "base/text.h"

GPtrArray *vb_text_lines(const char *path, struct vb_error *error)
{
    VB_AUTO_TEXT file = {0};
    if (!vb_text_read(&file, path, error) || !vb_text_check_utf8(&file, path, error)) {
        error->kind = VB_ERROR_USAGE;
        return NULL;
    }
    g_autofree char *text = g_strndup(file.start, file.end - file.start);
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
