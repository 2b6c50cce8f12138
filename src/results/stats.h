/* The statistics behind every summary and comparison. docs/records.md defines them. */
#ifndef VB_RESULTS_STATS_H
#define VB_RESULTS_STATS_H

#include <stddef.h>
#include <stdint.h>

/* The 0-based position of a percentile (0 to 100, to seven decimals) among `count` sorted values,
 * by nearest rank. `count` is at least 1. */
size_t vb_percentile_index(size_t count, double percent);

void vb_sort_reals(double *values, size_t count);

/* Sorts `values`. NaN if there are none. */
double vb_median(double *values, size_t count);

/* Every field is NaN if there were no values. */
struct vb_distribution {
    double min, mean, p50, p95, p99, p999, max;
};

/* In microseconds. Sorts `ns`. */
struct vb_distribution vb_latency_distribution(uint64_t *ns, size_t count);

/* Percentiles count from the best, so p99 is near `min`. Leaves out NaNs; reorders `recalls`. */
struct vb_distribution vb_recall_distribution(double *recalls, size_t count);

/* The median of repeated positive measurements, and how well it is known. */
struct vb_estimate {
    size_t count;
    double median, min, max;
    double low, high; /* the 95% interval; NaN for a single value */
    double log_error; /* the standard error of log(median); likewise */
};

/* Sorts `values`. */
struct vb_estimate vb_estimate(double *values, size_t count);

/* The same from the geometric mean, which has a narrower interval but follows an outlier. */
struct vb_estimate vb_estimate_by_mean(double *values, size_t count);

struct vb_ratio {
    double value, low, high;
};

/* a / b, with Welch's interval at `confidence` (0.95), which is NaN unless both were repeated. */
struct vb_ratio vb_estimate_ratio(const struct vb_estimate *a, const struct vb_estimate *b,
                                  double confidence);

/* The t within ±t of which Student's distribution has the share `confidence`. */
double vb_student_t(double confidence, size_t freedom);

#endif
