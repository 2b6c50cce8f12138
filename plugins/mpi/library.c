#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/mpi_library.h"

static void abandon(const char *cause)
{
    fprintf(stderr, "vecbench: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void start(int *rank, int *count)
{
    /* Ranks on one machine talk through its memory, and can skip the search for network cards. */
    const char *all = getenv("OMPI_COMM_WORLD_SIZE"), *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (all && here && strcmp(all, here) == 0)
        setenv("OMPI_MCA_pml", "ob1", 0);
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    if (provided < MPI_THREAD_SERIALIZED)
        abandon("this MPI lacks MPI_THREAD_SERIALIZED: use one that was built for threads");
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, count);
}

static void stop(void)
{
    MPI_Finalize();
}

static void send_bytes(int to, const void *bytes, size_t size)
{
    if (size > INT_MAX)
        abandon("a message between ranks holds at most 2 GiB");
    MPI_Send(bytes, (int)size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
}

static bool peek(int *from, size_t *size)
{
    int waiting = 0, count = 0;
    MPI_Status status;
    MPI_Iprobe(*from < 0 ? MPI_ANY_SOURCE : *from, 0, MPI_COMM_WORLD, &waiting, &status);
    if (!waiting)
        return false;
    MPI_Get_count(&status, MPI_BYTE, &count);
    *from = status.MPI_SOURCE;
    *size = (size_t)count;
    return true;
}

static void receive(int from, void *bytes, size_t size)
{
    MPI_Recv(bytes, (int)size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

const struct vb_mpi_library *vb_mpi_library_v1(void)
{
    static const struct vb_mpi_library library = {start, stop, send_bytes, peek, receive};
    return &library;
}
