#include "base/error.h"

void vb_error_prefix(struct vb_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message = g_strconcat(context, ": ", error->message, NULL);
    g_strlcpy(error->message, message, sizeof error->message);
}
