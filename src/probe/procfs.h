/* Reading the small text files under /proc and /sys. */
#ifndef VB_PROBE_PROCFS_H
#define VB_PROBE_PROCFS_H

#include <glib.h>
#include <sched.h>
#include <stdbool.h>

/* The file's text without its outer white space, or NULL. Release with g_free. */
char *vb_procfs_read(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* What follows "<name>:" at the start of a line of `text`, which may be NULL; or NULL. */
char *vb_procfs_field(const char *text, const char *name);

/* The same for a size such as "1024 kB", in bytes; or 0. */
guint64 vb_procfs_bytes(const char *text, const char *name);

struct vb_number_list {
    int items[CPU_SETSIZE];
    unsigned count;
    cpu_set_t set;
};

/* The kernel's list syntax: "0,4-7". A number may appear once. False for NULL. */
bool vb_procfs_list(const char *text, struct vb_number_list *list);

#endif
