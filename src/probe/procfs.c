#include "probe/procfs.h"

#include <string.h>

char *vb_procfs_read(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

char *vb_procfs_field(const char *text, const char *name)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!g_str_has_prefix(line, name))
            continue;
        const char *colon = line + strlen(name) + strspn(line + strlen(name), " \t");
        if (*colon == ':')
            return g_strstrip(g_strndup(colon + 1, strcspn(colon + 1, "\n")));
    }
    return NULL;
}

guint64 vb_procfs_bytes(const char *text, const char *name)
{
    g_autofree char *value = vb_procfs_field(text, name);
    return value ? g_ascii_strtoull(value, NULL, 10) * 1024 : 0;
}

bool vb_procfs_list(const char *text, struct vb_number_list *list)
{
    *list = (struct vb_number_list){0};
    g_auto(GStrv) ranges = g_strsplit(text ? text : "", ",", -1);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        guint64 low = 0, high = 0;
        if (!ends[0] ||
            !g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, CPU_SETSIZE - 1, &low, NULL) ||
            !g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] != NULL]), 10, low, CPU_SETSIZE - 1,
                                        &high, NULL))
            return false;
        for (guint64 number = low; number <= high; number++) {
            if (CPU_ISSET(number, &list->set))
                return false;
            CPU_SET(number, &list->set);
            list->items[list->count++] = (int)number;
        }
    }
    return list->count > 0;
}
