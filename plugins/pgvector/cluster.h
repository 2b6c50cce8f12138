/* A private PostgreSQL server on loopback, from a local install. */
#ifndef VB_PGVECTOR_CLUSTER_H
#define VB_PGVECTOR_CLUSTER_H

#include "base/daemon.h"
#include "vecbench/engine.h"

/* Starts on the data in setup->folder, which is made if there is none. `programs` is the folder of
 * initdb and postgres, or NULL to look for it. Returns a connection string; release with g_free. */
char *cluster_start(struct vb_daemon *daemon, const char *programs,
                    const struct vb_engine_setup *setup, struct vb_error *error);

/* The memory that a table of this many rows needs, with its index. */
static inline uint64_t cluster_bytes(size_t dim, uint64_t rows)
{
    return 3 * rows * (dim * sizeof(float) + 400);
}

#endif
