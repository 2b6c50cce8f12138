#include "base/input.h"

#include <string.h>

GBytes *vb_input_read(const char *path, struct vb_error *error)
{
    g_autoptr(GError) failure = NULL;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, &failure);
        if (mapped)
            return g_mapped_file_get_bytes(mapped);
    } else {
        char *text = NULL;
        size_t size = 0;
        if (g_file_get_contents(path, &text, &size, &failure))
            return g_bytes_new_take(text, size);
    }
    const char *cause = strrchr(failure->message, ':');
    (void)VB_FAIL(error, "%s: cannot read%s", path, cause ? cause : "");
    return NULL;
}
