#include "pgvector/cluster.h"

#include <errno.h>
#include <glob.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/plugins.h"
#include "engines/readiness.h"
#include "pgvector/sql.h"

enum {
    LEAST_BUFFER_MB = 128
};

static char *debians_newest(void)
{
    glob_t found = {0};
    glob("/usr/share/postgresql/[1-9][0-9]/extension/vector.control", 0, NULL, &found);
    char *folder =
        found.gl_pathc
            ? g_strdup_printf("/usr/lib/postgresql/%.2s/bin",
                              found.gl_pathv[found.gl_pathc - 1] + sizeof "/usr/share/postgresql")
            : NULL;
    globfree(&found);
    return folder;
}

/* Links are resolved, because the server's user may be unable to follow them. */
static char *find_programs(const char *named, struct vb_error *error)
{
    g_autofree char *plugin = vb_file_of(find_programs), *plugins = g_path_get_dirname(plugin);
    g_autofree char *ours = vb_system_path(plugins, "postgres/bin");
    g_autofree char *on_path = g_find_program_in_path("initdb"), *debian = debians_newest();
    g_autofree char *beside = on_path ? g_path_get_dirname(on_path) : NULL;
    const char *folders[] = {named ? named : ours, beside, debian};
    for (size_t i = 0; i < (named ? 1 : G_N_ELEMENTS(folders)); i++) {
        g_autofree char *initdb = g_build_filename(folders[i], "initdb", NULL);
        if (folders[i] && access(initdb, X_OK) == 0)
            return realpath(folders[i], NULL);
    }
    if (named)
        (void)VB_BAD_USAGE(error, "postgres: there is no initdb in %s", named);
    else
        (void)VB_UNSUPPORTED(error, "no PostgreSQL with pgvector was found: run scripts/systems in "
                                    "the source tree, or set postgres or connection");
    return NULL;
}

/* NULL if this PostgreSQL has no pg_config to ask. */
static char *find_shared_folder(const char *programs)
{
    g_autofree char *link = g_build_filename(programs, "initdb", NULL);
    g_autofree char *initdb = realpath(link, NULL), *folder = g_path_get_dirname(initdb);
    g_autofree char *pg_config = g_build_filename(folder, "pg_config", NULL);
    char *said = NULL;
    g_spawn_sync(NULL, (char *[]){pg_config, "--sharedir", NULL}, NULL, 0, NULL, NULL, &said, NULL,
                 NULL, NULL);
    return said ? g_strchomp(said) : NULL;
}

bool vb_plugin_check(struct vb_error *error)
{
    g_autofree char *programs = find_programs(NULL, error);
    g_autofree char *shared = programs ? find_shared_folder(programs) : NULL;
    if (!shared)
        return programs != NULL;
    g_autofree char *extension = g_build_filename(shared, "extension/vector.control", NULL);
    return access(extension, F_OK) == 0 ||
           VB_UNSUPPORTED(error,
                          "the PostgreSQL in %s lacks pgvector: run scripts/systems in the source "
                          "tree, or set postgres or connection",
                          programs);
}

/* PostgreSQL refuses to run as root. */
static bool choose_user(struct vb_daemon_spec *spec, struct vb_error *error)
{
    if (geteuid() != 0)
        return true;
    const struct passwd *nobody = getpwnam("nobody");
    if (!nobody)
        return VB_UNSUPPORTED(error,
                              "PostgreSQL will not run as root, and there is no user nobody");
    spec->user = nobody->pw_uid, spec->group = nobody->pw_gid;
    return chown(spec->folder, spec->user, spec->group) == 0 ||
           VB_FAIL(error, "%s: cannot change its owner: %s", spec->folder, g_strerror(errno));
}

/* Other users of the machine can reach the port, so the server has a password. */
static bool write_password(const char *path, const struct vb_daemon_spec *spec,
                           struct vb_error *error)
{
    guchar noise[24];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        return VB_FAIL(error, "cannot draw a password: %s", g_strerror(errno));
    g_autofree char *password = g_base64_encode(noise, sizeof noise);
    return (g_file_set_contents_full(path, password, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL) &&
            (!spec->user || chown(path, spec->user, spec->group) == 0)) ||
           VB_FAIL(error, "%s: cannot write: %s", path, g_strerror(errno));
}

static bool initialize(const char *programs, const struct vb_daemon_spec *spec,
                       struct vb_error *error)
{
    g_autofree char *initdb = g_build_filename(programs, "initdb", NULL), *said = NULL;
    const char *command[] = {initdb,
                             "--pgdata=data",
                             "--username=vecbench",
                             "--pwfile=password",
                             "--auth=scram-sha-256",
                             "--no-locale",
                             "--no-sync",
                             NULL};
    int status = 0;
    g_autoptr(GError) failure = NULL;
    if (g_spawn_sync(spec->folder, (char **)command, NULL, G_SPAWN_STDOUT_TO_DEV_NULL,
                     vb_daemon_become_user, (void *)spec, NULL, &said, &status, &failure) &&
        status == 0)
        return true;
    return VB_FAIL(error, "initdb failed: %s%s",
                   failure ? failure->message : g_strstrip(g_strdelimit(said, "\n", ' ')),
                   spec->user ? " (it runs as the user nobody, who must be able to reach both its "
                                "programs and $TMPDIR)"
                              : "");
}

static bool is_ready(const struct vb_daemon *daemon, void *address)
{
    (void)daemon;
    return PQping(address) == PQPING_OK;
}

static bool launch(struct vb_daemon *daemon, const char *programs, struct vb_daemon_spec spec,
                   const struct vb_engine_setup *setup, struct vb_error *error)
{
    uint64_t half_of_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
    size_t megabytes = MIN(cluster_bytes(setup->dim, setup->rows), half_of_memory) >> 20;
    unsigned workers = MAX(MAX(setup->build_threads, setup->engine_threads), 8);
    g_autofree char *postgres = g_build_filename(programs, "postgres", NULL);
    g_autofree char *sized = g_strdup_printf(
        "--shared_buffers=%zuMB --max_worker_processes=%u --max_parallel_workers=%u",
        MAX(megabytes, LEAST_BUFFER_MB), workers + 1, workers);
    g_auto(GStrv) sizes = g_strsplit(sized, " ", -1);
    /* Even if the server is killed, shared memory in files goes with the folder, and a session
     * that checks on its client gives up a build. */
    spec.command = (const char *[]){postgres,
                                    "-Ddata",
                                    "--port={port}",
                                    "--listen_addresses=127.0.0.1",
                                    "--unix_socket_directories=",
                                    "--dynamic_shared_memory_type=mmap",
                                    "--client_connection_check_interval=1s",
                                    "--max_connections=300",
                                    "--max_wal_size=16GB",
                                    "--log_min_messages=fatal",
                                    sizes[0],
                                    sizes[1],
                                    sizes[2],
                                    NULL};
    return vb_daemon_start(daemon, &spec, error);
}

char *cluster_start(struct vb_daemon *daemon, const char *programs,
                    const struct vb_engine_setup *setup, struct vb_error *error)
{
    struct vb_daemon_spec spec = {.folder = setup->folder,
                                  .port = vb_free_port(),
                                  .stop_signal = SIGINT,
                                  .is_ready = is_ready};
    g_autofree char *folder = find_programs(programs, error), *password = NULL;
    g_autofree char *path = g_build_filename(setup->folder, "password", NULL);
    bool is_new = !g_file_test(path, G_FILE_TEST_EXISTS);
    if (!folder || !choose_user(&spec, error) ||
        (is_new && !(write_password(path, &spec, error) && initialize(folder, &spec, error))))
        return NULL;
    g_file_get_contents(path, &password, NULL, NULL);
    /* Everything is spelled out, so that no PG* variable can send it elsewhere. */
    g_autofree char *address = g_strdup_printf(
        "host=127.0.0.1 hostaddr=127.0.0.1 port=%d user=vecbench dbname=postgres sslmode=disable "
        "gssencmode=disable channel_binding=disable target_session_attrs=any options='' "
        "password='%s'",
        spec.port, password);
    spec.context = address;
    return launch(daemon, folder, spec, setup, error) ? g_steal_pointer(&address) : NULL;
}
