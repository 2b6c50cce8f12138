#include "base/guard.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CLEAN_UP_SECONDS = 20,
    LONGEST_NAME = 400,
    LONGEST_WARNING = 1600
};

/* `read` succeeds if the owner said goodbye. Otherwise a server may still be writing there. */
static const char remove_folder[] = "read -r _ || sleep 1; rm -rf -- \"$1\" 2>/dev/null || "
                                    "{ sleep 1; rm -rf -- \"$1\"; }";
static const char kill_group[] =
    "read -r _ || { kill -$2 -$1 && sleep 0.3 && kill -9 -$1; } 2>/dev/null";

static void leave_session(void *unused)
{
    (void)unused;
    setsid();
}

static bool post_guard(struct vb_guard *guard, const char *script, const char *first,
                       const char *second, struct vb_error *error)
{
    const char *command[] = {"/bin/sh", "-c", script, "vecbench-guard", first, second, NULL};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return VB_FAIL(error, "cannot start a guard process: %s", g_strerror(errno));
    g_autoptr(GError) failure = NULL;
    bool ok = g_spawn_async_with_fds(NULL, (char **)command, NULL,
                                     G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                                         G_SPAWN_STDERR_TO_DEV_NULL,
                                     leave_session, NULL, &guard->pid, ends[0], -1, -1, &failure);
    close(ends[0]);
    guard->pipe = ends[1];
    if (!ok)
        close(ends[1]);
    return ok || VB_FAIL(error, "cannot start a guard process: %s", failure->message);
}

bool vb_guard_group(struct vb_guard *guard, pid_t group, int stop_signal, struct vb_error *error)
{
    g_autofree char *first = g_strdup_printf("%d", group);
    g_autofree char *second = g_strdup_printf("%d", stop_signal);
    return post_guard(guard, kill_group, first, second, error);
}

static char warning[LONGEST_WARNING]; /* in a guard; empty while there is nothing to lose */

static void give_up(int signal_number)
{
    (void)signal_number;
    _exit(write(STDERR_FILENO, warning, strlen(warning)) < 0 ? 2 : 1);
}

static void prepare_warning(const char *what, const char *cause)
{
    if (*what)
        g_snprintf(warning, sizeof warning,
                   "vecbench: %s is left behind; remove it yourself: %.800s\n", what, cause);
}

static void stand_guard(int pipe, vb_clean_up *clean_up, void *context, bool persists)
{
    setsid();
    signal(SIGALRM, give_up);
    dup2(pipe, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    char what[LONGEST_NAME] = "", letter = 0;
    for (size_t length = 0;
         TEMP_FAILURE_RETRY(read(STDIN_FILENO, &letter, 1)) > 0 && letter != '\n';)
        if (length + 1 < sizeof what)
            what[length++] = letter;
    prepare_warning(what, "no answer");
    alarm(CLEAN_UP_SECONDS);
    for (struct vb_error error; !clean_up(context, &error); sleep(1)) {
        prepare_warning(what, error.message);
        if (!persists)
            give_up(0);
    }
    _exit(0);
}

void vb_guard_announce(const struct vb_guard *guard, const char *what)
{
    if (guard->pid)
        send(guard->pipe, what, strlen(what), MSG_NOSIGNAL);
}

bool vb_guard_call(struct vb_guard *guard, vb_clean_up *clean_up, void *context, bool persists,
                   struct vb_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return VB_FAIL(error, "cannot start a guard process: %s", g_strerror(errno));
    pid_t pid = fork();
    if (pid == 0)
        stand_guard(ends[0], clean_up, context, persists);
    bool ok = pid > 0 || VB_FAIL(error, "cannot start a guard process: %s", g_strerror(errno));
    close(ends[0]);
    if (ok)
        *guard = (struct vb_guard){.pid = pid, .pipe = ends[1]};
    else
        close(ends[1]);
    return ok;
}

void vb_guard_dismiss(struct vb_guard *guard)
{
    if (!guard->pid)
        return;
    send(guard->pipe, "\n", 1, MSG_NOSIGNAL);
    close(guard->pipe);
    TEMP_FAILURE_RETRY(waitpid(guard->pid, NULL, 0));
    guard->pid = 0;
}

bool vb_scratch_make(struct vb_scratch *scratch, struct vb_error *error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *path = g_dir_make_tmp("vecbench-XXXXXX", &failure);
    if (!path)
        return VB_FAIL(error, "%s", failure->message);
    *scratch = (struct vb_scratch){.path = g_canonicalize_filename(path, NULL)};
    if (post_guard(&scratch->guard, remove_folder, scratch->path, NULL, error))
        return true;
    rmdir(path);
    vb_scratch_remove(scratch);
    return false;
}

void vb_scratch_remove(struct vb_scratch *scratch)
{
    vb_guard_dismiss(&scratch->guard);
    g_free(g_steal_pointer(&scratch->path));
}
