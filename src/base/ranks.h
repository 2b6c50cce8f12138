/* The processes of a job that mpirun or srun started. Rank 0 leads: it alone writes results and
 * reports errors. Any other process is a job of one rank, for which the shared steps do nothing. */
#ifndef VB_BASE_RANKS_H
#define VB_BASE_RANKS_H

#include <glib.h>

#include "vecbench/error.h"

#define VB_MPI_ADVICE "install libopenmpi-dev and build again"

struct vb_ranks {
    int rank, count;
    int place_on_host, count_on_host;
    const struct vb_mpi_library *mpi;
};

extern const struct vb_ranks vb_one_rank;

/* The plug-in's path, or NULL if it is not installed. Release it with g_free. */
char *vb_mpi_plugin(void);

/* VECBENCH_HOST, or else the host's own name. */
const char *vb_host_name(void);

bool vb_ranks_join(struct vb_ranks *ranks, struct vb_error *error);
void vb_ranks_leave(struct vb_ranks *ranks);

/* Messages between two ranks arrive in order. */
void vb_ranks_send(const struct vb_ranks *ranks, int to, const void *bytes, size_t size);

/* Sleeps until a message comes from `from`, or from anyone if that is negative. A zero byte follows
 * the message. `sender` may be NULL. */
GBytes *vb_ranks_receive(const struct vb_ranks *ranks, int from, int *sender);

/* Every rank must take these shared steps, in the same order. */

/* Gives the others rank 0's bytes. */
void vb_ranks_share(const struct vb_ranks *ranks, void *bytes, size_t size);

/* True if every rank is ok. Otherwise all get the error of the lowest rank that is not. */
bool vb_ranks_agree(const struct vb_ranks *ranks, bool ok, struct vb_error *error);

/* Fails on all ranks, with "`what` from rank 0's", unless every `text` that is not NULL is the
 * same. */
bool vb_ranks_match(const struct vb_ranks *ranks, const char *text, const char *what,
                    struct vb_error *error);

#endif
