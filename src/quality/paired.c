#include "quality/paired.h"

#include <glib.h>
#include <math.h>

static const double z = 1.959963984540054;

double vb_wilson_end(double successes, double tasks, int side)
{
    double spread = z * sqrt(successes * (tasks - successes) / tasks + z * z / 4);
    double end = (successes + z * z / 2 + side * spread) / (tasks + z * z);
    return CLAMP(end, 0, 1);
}

/* Bonett and Price's interval: Wald's, after adding one pair that is won and one that is lost.
 * Without those, an engine that changed none of ten questions would look proven equal. */
json_t *vb_paired_difference(const double *scores, const double *reference, size_t count)
{
    double sum = 0, squares = 0;
    json_int_t pairs = 0, better = 0, worse = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = scores[i] - reference[i];
        if (isnan(difference))
            continue;
        sum += difference;
        squares += difference * difference;
        pairs++;
        better += difference > 0;
        worse += difference < 0;
    }
    if (!pairs)
        return json_null();
    double n = (double)pairs + 2, centre = sum / n;
    double half = z * sqrt(((squares + 2) / n - centre * centre) / n);
    return json_pack("{sf sf sf sI sI sI}", "difference", sum / (double)pairs, "low",
                     fmax(centre - half, -1), "high", fmin(centre + half, 1), "pairs", pairs,
                     "better", better, "worse", worse);
}
