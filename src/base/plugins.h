/* Where plug-ins lie: in the folders of VECBENCH_PLUGIN_PATH, then in lib/vecbench beside the
 * program. */
#ifndef VB_BASE_PLUGINS_H
#define VB_BASE_PLUGINS_H

#include <glib.h>

/* The program or library that holds an address. Release this and the next with g_free. */
char *vb_file_of(const void *address);

/* The folder of libvecbench and of the plug-in folder "vecbench". */
char *vb_library_folder(void);

/* Every plug-in's path, in the order in which they are tried. */
GPtrArray *vb_plugin_paths(void);

#endif
