/* libcurl, for code under #if VB_HAVE_CURL. */
#ifndef VB_BASE_CURL_H
#define VB_BASE_CURL_H

#include <glib.h>
#include <lazy/curl.h>

#include "base/error.h"

/* Call it before using the library. With GLib's memory, which never fails, no option or header can
 * go missing unnoticed: without If-Range, a download could join two versions of a file. */
static inline bool vb_curl_load(struct vb_error *error)
{
    return vb_lazy_load(VB_LIBCURL, error) &&
           (curl_global_init_mem(CURL_GLOBAL_DEFAULT, g_malloc, g_free, g_realloc, g_strdup,
                                 g_malloc0_n) == CURLE_OK ||
            VB_FAIL(error, "libcurl cannot start"));
}

#endif
