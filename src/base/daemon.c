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
        GString *filled = g_string_new(*word);
        g_string_replace(filled, "{port}", port, 0);
        g_free(*word);
        *word = g_string_free(filled, FALSE);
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
    if (vb_guard_group(&daemon->guard, daemon->pid, daemon->stop_signal, error) &&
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
    TEMP_FAILURE_RETRY(waitpid(daemon->pid, NULL, 0));
    close(daemon->log);
    daemon->pid = 0;
}
