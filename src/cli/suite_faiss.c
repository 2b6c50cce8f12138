#include "cli/suite_faiss.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "cli/suite.h"
#include "engines/registry.h"
#include "kernels/kernels.h"

static FILE *results;
static char crash_message[1024];

static void report_crash(int signal_number)
{
    (void)signal_number;
    vb_output_remove_pending();
    (void)!write(STDERR_FILENO, crash_message, strlen(crash_message));
    _exit(1);
}

/* Faiss aborts on a failed assertion, and trusts much of what it reads from a file. */
static void catch_crashes(const char *index_path)
{
    snprintf(crash_message, sizeof crash_message,
             "ERROR: %.800s: Faiss crashed: the index is damaged, or does not suit this use\n",
             index_path);
    static const int crashes[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE};
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = report_crash}, NULL);
}

bool vb_suite_start_faiss(struct vb_settings *settings, const char *index_path,
                          struct vb_error *error)
{
    results = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w");
    if (!results || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return VB_FAIL_ERRNO(error, "standard output", "write");
    setvbuf(stdout, NULL, _IOLBF, 0);
    const struct vb_engine *engine = vb_engine_find("faiss", error);
    catch_crashes(index_path);
    return engine && vb_isa_check(error) && vb_settings_init(settings, engine, error);
}

bool vb_suite_print(const char *text, struct vb_error *error)
{
    return (fputs(text, results) >= 0 && fflush(results) == 0) ||
           VB_FAIL_ERRNO(error, "standard output", "write");
}

bool vb_suite_put_parameters(struct vb_settings *settings, const char *text, struct vb_error *error)
{
    g_auto(GStrv) items = g_strsplit_set(text, ", \t\r\n", -1);
    for (char **item = items; *item; item++) {
        char *equals = strchr(*item, '=');
        if (!**item)
            continue;
        if (!equals || equals == *item)
            return VB_BAD_USAGE(error, "the parameter '%s' is not name=number", *item);
        *equals = '\0';
        if (!vb_settings_put(settings, *item, equals + 1, true, error))
            return false;
    }
    return true;
}

bool vb_suite_create_index(struct vb_index *index, const struct vb_settings *settings, size_t dim,
                           struct vb_error *error)
{
    struct vb_engine_setup setup = {.dim = dim};
    return vb_suite_seed(&setup.seed, error) && vb_index_create(index, settings, &setup, error);
}

bool vb_suite_load_index(const struct vb_index *index, const char *path, struct vb_error *error)
{
    if (access(path, R_OK) != 0)
        return VB_FAIL_ERRNO(error, path, "read");
    if (index->engine->load(index->state, path, NULL, error))
        return true;
    vb_error_prefix(error, "%s: cannot use this Faiss index", path);
    return false;
}
