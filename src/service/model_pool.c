#include "service/model_pool.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"

enum {
    LONGEST_WAIT_SECONDS = 600,
    MAX_FAILURES_IN_A_ROW = 20
};

static const double first_backoff_seconds = 0.5, last_backoff_seconds = 30;

struct run {
    struct vb_pool *pool;
    const struct vb_pool_work *work;
    GMutex lock; /* held but while waiting or sending */
    GCond stopping;
    size_t next, done, failures_in_a_row;
    unsigned next_connection;
    gint64 held_until; /* what the server asks of one connection holds for all */
    struct vb_error *error;
    bool stopped;
};

static void stop(struct run *run, const struct vb_error *cause)
{
    if (!run->stopped)
        *run->error = *cause;
    run->stopped = true;
    g_cond_broadcast(&run->stopping);
}

static gint64 time_after(double seconds)
{
    return g_get_monotonic_time() + (gint64)ceil(seconds * G_TIME_SPAN_SECOND);
}

static bool wait_until(struct run *run, gint64 time)
{
    while (!run->stopped && g_get_monotonic_time() < MAX(time, run->held_until))
        g_cond_wait_until(&run->stopping, &run->lock, MAX(time, run->held_until));
    return !run->stopped;
}

static bool may_pass(long status)
{
    return status == 0 || status == 408 || status == 409 || status == 429 || status >= 500;
}

/* The address, the key, the account or the model is wrong, whatever the input. */
static bool is_hopeless(long status)
{
    return status / 100 == 3 || (status >= 401 && status <= 405) || status == 407;
}

/* When to try again, or 0 for never. */
static gint64 plan_retry(struct run *run, const struct vb_http_ending *ending, uint64_t attempt,
                         struct vb_error *error)
{
    bool is_last = attempt == run->pool->params->retries;
    if (is_hopeless(ending->status) || (ending->unreachable && (is_last || !run->pool->reached))) {
        stop(run, error);
        return 0;
    }
    if (!may_pass(ending->status))
        return 0;
    if (ending->retry_after > LONGEST_WAIT_SECONDS) {
        vb_error_prefix(error, "the endpoint asks for a wait of %.0f s", ending->retry_after);
        stop(run, error);
        return 0;
    }
    if (ending->retry_after >= 0)
        run->held_until = MAX(run->held_until, time_after(ending->retry_after));
    if (is_last) {
        if (++run->failures_in_a_row == MAX_FAILURES_IN_A_ROW) {
            vb_error_prefix(error, "%d requests in a row have failed", MAX_FAILURES_IN_A_ROW);
            stop(run, error);
        }
        return 0;
    }
    double backoff = fmin(ldexp(first_backoff_seconds, (int)attempt), last_backoff_seconds);
    return time_after(ending->retry_after >= 0 ? 0 : backoff * g_random_double_range(0.75, 1));
}

static const GString *send_with_retries(struct run *run, struct vb_http *http, const GString *body,
                                        double *seconds, struct vb_error *error)
{
    struct vb_pool *pool = run->pool;
    gint64 due = time_after(0);
    for (uint64_t attempt = 0; due && wait_until(run, due); attempt++) {
        pool->requests++;
        pool->retries += attempt > 0;
        g_mutex_unlock(&run->lock);
        uint64_t start = vb_now_ns();
        const GString *reply =
            vb_http_send(http, run->work->path, body, pool->params->timeout, error);
        *seconds = vb_seconds_since(start);
        g_mutex_lock(&run->lock);
        struct vb_http_ending ending = vb_http_ending(http);
        pool->reached |= !ending.unreachable;
        if (reply) {
            run->failures_in_a_row = 0;
            return reply;
        }
        due = plan_retry(run, &ending, attempt, error);
    }
    return NULL;
}

static void *serve_connection(void *argument)
{
    struct run *run = argument;
    const struct vb_pool_work *work = run->work;
    g_mutex_lock(&run->lock);
    struct vb_http *http = run->pool->connections->pdata[run->next_connection++];
    while (!run->stopped && run->next < work->count) {
        size_t job = run->next++;
        g_autoptr(GString) body = work->request(work->context, job);
        struct vb_error error = {0};
        double seconds = 0;
        const GString *reply = send_with_retries(run, http, body, &seconds, &error);
        if ((reply || !run->stopped) && !work->take(work->context, job, reply, seconds, &error))
            stop(run, &error);
        vb_progress_update(work->progress, work->label, (double)++run->done / work->count);
    }
    g_mutex_unlock(&run->lock);
    return NULL;
}

bool vb_pool_run(struct vb_pool *pool, const struct vb_pool_work *work, struct vb_error *error)
{
    size_t width = MIN(pool->params->connections, work->count);
    if (!pool->connections)
        pool->connections = g_ptr_array_new_with_free_func((GDestroyNotify)vb_http_close);
    while (pool->connections->len < width) {
        struct vb_http *http = vb_http_open(pool->url, pool->key, error);
        if (!http)
            return false;
        g_ptr_array_add(pool->connections, http);
    }
    struct run run = {.pool = pool, .work = work, .error = error};
    g_mutex_init(&run.lock);
    g_cond_init(&run.stopping);
    g_autofree GThread **threads = g_new(GThread *, width);
    for (size_t i = 0; i < width; i++)
        threads[i] = g_thread_new("model", serve_connection, &run);
    for (size_t i = 0; i < width; i++)
        g_thread_join(threads[i]);
    g_cond_clear(&run.stopping);
    g_mutex_clear(&run.lock);
    return !run.stopped;
}

void vb_pool_close(struct vb_pool *pool)
{
    g_clear_pointer(&pool->connections, g_ptr_array_unref);
}
