/* Reading the small text files under /proc and /sys. */
#ifndef VB_PROBE_PROCFS_H
#define VB_PROBE_PROCFS_H

#include <glib.h>

/* The file's text without its outer white space, or NULL. Release with g_free. */
char *vb_procfs_read(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* What follows "<name>:" at the start of a line of `text`, which may be NULL; or NULL. */
char *vb_procfs_field(const char *text, const char *name);

/* The same for a size such as "1024 kB", in bytes; or 0. */
guint64 vb_procfs_bytes(const char *text, const char *name);

#endif
