#include "experiment/spread.h"

#include <pthread.h>
#include <string.h>

#include "results/record.h"

/* On rank 0, where a thread serves the other ranks while this one measures. */
struct desk {
    const struct vb_ranks *ranks;
    pthread_mutex_t lock;
    struct vb_journal *journal;
    int *owners; /* of each group, by its first case: 1 + a rank, or 0 */
};

struct reply {
    bool yes;
    struct vb_error error;
};

static bool measures(const struct vb_ranks *ranks)
{
    return ranks->place_on_host == 0;
}

bool vb_spread_identify(const struct vb_ranks *ranks, struct vb_plan *plan, struct vb_error *error)
{
    if (!vb_ranks_agree(ranks, !measures(ranks) || vb_plan_identify(plan, error), error))
        return false;
    g_autoptr(GString) ids = g_string_new(NULL);
    for (size_t i = 0; measures(ranks) && i < plan->cases->len; i++)
        g_string_append(ids, vb_plan_at(plan, i)->id);
    return vb_ranks_match(ranks, measures(ranks) ? ids->str : NULL,
                          "its results could not be compared: its hardware, software, data or "
                          "settings such as OMP_NUM_THREADS differ",
                          error);
}

static void send_json(const struct vb_ranks *ranks, int to, const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    vb_ranks_send(ranks, to, text, strlen(text));
}

static json_t *receive_json(const struct vb_ranks *ranks, int from, int *sender)
{
    g_autoptr(GBytes) text = vb_ranks_receive(ranks, from, sender);
    return json_loadb(g_bytes_get_data(text, NULL), g_bytes_get_size(text),
                      JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

/* A request is a record to add, or the first case of a group to claim. */
static struct reply answer(struct desk *desk, int rank, json_t *request)
{
    struct reply reply = {0};
    pthread_mutex_lock(&desk->lock);
    if (json_is_integer(request)) {
        int *owner = &desk->owners[json_integer_value(request)];
        *owner = *owner ? *owner : 1 + rank;
        reply.yes = *owner == 1 + rank;
    } else {
        reply.yes = vb_journal_add(desk->journal, request, &reply.error);
    }
    pthread_mutex_unlock(&desk->lock);
    return reply;
}

/* A rank that has finished sends null. */
static void *serve(void *argument)
{
    struct desk *desk = argument;
    for (int busy = desk->ranks->count - 1, rank = 0; busy;) {
        json_auto_t *request = receive_json(desk->ranks, -1, &rank);
        if (json_is_null(request)) {
            busy--;
            continue;
        }
        struct reply reply = answer(desk, rank, request);
        vb_ranks_send(desk->ranks, rank, &reply, sizeof reply);
    }
    return NULL;
}

static struct reply ask(struct desk *desk, const json_t *request)
{
    if (!desk->ranks->rank) {
        json_auto_t *copy = json_deep_copy(request); /* the serving thread shares nothing */
        return answer(desk, 0, copy);
    }
    struct reply reply;
    send_json(desk->ranks, 0, request);
    g_autoptr(GBytes) bytes = vb_ranks_receive(desk->ranks, 0, NULL);
    memcpy(&reply, g_bytes_get_data(bytes, NULL), sizeof reply);
    return reply;
}

static bool claim(void *desk, size_t first_case)
{
    json_auto_t *request = json_integer((json_int_t)first_case);
    return ask(desk, request).yes;
}

static bool forward(void *desk, json_t *record, struct vb_error *error)
{
    if (!vb_record_is(record, "samples"))
        json_object_set_new(record, "host", vb_json_text(vb_host_name()));
    struct reply reply = ask(desk, record);
    if (!reply.yes)
        *error = reply.error;
    return reply.yes;
}

/* Every rank gets a journal of its own that knows what rank 0's does. */
static struct vb_journal mirror_journal(struct desk *desk)
{
    const struct vb_ranks *ranks = desk->ranks;
    const struct vb_journal *journal = desk->journal;
    json_auto_t *state = ranks->rank
                             ? receive_json(ranks, 0, NULL)
                             : json_pack("[soo]", journal->run, json_deep_copy(journal->cases),
                                         json_deep_copy(journal->passes));
    for (int rank = 1; !ranks->rank && rank < ranks->count; rank++)
        send_json(ranks, rank, state);
    return (struct vb_journal){.run = g_strdup(json_string_value(json_array_get(state, 0))),
                               .cases = json_incref(json_array_get(state, 1)),
                               .passes = json_incref(json_array_get(state, 2)),
                               .forward = forward,
                               .context = desk};
}

bool vb_spread_run(const struct vb_ranks *ranks, const struct vb_schedule *schedule,
                   const struct vb_plan *plan, struct vb_journal *journal, struct vb_error *error)
{
    if (ranks->count == 1)
        return vb_schedule_run(schedule, plan, journal, error);
    g_autofree int *owners = g_new0(int, plan->cases->len);
    struct desk desk = {ranks, PTHREAD_MUTEX_INITIALIZER, journal, owners};
    VB_AUTO_JOURNAL mirror = mirror_journal(&desk);
    GThread *server = ranks->rank ? NULL : g_thread_new("ranks", serve, &desk);
    struct vb_schedule own = *schedule;
    own.claim = claim;
    own.context = &desk;
    bool ok = !measures(ranks) || vb_schedule_run(&own, plan, &mirror, error);
    if (server)
        g_thread_join(server);
    else
        send_json(ranks, 0, json_null());
    vb_ranks_share(ranks, &(char){0}, 1); /* nothing else may reach rank 0 while it serves */
    return vb_ranks_agree(ranks, ok, error);
}
