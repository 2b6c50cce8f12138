#include "report/duel.h"

#include <math.h>
#include <string.h>

#include "report/text.h"

struct vb_estimate vb_figure_estimate(const struct vb_figure *figure)
{
    size_t count = figure->n >= 2 ? (size_t)MIN(figure->n, 1e6) : 1;
    double width = count > 1 ? log(figure->high / figure->low) : NAN;
    return (struct vb_estimate){.count = count,
                                .median = figure->value,
                                .log_error = width / 2 / vb_student_t(0.95, count - 1)};
}

struct vb_ratio vb_figure_ratio(const struct vb_figure *a, const struct vb_figure *b)
{
    struct vb_estimate first = vb_figure_estimate(a), second = vb_figure_estimate(b);
    return vb_estimate_ratio(&first, &second, 0.95);
}

struct vb_ratio vb_throughput_gain(const struct vb_point *a, const struct vb_point *b)
{
    return vb_figure_ratio(&a->c->qps, &b->c->qps);
}

struct vb_ratio vb_latency_gain(const struct vb_point *a, const struct vb_point *b)
{
    return vb_figure_ratio(&b->c->p50, &a->c->p50);
}

static int larger_then_faster(gconstpointer left, gconstpointer right)
{
    const struct vb_result *a = (*(struct vb_point *const *)left)->c;
    const struct vb_result *b = (*(struct vb_point *const *)right)->c;
    if (islessgreater(a->rows, b->rows))
        return a->rows > b->rows ? -1 : 1;
    return (a->qps.value < b->qps.value) - (a->qps.value > b->qps.value);
}

GPtrArray *vb_contenders(const GPtrArray *points, enum vb_bucket bucket)
{
    GPtrArray *best = g_ptr_array_new();
    for (size_t i = 0; i < points->len; i++) {
        struct vb_point *point = vb_point_at(points, i);
        if (point->best_in >> bucket & 1 && !vb_is_scalar_faiss(point))
            g_ptr_array_add(best, point);
    }
    g_ptr_array_sort(best, larger_then_faster);
    return best;
}

struct vb_ratio vb_race_gain(const struct vb_race *race, const struct vb_point *a,
                             const struct vb_point *b)
{
    return race->by_latency ? vb_latency_gain(a, b) : vb_throughput_gain(a, b);
}

static const struct vb_point *at_same_size(const GPtrArray *line, const struct vb_point *other)
{
    for (size_t i = 0; i < line->len; i++)
        if (vb_point_at(line, i)->facets[VB_FACET_SIZE] == other->facets[VB_FACET_SIZE])
            return vb_point_at(line, i);
    return NULL;
}

/* Where the ratio is 1, on a straight line between two sizes on logarithmic axes. */
static double interpolate(double small, double small_gain, double large, double large_gain)
{
    return small * pow(large / small, log(small_gain) / log(small_gain / large_gain));
}

/* Each line holds one engine's points, largest size first. */
static struct vb_race run_race(const GPtrArray *first, const GPtrArray *second)
{
    struct vb_race race = {.ahead_from = NAN, .break_even = NAN};
    bool swapped = false, unbroken = true;
    double last_gain = NAN, crossing = NAN;
    for (size_t i = 0; i < first->len; i++) {
        const struct vb_point *mine = vb_point_at(first, i), *theirs = at_same_size(second, mine);
        if (!theirs)
            continue;
        if (!race.sizes++) {
            race.by_latency = !(mine->c->threads > 1) && mine->c->p50.value > 0;
            swapped = vb_race_gain(&race, mine, theirs).value < 1;
        }
        const struct vb_point *leader = swapped ? theirs : mine, *rival = swapped ? mine : theirs;
        struct vb_ratio gain = vb_race_gain(&race, leader, rival);
        if (race.sizes == 1)
            race.leader = leader, race.rival = rival;
        unbroken = unbroken && gain.low > 1;
        if (unbroken)
            race.ahead_from = mine->c->rows;
        if (gain.value < 1 && isnan(crossing))
            crossing = interpolate(mine->c->rows, gain.value, race.smallest, last_gain);
        if (gain.high < 1 && !race.leading_rival && !isnan(race.ahead_from)) {
            race.trailing_leader = leader, race.leading_rival = rival;
            race.break_even = crossing;
        }
        race.smallest = mine->c->rows;
        last_gain = gain.value;
    }
    return race;
}

GArray *vb_races(const GPtrArray *points)
{
    GArray *races = g_array_new(FALSE, FALSE, sizeof(struct vb_race));
    g_autoptr(GPtrArray) exact = vb_contenders(points, VB_BUCKET_EXACT);
    g_autoptr(GPtrArray) lines = vb_points_group(exact, VB_BY(FAMILY));
    for (size_t i = 1; i < lines->len; i++) {
        struct vb_race race = run_race(lines->pdata[0], lines->pdata[i]);
        if (race.sizes)
            g_array_append_val(races, race);
    }
    return races;
}

static bool same_types(const struct vb_result *a, const struct vb_result *b)
{
    return a->dtype == b->dtype &&
           (a->scanned ? a->scanned : a->dtype) == (b->scanned ? b->scanned : b->dtype);
}

static bool is_first_of_its_type(const struct vb_point *const *points, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (same_types(points[i]->c, points[index]->c))
            return false;
    return true;
}

static void name_type(GString *text, const struct vb_point *const *points, size_t count)
{
    const struct vb_result *c = points[0]->c;
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    vb_append(text, c->dtype ? c->dtype : "unknown", NULL);
    if (c->scanned && c->scanned != c->dtype)
        vb_append(text, " scanned as ", c->scanned, NULL);
    for (size_t i = 0; i < count; i++)
        if (same_types(c, points[i]->c) && g_hash_table_add(named, (void *)vb_family(points[i])))
            vb_append(text, i ? ", " : " (", vb_family(points[i]), NULL);
    g_string_append_c(text, ')');
}

/* "types differ: float32 scanned as int8 (flat, flat-int8); float32 (faiss)" */
static char *describe_types(const struct vb_point *const *points, size_t count)
{
    GString *text = NULL;
    for (size_t i = 1; i < count; i++) {
        if (!is_first_of_its_type(points, i))
            continue;
        if (!text) {
            text = g_string_new("types differ: ");
            name_type(text, points, count);
        }
        name_type(g_string_append(text, "; "), points + i, count - i);
    }
    return text ? g_string_free(text, FALSE) : NULL;
}

static bool is_unrepresentative(const struct vb_point *point)
{
    return !vb_is_exact(point) && vb_has_structureless_data(point);
}

static bool is_one_process(const struct vb_point *point)
{
    return vb_text_is(point->c->basis, "rounds");
}

/* A short round asks so few queries that chance can decide which recall bucket a setting is in. */
static bool has_rough_recall(const struct vb_point *point)
{
    return !vb_is_exact(point) && point->c->distinct_queries < 500;
}

static const struct {
    bool (*applies)(const struct vb_point *);
    const char *flag, *text;
} warnings[] = {
    {is_unrepresentative, NULL, "unrepresentative: approximate recall on uniform or Gaussian data"},
    {vb_is_scalar_faiss, NULL, "scalar Faiss: not a fair speed comparison"},
    {is_one_process, NULL, "one process: the interval understates the noise"},
    {has_rough_recall, NULL, "recall from under 500 queries"},
    {NULL, "noisy", "noisy timings"},
    {NULL, "short", "short run"},
    {NULL, "few_queries", "few distinct queries"},
    {NULL, "near_ceiling", "near the harness's ceiling"},
    {NULL, "cpu_mismatch", "unexpected CPU use"},
    {NULL, "overloaded", "overloaded"},
    {NULL, "over_limit", "p99 over the limit in the timed rounds"},
    {NULL, "errors", "some requests failed"},
    {NULL, "incomplete", "interrupted run"},
};

char **vb_caveats(const struct vb_point *const *points, size_t count)
{
    char **caveats = g_new0(char *, G_N_ELEMENTS(warnings) + 2), **next = caveats;
    *next = describe_types(points, count);
    next += *next != NULL;
    for (size_t w = 0; w < G_N_ELEMENTS(warnings); w++)
        for (size_t i = 0; i < count; i++)
            if (warnings[w].flag ? strstr(points[i]->flags, warnings[w].flag) != NULL
                                 : warnings[w].applies(points[i])) {
                *next++ = g_strdup(warnings[w].text);
                break;
            }
    return caveats;
}
