/* What writes and restarts cost, and at what write rate lazy rebuilding stops paying. */
#include <math.h>

#include "report/findings.h"
#include "report/text.h"

static const double clearly_behind = 0.8; /* a mixed load is one round, so its noise is unknown */

static const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

static void say_write(GString *text, const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    vb_append(text, vb_family(point), ": the write takes ",
              vb_format(VB_UNIT_SECONDS, c->write_seconds).text, ", a warm query ",
              vb_format(VB_UNIT_MICROS, c->p50.value).text, NULL);
    if (c->rebuild_peak_bytes > 0)
        vb_append(text, ", memory peaks at ", vb_format(VB_UNIT_BYTES, c->rebuild_peak_bytes).text,
                  NULL);
    if (c->recall_after_writes >= 0)
        vb_append(text, ", recall is then ", vb_format(VB_UNIT_RECALL, c->recall_after_writes).text,
                  NULL);
    vb_append(text, ". ", NULL);
}

static struct vb_draft draft_write(GPtrArray *points)
{
    vb_points_sort(points, offsetof(struct vb_result, next_query));
    const struct vb_point *first = vb_point_at(points, 0);
    struct vb_draft draft = vb_draft_new(first);
    vb_append(draft.headline, "After a write of ",
              vb_format(VB_UNIT_COUNT, first->c->changed_rows).text, " row",
              plural(first->c->changed_rows), ", the next correct answer", NULL);
    for (size_t i = 0; i < points->len; i++) {
        const struct vb_point *point = vb_point_at(points, i);
        const struct vb_figure *next = &point->c->next_query;
        vb_draft_cite(&draft, point);
        vb_append(draft.headline, i ? "; from " : " from ", vb_family(point), i ? " " : " takes ",
                  vb_format(VB_UNIT_SECONDS, next->value).text, NULL);
        say_write(draft.detail, point);
        if (next->high > 0)
            vb_append(draft.detail, "Its next answer has the ",
                      vb_format_interval(VB_UNIT_SECONDS, next->low, next->high).text, ". ", NULL);
    }
    vb_append(draft.headline, ".", NULL);
    return draft;
}

static struct vb_draft draft_restart(const GPtrArray *points)
{
    g_autoptr(GPtrArray) families = vb_points_group(points, VB_BY(FAMILY));
    struct vb_draft draft = vb_draft_new(vb_point_at(points, 0));
    for (size_t i = 0; i < families->len; i++) {
        const struct vb_point *point = vb_point_at(families->pdata[i], 0);
        const struct vb_result *c = point->c;
        vb_draft_cite(&draft, point);
        vb_append(draft.headline, i ? "; from " : "After a restart, the first answer from ",
                  vb_family(point), i ? " " : " takes ",
                  vb_format(VB_UNIT_SECONDS, c->reload_seconds + c->rebuild_seconds).text, NULL);
        vb_append(draft.detail, vb_family(point), ": ",
                  vb_format(VB_UNIT_SECONDS, c->reload_seconds).text, " to reload and ",
                  vb_format(VB_UNIT_SECONDS, c->rebuild_seconds).text,
                  " to rebuild and answer; its first build took ",
                  vb_format(VB_UNIT_SECONDS, c->build.value).text, ". ", NULL);
    }
    vb_append(draft.headline, ".", NULL);
    return draft;
}

/* OpenViking rebuilds its cuVS index lazily, and updates its native one in place. */
static bool is_lazy(const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    return (c->params && strstr(c->params, "\"write_policy\":\"lazy\"")) ||
           (vb_text_is(c->engine, "openviking") && vb_text_is(c->device, "cuda"));
}

static void say_rate(GString *text, const char *before, const struct vb_point *point)
{
    vb_append(text, before, vb_format_round(VB_UNIT_PLAIN, point->c->write_rate).text, " write",
              plural(point->c->write_rate), " a second", NULL);
}

static void say_losses(GString *text, const GPtrArray *line)
{
    const struct vb_point *first = vb_point_at(line, 0);
    vb_append(text, vb_family(first), " answers ",
              vb_format(VB_UNIT_PLAIN, first->c->qps.value).text, " queries/s without writes",
              NULL);
    for (size_t i = 0; i < line->len; i++) {
        const struct vb_result *c = vb_point_at(line, i)->c;
        vb_append(text, ", ", vb_format(VB_UNIT_PLAIN, c->mixed_qps).text, " at ",
                  vb_format_round(VB_UNIT_PLAIN, c->write_rate).text, "/s", NULL);
        if (strstr(vb_point_at(line, i)->flags, "writes_behind"))
            vb_append(text, " (it took ", vb_format(VB_UNIT_PLAIN, c->achieved_write_rate).text,
                      "/s)", NULL);
    }
    vb_append(text, ". ", NULL);
}

/* Each line rises by write rate. Says nothing of a rival that is ahead even without writes. */
static void say_crossing(GString *text, const GPtrArray *lazy, const GPtrArray *rival)
{
    const struct vb_point *kept_up = NULL, *behind = NULL, *other = vb_point_at(rival, 0);
    if (is_lazy(other) || (vb_point_at(lazy, 0)->c->engine != other->c->engine &&
                           vb_point_at(lazy, 0)->c->qps.value < other->c->qps.value))
        return;
    for (size_t i = 0; i < lazy->len && !behind; i++)
        for (size_t j = 0; j < rival->len; j++) {
            const struct vb_point *mine = vb_point_at(lazy, i), *theirs = vb_point_at(rival, j);
            if (mine->c->write_rate == theirs->c->write_rate)
                *(mine->c->mixed_qps < clearly_behind * theirs->c->mixed_qps ? &behind : &kept_up) =
                    mine;
        }
    if (!behind && !kept_up)
        return;
    vb_append(text, text->len ? " " : "", "Against ", vb_family(other), ", ",
              vb_family(vb_point_at(lazy, 0)), NULL);
    if (behind && kept_up) {
        vb_append(text, " stops paying between ",
                  vb_format_round(VB_UNIT_PLAIN, kept_up->c->write_rate).text, NULL);
        say_rate(text, " and ", behind);
    } else {
        say_rate(text, behind ? " has stopped paying by " : " still pays at ",
                 behind ? behind : kept_up);
    }
    vb_append(text, ".", NULL);
}

static struct vb_draft draft_mixed(GPtrArray *points)
{
    vb_points_sort(points, offsetof(struct vb_result, write_rate));
    g_autoptr(GPtrArray) lines = vb_points_group(points, VB_BY(FAMILY));
    struct vb_draft draft = vb_draft_new(vb_point_at(points, 0));
    for (size_t i = 0; i < lines->len; i++) {
        vb_draft_cite(&draft, vb_point_at(lines->pdata[i], 0));
        say_losses(draft.detail, lines->pdata[i]);
        for (size_t j = 0; j < lines->len && is_lazy(vb_point_at(lines->pdata[i], 0)); j++)
            say_crossing(draft.headline, lines->pdata[i], lines->pdata[j]);
    }
    if (!draft.headline->len) {
        vb_append(draft.headline, g_strchomp(draft.detail->str), NULL);
        g_string_truncate(draft.detail, 0);
    }
    double rows = vb_point_at(points, 0)->c->changed_rows;
    vb_append(draft.detail, "Each write changes ", vb_format(VB_UNIT_COUNT, rows).text, " row",
              plural(rows), ".", NULL);
    return draft;
}

static bool has_restart(const struct vb_point *point)
{
    return point->c->reload_seconds > 0;
}

/* A finding for each size of write from `first` to before `end`, smallest first. */
static void publish_sizes(const struct vb_study *study, const GPtrArray *points, size_t first,
                          size_t end, struct vb_draft (*write)(GPtrArray *), struct vb_topic *topic)
{
    g_autoptr(GPtrArray) sizes = vb_points_by(points, offsetof(struct vb_result, changed_rows));
    for (size_t i = first; i < MIN(end, sizes->len); i++) {
        struct vb_draft draft = write(sizes->pdata[i]);
        vb_draft_publish(&draft, study, VB_WORKLOAD & ~VB_BY(WRITES), topic);
    }
}

void vb_find_writes(const struct vb_study *study, struct vb_topic *topic)
{
    g_autoptr(GPtrArray) workloads =
        vb_points_group(study->lifecycles, VB_WORKLOAD & ~VB_BY(WRITES));
    for (size_t w = 0; w < workloads->len; w++) {
        g_autoptr(GPtrArray) written = vb_points_where(workloads->pdata[w], vb_has_single_writes);
        g_autoptr(GPtrArray) mixed = vb_points_where(workloads->pdata[w], vb_has_mixed_load);
        g_autoptr(GPtrArray) restarted = vb_points_where(workloads->pdata[w], has_restart);
        publish_sizes(study, written, 0, 1, draft_write, topic);
        publish_sizes(study, mixed, 0, SIZE_MAX, draft_mixed, topic);
        if (restarted->len) {
            struct vb_draft draft = draft_restart(restarted);
            vb_draft_publish(&draft, study, VB_WORKLOAD & ~VB_BY(WRITES), topic);
        }
        publish_sizes(study, written, 1, SIZE_MAX, draft_write, topic);
    }
}
