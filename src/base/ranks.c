#include "base/ranks.h"

#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/mpi_library.h"
#include "base/plugins.h"

enum {
    LONGEST_SLEEP_US = 20000
};

const struct vb_ranks vb_one_rank = {.count = 1, .count_on_host = 1};

char *vb_mpi_plugin(void)
{
    g_autofree char *plugins = vb_plugin_folder();
    g_autofree char *path = g_build_filename(plugins, "support", "mpi.so", NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

const char *vb_host_name(void)
{
    const char *name = g_getenv("VECBENCH_HOST");
    return name && *name ? name : g_get_host_name();
}

/* mpirun gives the number of ranks. srun does too, but they are MPI's only with PMI or PMIx. */
static bool has_company(void)
{
    const char *count = g_getenv("OMPI_COMM_WORLD_SIZE");
    if (!count && (g_getenv("PMIX_RANK") || g_getenv("PMI_RANK")))
        count = g_getenv("SLURM_STEP_NUM_TASKS");
    return count && !g_str_equal(count, "1");
}

/* As in --map-by socket or node:PE=4. Mapping by node or slot only picks the machines. */
static bool maps_to_cpus(const char *policy)
{
    return policy && !g_regex_match_simple("^(ppr:\\d+:)?(node|slot|seq)\\b(?!.*pe=)", policy,
                                           G_REGEX_CASELESS, 0);
}

/* Unless told otherwise, mpirun ties each rank to one core or socket, which would starve its
 * threads and spoil its measurements. The launcher itself still has all the CPUs of the job. */
static void undo_default_binding(void)
{
    cpu_set_t cpus;
    bool was_asked = g_getenv("OMPI_MCA_hwloc_base_binding_policy") ||
                     maps_to_cpus(g_getenv("OMPI_MCA_rmaps_base_mapping_policy"));
    if (g_getenv("OMPI_MCA_orte_bound_at_launch") && !was_asked &&
        sched_getaffinity(getppid(), sizeof cpus, &cpus) == 0 &&
        sched_setaffinity(0, sizeof cpus, &cpus) == 0 && !g_getenv("OMP_NUM_THREADS"))
        omp_set_num_threads(CPU_COUNT(&cpus));
}

static void find_neighbours(struct vb_ranks *ranks)
{
    g_autofree guint64 *hosts = g_new0(guint64, ranks->count);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_MD5);
    guint64 digest[2];
    g_checksum_update(checksum, (const guchar *)vb_host_name(), -1);
    g_checksum_get_digest(checksum, (guint8 *)digest, &(gsize){sizeof digest});
    hosts[0] = digest[0];
    if (ranks->rank)
        vb_ranks_send(ranks, 0, digest, sizeof *digest);
    for (int rank = 1; !ranks->rank && rank < ranks->count; rank++) {
        g_autoptr(GBytes) host = vb_ranks_receive(ranks, rank, NULL);
        memcpy(&hosts[rank], g_bytes_get_data(host, NULL), sizeof *hosts);
    }
    vb_ranks_share(ranks, hosts, ranks->count * sizeof *hosts);
    ranks->count_on_host = 0;
    for (int rank = 0; rank < ranks->count; rank++) {
        ranks->count_on_host += hosts[rank] == digest[0];
        ranks->place_on_host += hosts[rank] == digest[0] && rank < ranks->rank;
    }
}

bool vb_ranks_join(struct vb_ranks *ranks, struct vb_error *error)
{
    *ranks = vb_one_rank;
    if (g_strcmp0(g_getenv("VECBENCH_MPI"), "off") == 0)
        return true;
    undo_default_binding();
    if (!has_company())
        return true;
    g_autofree char *path = vb_mpi_plugin();
    if (!path)
        return VB_UNSUPPORTED(error, "the mpi plug-in is not installed: " VB_MPI_ADVICE
                                     ", or set VECBENCH_MPI=off to run each process alone");
    /* Open MPI's own components look for its symbols among the global ones. */
    void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    __typeof__(vb_mpi_library_v1) *get = plugin ? dlsym(plugin, "vb_mpi_library_v1") : NULL;
    if (!get)
        return VB_FAIL(error, "cannot load a plug-in: %s", dlerror());
    ranks->mpi = get();
    ranks->mpi->start(&ranks->rank, &ranks->count);
    find_neighbours(ranks);
    return true;
}

void vb_ranks_leave(struct vb_ranks *ranks)
{
    if (ranks->mpi)
        ranks->mpi->stop();
    ranks->mpi = NULL;
}

void vb_ranks_send(const struct vb_ranks *ranks, int to, const void *bytes, size_t size)
{
    ranks->mpi->send(to, bytes, size);
}

/* MPI's own waiting spins, and would take a core from those who search or measure. */
GBytes *vb_ranks_receive(const struct vb_ranks *ranks, int from, int *sender)
{
    size_t size = 0;
    for (gulong sleep = 20; !ranks->mpi->peek(&from, &size); sleep += sleep / 16)
        g_usleep(sleep = MIN(sleep, LONGEST_SLEEP_US));
    char *bytes = g_malloc(size + 1);
    ranks->mpi->receive(from, bytes, size);
    bytes[size] = '\0';
    if (sender)
        *sender = from;
    return g_bytes_new_take(bytes, size);
}

void vb_ranks_share(const struct vb_ranks *ranks, void *bytes, size_t size)
{
    for (int rank = 1; !ranks->rank && rank < ranks->count; rank++)
        vb_ranks_send(ranks, rank, bytes, size);
    if (!ranks->rank)
        return;
    g_autoptr(GBytes) message = vb_ranks_receive(ranks, 0, NULL);
    g_assert(g_bytes_get_size(message) == size);
    memcpy(bytes, g_bytes_get_data(message, NULL), size);
}

bool vb_ranks_agree(const struct vb_ranks *ranks, bool ok, struct vb_error *error)
{
    if (ranks->count == 1)
        return ok;
    struct vb_error first = {0};
    if (!ok)
        vb_error_set(&first, MAX(error->kind, VB_ERROR_FAILED), "%s", error->message);
    if (!ok && ranks->rank)
        vb_error_prefix(&first, "rank %d on %s", ranks->rank, vb_host_name());
    if (ranks->rank)
        vb_ranks_send(ranks, 0, &first, sizeof first);
    for (int rank = 1; !ranks->rank && rank < ranks->count; rank++) {
        g_autoptr(GBytes) other = vb_ranks_receive(ranks, rank, NULL);
        if (first.kind == VB_ERROR_NONE)
            memcpy(&first, g_bytes_get_data(other, NULL), sizeof first);
    }
    vb_ranks_share(ranks, &first, sizeof first);
    if (first.kind != VB_ERROR_NONE)
        *error = first;
    return first.kind == VB_ERROR_NONE;
}

bool vb_ranks_match(const struct vb_ranks *ranks, const char *text, const char *what,
                    struct vb_error *error)
{
    g_autofree char *own = g_compute_checksum_for_string(G_CHECKSUM_MD5, text ? text : "", -1);
    g_autofree char *leaders = g_strdup(own);
    vb_ranks_share(ranks, leaders, strlen(leaders));
    return vb_ranks_agree(
        ranks, !text || g_str_equal(own, leaders) || VB_FAIL(error, "%s from rank 0's", what),
        error);
}
