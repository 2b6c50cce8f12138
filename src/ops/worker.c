#include "ops/worker.h"

#include <math.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

/* While it is in the back end, the child says so this often, as a share of the time limit. */
static const double beat_share = 0.1;

/* From the child. A result comes with the last kind only. */
struct message {
    enum {
        CALLING,  /* the back end's code is running, under the time limit */
        CHECKING, /* ours is */
        FINISHED
    } kind;
    struct vb_check_result result;
};

struct heart {
    int socket;
    double period;
    uint64_t last_ns;
    bool calling;
};

static void send_message(int socket, const struct message *message)
{
    size_t size = message->kind == FINISHED ? sizeof *message : sizeof message->kind;
    fflush(NULL); /* whatever the kernel printed */
    if (send(socket, message, size, MSG_NOSIGNAL) < 0)
        _exit(1);
}

static void beat(void *context, bool calling)
{
    struct heart *heart = context;
    if (calling == heart->calling && vb_seconds_since(heart->last_ns) < heart->period)
        return;
    heart->calling = calling;
    heart->last_ns = vb_now_ns();
    send_message(heart->socket, &(struct message){.kind = calling ? CALLING : CHECKING});
}

static _Noreturn void serve(const struct vb_worker *worker, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* a kernel's prints must not mix with the results */
    omp_set_num_threads((int)worker->backend->threads);

    struct message message = {.kind = FINISHED};
    struct vb_error error = {0};
    if (worker->backend->type->open && !worker->backend->type->open(worker->backend, &error))
        vb_check_reject(&message.result, VB_VERDICT_FAILED, "%s", error.message);
    send_message(socket, &message);

    size_t position = 0;
    while (recv(socket, &position, sizeof position, 0) == sizeof position) {
        struct heart heart = {socket, worker->settings->timeout * beat_share, 0, false};
        struct vb_op_case test;
        if (vb_case_read(worker->file, position, true, &test, &error))
            vb_check_case(worker->backend, &test, worker->settings,
                          &(struct vb_check_watcher){beat, &heart}, &message.result);
        else
            vb_check_reject(&message.result, VB_VERDICT_INVALID, "%s", error.message);
        send_message(socket, &message);
    }
    _exit(0);
}

/* Returns its wait status. */
static int reap(struct vb_worker *worker)
{
    int status = 0;
    kill(worker->pid, SIGKILL);
    waitpid(worker->pid, &status, 0);
    close(worker->socket);
    worker->pid = 0;
    return status;
}

void vb_worker_stop(struct vb_worker *worker)
{
    if (worker->pid)
        reap(worker);
}

static void explain_death(int status, const char *who, struct vb_check_result *result)
{
    if (WIFSIGNALED(status))
        vb_check_reject(result, VB_VERDICT_FAILED, "%s crashed: %s (signal %d)", who,
                        g_strsignal(WTERMSIG(status)), WTERMSIG(status));
    else
        vb_check_reject(result, VB_VERDICT_FAILED, "%s ended its process with status %d", who,
                        WEXITSTATUS(status));
}

static void await_result(struct vb_worker *worker, const char *who, double timeout,
                         struct vb_check_result *result)
{
    struct message message = {.kind = CALLING};
    int limit_ms = (int)fmin(ceil(timeout * (1 + beat_share) * 1e3), INT32_MAX);
    *result = (struct vb_check_result){.worst_place = -1};
    while (message.kind != FINISHED) {
        struct pollfd wait = {worker->socket, POLLIN, 0};
        int ready = poll(&wait, 1, message.kind == CALLING ? limit_ms : -1);
        if (ready == 0) {
            reap(worker);
            vb_check_reject(result, VB_VERDICT_TIMEOUT, "%s did not return in %g s (--timeout)",
                            who, timeout);
            return;
        }
        if (ready > 0 && recv(worker->socket, &message, sizeof message, 0) <= 0) {
            explain_death(reap(worker), who, result);
            return;
        }
    }
    *result = message.result;
}

bool vb_worker_start(struct vb_worker *worker, struct vb_error *error)
{
    static const double least_time_to_open = 60; /* a GPU's runtime can be slow to start */
    if (worker->pid)
        return true;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return VB_FAIL_ERRNO(error, worker->backend->type->name, "start a process");
    fflush(NULL); /* or a kernel that calls exit() would print our buffered output again */
    pid_t pid = fork();
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        serve(worker, ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return VB_FAIL_ERRNO(error, worker->backend->type->name, "start a process");
    }
    worker->pid = pid;
    worker->socket = ends[0];

    struct vb_check_result opened;
    g_autofree char *who = g_strconcat("opening ", worker->backend->description, NULL);
    await_result(worker, who, fmax(worker->settings->timeout, least_time_to_open), &opened);
    return opened.verdict == VB_VERDICT_PASS || VB_FAIL(error, "%s", opened.reason);
}

void vb_worker_check(struct vb_worker *worker, size_t position, struct vb_check_result *result)
{
    send(worker->socket, &position, sizeof position, MSG_NOSIGNAL); /* a dead child shows below */
    await_result(worker, "the kernel", worker->settings->timeout, result);
    if (result->tainted)
        vb_worker_stop(worker);
}
