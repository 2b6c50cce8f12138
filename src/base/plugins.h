/* Where plug-ins lie: in the folders of VECBENCH_PLUGIN_PATH, then in lib/vecbench beside the
 * program. */
#ifndef VB_BASE_PLUGINS_H
#define VB_BASE_PLUGINS_H

#include <glib.h>

/* The program or library that holds an address. Release all these names with g_free. */
char *vb_file_of(const void *address);

/* The folder of libvecbench, and the folder "vecbench" in it. */
char *vb_library_folder(void);
char *vb_plugin_folder(void);

/* The folder of the experiments that come with the command. */
char *vb_experiments_folder(void);

/* Where scripts/systems puts `name`: under VECBENCH_SYSTEMS, or under "systems" in `plugins`, the
 * plug-in folder. In a build tree that is a link. */
char *vb_system_path(const char *plugins, const char *name);

/* Every plug-in's path, in the order in which they are tried. */
GPtrArray *vb_plugin_paths(void);

#endif
