/* For LD_PRELOAD: stands in for an MPI that only the main thread may call. */
#include <dlfcn.h>

__attribute__((visibility("default"))) int MPI_Init_thread(int *count, char ***words, int wanted,
                                                           int *provided);

int MPI_Init_thread(int *count, char ***words, int wanted, int *provided)
{
    const int funneled = 1;
    __typeof__(MPI_Init_thread) *real = dlsym(RTLD_DEFAULT, "PMPI_Init_thread");
    return real(count, words, wanted < funneled ? wanted : funneled, provided);
}
