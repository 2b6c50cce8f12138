/* Two cases side by side: how much faster one is, and what a reader must know to believe it. */
#ifndef VB_REPORT_DUEL_H
#define VB_REPORT_DUEL_H

#include "report/study.h"

/* Recovers the standard error from the recorded interval. */
struct vb_estimate vb_figure_estimate(const struct vb_figure *figure);

/* a / b, with its 95% interval. */
struct vb_ratio vb_figure_ratio(const struct vb_figure *a, const struct vb_figure *b);

/* Above 1 where `a` is the faster. */
struct vb_ratio vb_throughput_gain(const struct vb_point *a, const struct vb_point *b);
struct vb_ratio vb_latency_gain(const struct vb_point *a, const struct vb_point *b);

/* The best points of a bucket, fastest first, without any that no speed finding may rest on. */
GPtrArray *vb_contenders(const GPtrArray *points, enum vb_bucket bucket);

/* How two exact engines compare as the data grows. */
struct vb_race {
    const struct vb_point *leader, *rival; /* at the largest size that both ran */
    size_t sizes;                          /* that both ran */
    bool by_latency;                       /* otherwise by throughput, as with several clients */
    double smallest;
    double ahead_from; /* the size from which the leader is always clearly ahead, or NaN */

    /* At the last size where the rival was clearly ahead, or NULL. */
    const struct vb_point *trailing_leader, *leading_rival;
    double break_even; /* interpolated; NaN unless one overtakes the other */
};

/* Of struct vb_race: the fastest exact engine against each other one, nearest first. The points
 * share a workload but for its size. */
GArray *vb_races(const GPtrArray *points);

struct vb_ratio vb_race_gain(const struct vb_race *race, const struct vb_point *a,
                             const struct vb_point *b);

/* Short warnings about comparing these points. Release with g_strfreev. */
char **vb_caveats(const struct vb_point *const *points, size_t count);

#endif
