#include "measure/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/output.h"
#include "engines/registry.h"
#include "measure/channel.h"
#include "measure/pass_record.h"
#include "probe/placement.h"

enum {
    LEAST_START_SECONDS = 120, /* which may mean importing a large Python library */
    QUIET_MS = 250,
    READ_BYTES = 1 << 16
};

struct birth {
    pid_t parent;
    struct vb_placement placement;
};

/* Runs between fork and exec, so that every thread pool is sized for the case's own CPUs. */
static void set_up_child(void *argument)
{
    const struct birth *birth = argument;
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN); /* its group is not the terminal's, yet it may write there */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* An engine's own chatter must not mix with the results. */
    if (getppid() != birth->parent || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
        !vb_placement_apply(&birth->placement))
        _exit(126);
}

/* The program, then its arguments from argv[0] on. */
static char **command_for(const struct vb_case *spec, struct vb_error *error)
{
    const struct vb_engine *engine = vb_case_engine(spec, error);
    const char *words[VB_HOST_WORDS + 1] = {"/proc/self/exe", "vecbench", VB_CHILD_COMMAND};
    VB_AUTO_SETTINGS settings = {0};
    if (!engine || !vb_case_settings(spec, engine, &settings, error))
        return NULL;
    if (engine->host) {
        struct vb_engine_params params = vb_settings_params(&settings);
        memset(words, 0, sizeof words);
        if (!engine->host(&params, words + 1, error))
            return NULL;
        words[0] = words[1];
    }
    return g_strdupv((char **)words);
}

/* In a file in memory, which needs no cleaning up and has no size limit. */
static int write_job(const json_t *job, struct vb_error *error)
{
    struct vb_output file = {.path = "the job", .fd = memfd_create("vecbench-job", MFD_CLOEXEC)};
    if (file.fd < 0) {
        (void)VB_FAIL_ERRNO(error, file.path, "write");
        return -1;
    }
    char *text = json_dumps(job, JSON_COMPACT);
    bool ok = vb_output_write(&file, text, strlen(text), error);
    free(text);
    if (ok && lseek(file.fd, 0, SEEK_SET) == 0)
        return file.fd;
    close(file.fd);
    return -1;
}

static bool spawn(struct vb_process *process, char **command, const int *fds, struct birth *birth,
                  struct vb_error *error)
{
    static const int targets[] = {VB_JOB_FD, VB_ANSWER_FD};
    g_autofree char *folder = vb_library_folder();
    g_autofree char *library = g_build_filename(folder, "libvecbench.so", NULL);
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "VECBENCH_LIBRARY", library, TRUE);
    g_autoptr(GError) failure = NULL;
    return g_spawn_async_with_pipes_and_fds(
               NULL, (const char *const *)command, (const char *const *)environment,
               G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | G_SPAWN_FILE_AND_ARGV_ZERO,
               set_up_child, birth, -1, -1, -1, fds, targets, G_N_ELEMENTS(targets), &process->pid,
               NULL, NULL, NULL, &failure) ||
           VB_FAIL(error, "%s", failure->message);
}

bool vb_process_start(struct vb_process *process, const struct vb_case *spec, const json_t *job,
                      struct vb_error *error)
{
    struct birth birth = {.parent = getpid()};
    g_auto(GStrv) command = command_for(spec, error);
    if (!command || !vb_placement_plan(&birth.placement, spec->cpus, spec->numa, error))
        return false;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return VB_FAIL_ERRNO(error, "a pipe", "open");
    *process = (struct vb_process){.answers = ends[0]};
    vb_process_enter(process, "starting", MAX(spec->timeout, LEAST_START_SECONDS));
    int fds[] = {write_job(job, error), ends[1]};
    bool ok = fds[0] >= 0 && spawn(process, command, fds, &birth, error);
    if (fds[0] >= 0)
        close(fds[0]);
    close(ends[1]);
    if (ok)
        process->unread = g_string_new(NULL);
    else
        close(ends[0]);
    return ok;
}

/* Leaves it unreaped, so that its id still names its process group. */
static bool has_exited(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/* Asks about the exit first, so that no last word written in between is lost. A process that the
 * child forked may hold the pipe open, so its end cannot be waited for. */
static bool read_more(struct vb_process *process)
{
    bool exited = has_exited(process->pid);
    struct pollfd pipe = {.fd = process->answers, .events = POLLIN};
    if (poll(&pipe, 1, exited ? 0 : process->answers < 0 ? 1 : QUIET_MS) <= 0) {
        process->exited = exited;
        return false;
    }
    char buffer[READ_BYTES];
    ssize_t got = read(process->answers, buffer, sizeof buffer);
    if (got == 0) {
        close(process->answers);
        process->answers = -1;
    }
    g_string_append_len(process->unread, buffer, MAX(got, 0));
    return got > 0;
}

json_t *vb_process_receive(struct vb_process *process)
{
    GString *unread = process->unread;
    const char *end = NULL;
    while (
        !(end = memchr(unread->str + process->searched, '\n', unread->len - process->searched))) {
        process->searched = unread->len;
        if (!read_more(process))
            return NULL;
    }
    json_t *message = json_loadb(unread->str, end - unread->str, 0, NULL);
    g_string_erase(unread, 0, end + 1 - unread->str);
    process->searched = 0;
    return message;
}

void vb_process_enter(struct vb_process *process, const char *stage, double limit)
{
    g_strlcpy(process->stage, stage, sizeof process->stage);
    process->since_ns = vb_now_ns();
    process->limit = limit;
}

bool vb_process_is_late(const struct vb_process *process)
{
    return !process->exited && vb_seconds_since(process->since_ns) > process->limit;
}

int vb_process_stop(struct vb_process *process)
{
    int status = 0;
    kill(-process->pid, SIGKILL);
    kill(process->pid, SIGKILL); /* in case it has left its group */
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (process->answers >= 0)
        close(process->answers);
    g_string_free(process->unread, TRUE);
    return status;
}

void vb_process_blame(const struct vb_process *process, int status, json_t *record)
{
    const char *stage = process->stage;
    if (!process->exited)
        vb_pass_record_end(record, "timeout", "still %s after the limit of %g s", stage,
                           process->limit);
    else if (!WIFSIGNALED(status))
        vb_pass_record_end(record, "failed", "the process exited with status %d while %s",
                           WEXITSTATUS(status), stage);
    else if (WTERMSIG(status) == SIGKILL)
        vb_pass_record_end(record, "failed",
                           "the process was killed while %s, perhaps for lack of memory", stage);
    else
        vb_pass_record_end(record, "failed", "the process crashed while %s: %s (signal %d)", stage,
                           g_strsignal(WTERMSIG(status)), WTERMSIG(status));
}
