#include "base/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_US = 1000,
    STOP_MS = 20000,
    DYING_MS = 100, /* a socket can close a moment before its process is seen to end */
    LAST_WORDS = 800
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

static char warning[2 * LAST_WORDS]; /* in a guard; empty while there is nothing to lose */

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
    char what[LAST_WORDS / 2] = "", letter = 0;
    for (size_t length = 0;
         TEMP_FAILURE_RETRY(read(STDIN_FILENO, &letter, 1)) > 0 && letter != '\n';)
        if (length + 1 < sizeof what)
            what[length++] = letter;
    prepare_warning(what, "no answer");
    alarm(STOP_MS / 1000);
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

static void reap(pid_t pid)
{
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

void vb_guard_dismiss(struct vb_guard *guard)
{
    if (!guard->pid)
        return;
    send(guard->pipe, "\n", 1, MSG_NOSIGNAL);
    close(guard->pipe);
    reap(guard->pid);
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

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int vb_free_port(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = bind(fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0;
    close(fd);
    return ok ? ntohs(address.sin_port) : 0;
}

static bool takes_connections(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return ok;
}

/* Leaves it unreaped, so that its id still names its process group. */
static bool ends_within(pid_t pid, int milliseconds, siginfo_t *info)
{
    for (;; g_usleep(POLL_US)) {
        *info = (siginfo_t){0};
        if (waitid(P_PID, pid, info, WEXITED | WNOHANG | WNOWAIT) != 0 || info->si_pid)
            return true;
        if (milliseconds-- <= 0)
            return false;
    }
}

static bool explain_death(const struct vb_daemon *daemon, int wait_ms, struct vb_error *error)
{
    siginfo_t info;
    if (!daemon->pid || !ends_within(daemon->pid, wait_ms, &info))
        return false;
    char words[LAST_WORDS + 1] = {0};
    off_t from = MAX(lseek(daemon->log, 0, SEEK_END) - LAST_WORDS, 0);
    bool spoke = pread(daemon->log, words, LAST_WORDS, from) > 0;
    (void)VB_FAIL(error, "the server %s %d%s%s",
                  info.si_code == CLD_EXITED ? "exited with status" : "was killed by signal",
                  info.si_status, spoke ? "; it last said: " : "",
                  g_strstrip(g_strdelimit(words, "\r\n", ' ')));
    return true;
}

bool vb_daemon_has_died(const struct vb_daemon *daemon, struct vb_error *error)
{
    return explain_death(daemon, DYING_MS, error);
}

void vb_daemon_become_user(void *argument)
{
    const struct vb_daemon_spec *spec = argument;
    if (spec->user && (setgroups(0, NULL) || setgid(spec->group) || setuid(spec->user)))
        _exit(126);
}

static void set_up_daemon(void *spec)
{
    setsid();
    vb_daemon_become_user(spec);
}

static bool spawn(struct vb_daemon *daemon, const struct vb_daemon_spec *spec,
                  struct vb_error *error)
{
    g_autofree char *port = g_strdup_printf("%d", daemon->port);
    g_auto(GStrv) command = g_strdupv((char **)spec->command), environment = g_get_environ();
    for (char **word = command; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "{port}", -1);
        g_free(*word);
        *word = g_strjoinv(port, parts);
    }
    for (const char *const *item = spec->environment; item && *item; item++) {
        g_auto(GStrv) parts = g_strsplit(*item, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    g_autoptr(GError) failure = NULL;
    return g_spawn_async_with_fds(
               spec->folder, command, environment, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH,
               set_up_daemon, (void *)spec, &daemon->pid, -1, daemon->log, daemon->log, &failure) ||
           VB_FAIL(error, "cannot start the server: %s", failure->message);
}

static bool wait_until_ready(const struct vb_daemon *daemon, const struct vb_daemon_spec *spec,
                             struct vb_error *error)
{
    while (!explain_death(daemon, 1, error))
        if (takes_connections(daemon->port) &&
            (!spec->is_ready || spec->is_ready(daemon, spec->context)))
            return true;
    return false;
}

bool vb_daemon_start(struct vb_daemon *daemon, const struct vb_daemon_spec *spec,
                     struct vb_error *error)
{
    *daemon = (struct vb_daemon){.port = spec->port ? spec->port : vb_free_port(),
                                 .stop_signal = spec->stop_signal ? spec->stop_signal : SIGTERM};
    if (!daemon->port || (daemon->log = memfd_create("vecbench-log", MFD_CLOEXEC)) < 0)
        return VB_FAIL(error, "cannot start the server: %s", g_strerror(errno));
    if (!spawn(daemon, spec, error)) {
        close(daemon->log);
        daemon->pid = 0;
        return false;
    }
    g_autofree char *group = g_strdup_printf("%d", daemon->pid);
    g_autofree char *stop_signal = g_strdup_printf("%d", daemon->stop_signal);
    if (post_guard(&daemon->guard, kill_group, group, stop_signal, error) &&
        wait_until_ready(daemon, spec, error))
        return true;
    vb_daemon_stop(daemon);
    return false;
}

void vb_daemon_stop(struct vb_daemon *daemon)
{
    siginfo_t info;
    if (!daemon->pid)
        return;
    kill(daemon->pid, daemon->stop_signal);
    kill(daemon->pid, SIGCONT);
    ends_within(daemon->pid, STOP_MS, &info);
    kill(-daemon->pid, SIGKILL);
    vb_guard_dismiss(&daemon->guard);
    reap(daemon->pid);
    close(daemon->log);
    daemon->pid = 0;
}
