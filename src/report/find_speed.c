/* Which engine is faster, and by how much: exact, approximate, and under a limit on latency. */
#include <math.h>

#include "report/duel.h"
#include "report/findings.h"
#include "report/text.h"

static void say_size(GString *text, const char *before, double rows, const char *after)
{
    vb_append(text, before, vb_format(VB_UNIT_COUNT, rows).text, after, NULL);
}

static void say_gain(GString *text, const struct vb_race *race, const struct vb_point *a,
                     const struct vb_point *b)
{
    vb_append(text, vb_family(a), race->by_latency ? " is " : " has ", NULL);
    vb_say_ratio(text, vb_race_gain(race, a, b),
                 race->by_latency ? "as fast as" : "the throughput of", vb_family(b));
}

static void say_course(GString *text, const struct vb_race *race)
{
    const char *leader = vb_family(race->leader), *rival = vb_family(race->rival);
    if (race->leading_rival) {
        vb_append(text, leader, " overtakes ", rival, NULL);
        say_size(text, " between ", race->leading_rival->c->rows, " and ");
        say_size(text, "", race->ahead_from, " vectors. ");
    } else if (race->sizes > 1 && race->ahead_from == race->smallest) {
        vb_append(text, leader, " leads ", rival, " at every size measured, from ", NULL);
        say_size(text, "", race->smallest, " vectors up. ");
    } else if (race->sizes > 1 && !isnan(race->ahead_from)) {
        vb_append(text, leader, " is clearly ahead of ", rival, NULL);
        say_size(text, " from ", race->ahead_from, " vectors up. ");
    }
}

static void say_latencies(GString *text, const struct vb_point *a, const struct vb_point *b)
{
    if (a->c->p50.value > 0 && b->c->p50.value > 0)
        vb_append(text, "Median latency is ", vb_format(VB_UNIT_MICROS, a->c->p50.value).text,
                  " against ", vb_format(VB_UNIT_MICROS, b->c->p50.value).text, NULL);
    else
        vb_append(text, "Latency was not recorded", NULL);
}

static struct vb_draft draft_race(const struct vb_race *race)
{
    struct vb_draft draft = vb_draft_new(race->leader);
    vb_draft_cite(&draft, race->rival);
    say_course(draft.headline, race);
    say_size(draft.headline, "At ", race->leader->c->rows, " vectors, ");
    say_gain(draft.headline, race, race->leader, race->rival);
    vb_append(draft.headline, ".", NULL);

    say_latencies(draft.detail, race->leader, race->rival);
    if (race->by_latency) {
        vb_append(draft.detail, ", and it has ", NULL);
        vb_say_ratio(draft.detail, vb_throughput_gain(race->leader, race->rival), "the throughput",
                     "");
    }
    vb_append(draft.detail, ".", NULL);
    if (race->leading_rival) {
        vb_draft_cite(&draft, race->leading_rival);
        vb_draft_cite(&draft, race->trailing_leader);
        say_size(draft.detail, " At ", race->leading_rival->c->rows, " vectors, ");
        say_gain(draft.detail, race, race->leading_rival, race->trailing_leader);
        vb_append(draft.detail, ". By interpolation they break even near ",
                  vb_format_roughly(race->break_even).text, " vectors.", NULL);
    } else if (race->sizes == 1) {
        vb_append(draft.detail, " To see whether the order changes, run both at more sizes.", NULL);
    }
    return draft;
}

void vb_find_exact(const struct vb_study *study, struct vb_topic *topic)
{
    unsigned shared = VB_WORKLOAD & ~VB_BY(SIZE);
    g_autoptr(GPtrArray) closed = vb_points_where(study->searches, vb_is_closed_loop);
    g_autoptr(GPtrArray) groups = vb_points_group(closed, shared);
    for (size_t g = 0; g < groups->len; g++) {
        g_autoptr(GArray) races = vb_races(groups->pdata[g]);
        for (size_t i = 0; i < races->len; i++) {
            struct vb_draft draft = draft_race(&g_array_index(races, struct vb_race, i));
            vb_draft_publish(&draft, study, shared, topic);
        }
    }
    if (!topic->findings->len)
        topic->advice = "To see where one exact engine overtakes another, run two of them, such as "
                        "flat and faiss with key=Flat, on the same data at several sizes.";
}

static void say_setting(GString *text, const struct vb_point *point)
{
    vb_append(text, "It reaches recall ", vb_format(VB_UNIT_RECALL, point->c->recall).text,
              *point->choice ? " with " : "", point->choice, ". ", NULL);
}

static void say_capacity(GString *text, const struct vb_result *a, const struct vb_result *b)
{
    if (!(a->index_bytes > 0 && b->index_bytes > 0 && a->rows > 0)) {
        vb_append(text, " Capacity is unknown: an engine does not report its index size.", NULL);
        return;
    }
    vb_append(text, " Its index takes ", vb_format(VB_UNIT_BYTES, a->index_bytes).text, " against ",
              vb_format(VB_UNIT_BYTES, b->index_bytes).text, ", so the same memory holds ",
              vb_format(VB_UNIT_RATIO, b->index_bytes / a->index_bytes).text, " as many vectors.",
              NULL);
}

static void say_runners_up(struct vb_draft *draft, const GPtrArray *contenders,
                           const struct vb_point *baseline)
{
    enum {
        MOST_NAMED = 4
    };
    size_t named = 0;
    for (size_t i = 1; i < contenders->len && named < MOST_NAMED; i++) {
        const struct vb_point *next = vb_point_at(contenders, i);
        if (next == baseline)
            continue;
        vb_draft_cite(draft, next);
        if (!named++)
            vb_append(draft->detail, " Also against ", vb_family(baseline), ": ", NULL);
        vb_append(draft->detail, named > 1 ? "; " : "", vb_family(next), " ", NULL);
        vb_say_ratio(draft->detail, vb_throughput_gain(next, baseline), "", "");
    }
    vb_append(draft->detail, named ? "." : "", NULL);
}

/* So that an engine's absence from a finding is explained. */
static void say_short_of_all(GString *text, const GPtrArray *group)
{
    g_autoptr(GPtrArray) below = vb_contenders(group, VB_BUCKET_BELOW);
    for (size_t i = 0; i < below->len; i++)
        vb_append(text, " ", vb_family(vb_point_at(below, i)), " reaches only ",
                  vb_format(VB_UNIT_RECALL, vb_point_at(below, i)->c->recall).text, ".", NULL);
}

static struct vb_draft draft_gain(const GPtrArray *contenders, const struct vb_point *baseline,
                                  enum vb_bucket bucket)
{
    const struct vb_point *best = vb_point_at(contenders, 0);
    struct vb_draft draft = vb_draft_new(best);
    vb_draft_cite(&draft, baseline);
    vb_append(draft.headline, "At ", NULL);
    vb_say_bucket(draft.headline, best, bucket);
    vb_append(draft.headline, ", ", vb_family(best), " has ", NULL);
    vb_say_ratio(draft.headline, vb_throughput_gain(best, baseline),
                 vb_is_exact(baseline) ? "the throughput of exact" : "the throughput of",
                 vb_family(baseline));
    vb_append(draft.headline, ".", NULL);

    say_setting(draft.detail, best);
    say_latencies(draft.detail, best, baseline);
    if (!isnan(vb_latency_gain(best, baseline).value)) {
        vb_append(draft.detail, ", or ", NULL);
        vb_say_ratio(draft.detail, vb_latency_gain(best, baseline), "as fast", "");
    }
    vb_append(draft.detail, ".", NULL);
    say_capacity(draft.detail, best->c, baseline->c);
    say_runners_up(&draft, contenders, baseline);
    return draft;
}

void vb_find_approximate(const struct vb_study *study, struct vb_topic *topic)
{
    g_autoptr(GPtrArray) closed = vb_points_where(study->searches, vb_is_closed_loop);
    g_autoptr(GPtrArray) groups = vb_points_group(closed, VB_WORKLOAD);
    bool any_reached = false;
    for (size_t g = 0; g < groups->len; g++) {
        g_autoptr(GPtrArray) exact = vb_contenders(groups->pdata[g], VB_BUCKET_EXACT);
        for (int bucket = VB_BUCKET_95; bucket <= VB_BUCKET_99; bucket++) {
            g_autoptr(GPtrArray) contenders = vb_contenders(groups->pdata[g], bucket);
            any_reached |= contenders->len > 0;
            if (contenders->len < (exact->len ? 1 : 2))
                continue;
            struct vb_draft draft =
                draft_gain(contenders,
                           exact->len ? vb_point_at(exact, 0) : vb_point_at(contenders, 1), bucket);
            say_short_of_all(draft.detail, groups->pdata[g]);
            vb_draft_publish(&draft, study, VB_WORKLOAD, topic);
        }
    }
    if (!topic->findings->len)
        topic->advice = any_reached
                            ? "To see what the approximate index gains, run an exact engine, such "
                              "as flat, on the same data with the same k, batch and threads."
                            : "No approximate engine reached recall 0.95. Run one, such as graph, "
                              "with `recall: [0.95, 0.99]`, beside an exact engine.";
}

static bool is_rate_search(const struct vb_point *point)
{
    return point->c->p99_limit_us > 0;
}

static struct vb_draft draft_rates(const GPtrArray *group, enum vb_bucket bucket,
                                   const GPtrArray *contenders)
{
    const struct vb_point *best = vb_point_at(contenders, 0);
    struct vb_draft draft = vb_draft_new(best);
    vb_append(draft.headline, "With ", best->facets[VB_FACET_RATE], NULL);
    if (bucket != VB_BUCKET_EXACT) {
        vb_append(draft.headline, " and ", NULL);
        vb_say_bucket(draft.headline, best, bucket);
    }
    vb_append(draft.headline, ", ", vb_family(best), " sustains ",
              vb_format(VB_UNIT_PLAIN, best->c->qps.value).text, " queries a second.", NULL);
    vb_append(draft.detail, "Its p99 at that rate is ",
              vb_format(VB_UNIT_MICROS, best->c->p99.value).text, " (",
              vb_format_interval(VB_UNIT_MICROS, best->c->p99.low, best->c->p99.high).text,
              "). The rate was searched for once, so it has no interval of its own.", NULL);
    g_autoptr(GPtrArray) exact = vb_contenders(group, VB_BUCKET_EXACT);
    size_t next = bucket == VB_BUCKET_EXACT;
    if (next < exact->len) {
        const struct vb_point *other = vb_point_at(exact, next);
        vb_draft_cite(&draft, other);
        vb_append(draft.detail, " Exact ", vb_family(other), " sustains ",
                  vb_format(VB_UNIT_PLAIN, other->c->qps.value).text, ".", NULL);
    }
    return draft;
}

void vb_find_load(const struct vb_study *study, struct vb_topic *topic)
{
    g_autoptr(GPtrArray) searched = vb_points_where(study->searches, is_rate_search);
    g_autoptr(GPtrArray) groups = vb_points_group(searched, VB_WORKLOAD);
    for (size_t g = 0; g < groups->len; g++)
        for (int bucket = VB_BUCKET_EXACT; bucket <= VB_BUCKET_99; bucket++) {
            g_autoptr(GPtrArray) contenders = vb_contenders(groups->pdata[g], bucket);
            if (!contenders->len)
                continue;
            struct vb_draft draft = draft_rates(groups->pdata[g], bucket, contenders);
            vb_draft_publish(&draft, study, VB_WORKLOAD, topic);
        }
}
