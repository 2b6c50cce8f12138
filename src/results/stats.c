#include "results/stats.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/ascending.h"

size_t vb_percentile_index(size_t count, double percent)
{
    /* In floating point, 41000 * 99.9 / 100 lies just above 40959 and would round up. */
    const uint64_t whole = 1000000000;
    uint64_t share = (uint64_t)llround(percent * 1e7);
    size_t rank = (size_t)(((unsigned __int128)count * share + whole - 1) / whole);
    return CLAMP(rank, 1, count) - 1;
}

void vb_sort_reals(double *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, vb_ascending_double);
}

double vb_median(double *values, size_t count)
{
    vb_sort_reals(values, count);
    return count ? (values[(count - 1) / 2] + values[count / 2]) / 2 : NAN;
}

static const struct vb_distribution unmeasured = {NAN, NAN, NAN, NAN, NAN, NAN, NAN};

struct vb_distribution vb_latency_distribution(uint64_t *ns, size_t count)
{
    if (!count)
        return unmeasured;
    qsort(ns, count, sizeof *ns, vb_ascending_uint64);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)ns[i];
    return (struct vb_distribution){.min = (double)ns[0] / 1e3,
                                    .mean = total / (double)count / 1e3,
                                    .p50 = (double)ns[vb_percentile_index(count, 50)] / 1e3,
                                    .p95 = (double)ns[vb_percentile_index(count, 95)] / 1e3,
                                    .p99 = (double)ns[vb_percentile_index(count, 99)] / 1e3,
                                    .p999 = (double)ns[vb_percentile_index(count, 99.9)] / 1e3,
                                    .max = (double)ns[count - 1] / 1e3};
}

struct vb_distribution vb_recall_distribution(double *recalls, size_t count)
{
    size_t scored = 0;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(recalls[i])) {
            total += recalls[i];
            recalls[scored++] = recalls[i];
        }
    if (!scored)
        return unmeasured;
    vb_sort_reals(recalls, scored);
    const double *best = recalls + scored - 1;
    return (struct vb_distribution){.min = recalls[0],
                                    .mean = total / (double)scored,
                                    .p50 = *(best - vb_percentile_index(scored, 50)),
                                    .p95 = *(best - vb_percentile_index(scored, 95)),
                                    .p99 = *(best - vb_percentile_index(scored, 99)),
                                    .p999 = *(best - vb_percentile_index(scored, 99.9)),
                                    .max = *best};
}

/* P(|T| <= sqrt(freedom) * tan(angle)): Abramowitz and Stegun, 26.7.3 and 26.7.4. */
static double student_share(double angle, size_t freedom)
{
    size_t odd = freedom % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (size_t power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double vb_student_t(double confidence, size_t freedom)
{
    /* A report asks for the same few values thousands of times. Beyond the table, t hardly falls.
     */
    static _Thread_local struct {
        double confidence, t;
    } known[201];
    freedom = CLAMP(freedom, 1, G_N_ELEMENTS(known) - 1);
    if (known[freedom].confidence != confidence) {
        double low = 0, high = M_PI_2;
        for (int step = 0; step < 50; step++) {
            double middle = (low + high) / 2;
            *(student_share(middle, freedom) < confidence ? &low : &high) = middle;
        }
        known[freedom].confidence = confidence;
        known[freedom].t = sqrt((double)freedom) * tan(high);
    }
    return known[freedom].t;
}

static struct vb_estimate estimate_centre(double *values, size_t count, bool by_mean)
{
    struct vb_estimate estimate = {count, vb_median(values, count), NAN, NAN, NAN, NAN, NAN};
    if (!count)
        return estimate;
    estimate.min = values[0];
    estimate.max = values[count - 1];
    if (count < 2 || estimate.min <= 0)
        return estimate;
    double mean = 0, squares = 0, n = (double)count;
    for (size_t i = 0; i < count; i++) {
        double value = log(values[i]), step = value - mean;
        mean += step / (double)(i + 1);
        squares += step * (value - mean);
    }
    if (by_mean)
        estimate.median = exp(mean);
    /* A median's variance is up to pi/2 times a mean's. */
    estimate.log_error = sqrt((by_mean ? 1 : M_PI_2) * squares / (n - 1) / n);
    double reach = exp(vb_student_t(0.95, count - 1) * estimate.log_error);
    estimate.low = estimate.median / reach;
    estimate.high = estimate.median * reach;
    return estimate;
}

struct vb_estimate vb_estimate(double *values, size_t count)
{
    return estimate_centre(values, count, false);
}

struct vb_estimate vb_estimate_by_mean(double *values, size_t count)
{
    return estimate_centre(values, count, true);
}

struct vb_ratio vb_estimate_ratio(const struct vb_estimate *a, const struct vb_estimate *b,
                                  double confidence)
{
    double ratio = a->median / b->median;
    double first = a->log_error * a->log_error, second = b->log_error * b->log_error;
    double variance = first + second;
    if (isnan(variance))
        return (struct vb_ratio){ratio, NAN, NAN};
    if (variance == 0)
        return (struct vb_ratio){ratio, ratio, ratio};
    double freedom =
        variance * variance /
        (first * first / (double)(a->count - 1) + second * second / (double)(b->count - 1));
    double reach = exp(vb_student_t(confidence, (size_t)(freedom + 1e-9)) * sqrt(variance));
    return (struct vb_ratio){ratio, ratio / reach, ratio * reach};
}
