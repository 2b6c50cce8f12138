/* Libraries that are loaded on first use. Linked, libcurl, HDF5 and libmicrohttpd bring some thirty
 * others with them, which every command would spend most of its start loading.
 *
 * Include <lazy/curl.h>, <lazy/hdf5.h>, <lazy/microhttpd.h> or <lazy/sqlite.h> in place of the
 * library's header. cmake/lazy.cmake writes them: each turns the library's names into VB_LAZY, and
 * gives its file as VB_LIBCURL, VB_LIBHDF5 and so on. */
#ifndef VB_BASE_LAZY_H
#define VB_BASE_LAZY_H

#include <stdbool.h>

#include "vecbench/error.h"

/* Call it before using the library: a machine may lack one that the build had. */
bool vb_lazy_load(const char *library, struct vb_error *error);

/* The address of a name in a library that has been loaded, remembered in `found`. */
void *vb_lazy_find(const char *library, const char *name, void *_Atomic *found);

#define VB_LAZY(library, name)                       \
    (*(__typeof__(&(name)))({                        \
        static void *_Atomic lazily_found;           \
        vb_lazy_find(library, #name, &lazily_found); \
    }))

#endif
