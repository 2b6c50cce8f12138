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
