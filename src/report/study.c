#include "report/study.h"

#include <math.h>
#include <string.h>

#include "report/text.h"

const double vb_bucket_floors[VB_BUCKET_COUNT] = {[VB_BUCKET_95] = 0.95, [VB_BUCKET_99] = 0.99};

static void add_count(GString *text, const char *before, double count, const char *after)
{
    if (!isnan(count))
        vb_append(text, text->len ? ", " : "", before, vb_format(VB_UNIT_COUNT, count).text, after,
                  NULL);
}

static void spell_source(GString *text, const struct vb_result *c)
{
    vb_append_item(text, "", c->dataset);
    if (c->dataset_kind && !vb_text_is(c->dataset_kind, "file") &&
        !strstr(text->str, c->dataset_kind))
        vb_append_item(text, ", ", c->dataset_kind);
    add_count(text, "", c->dim, "-d");
    vb_append_item(text, ", ", c->normalized == 1 ? "normalised" : NULL);
    vb_append_item(text, ", ", c->metric);
}

static void spell_size(GString *text, const struct vb_result *c)
{
    add_count(text, "", c->rows, " vectors");
}

static void spell_call(GString *text, const struct vb_result *c)
{
    add_count(text, "k=", c->k, "");
    add_count(text, "batch ", c->batch, "");
    if (c->threads != 1)
        add_count(text, "", c->threads, c->operator_name ? " threads" : " clients");
    if (c->engine_threads != 1)
        add_count(text, "", c->engine_threads, " threads a call");
    if (c->numa && !vb_text_is(c->numa, "local"))
        vb_append(text, ", NUMA ", c->numa, NULL);
}

static void spell_filter(GString *text, const struct vb_result *c)
{
    if (vb_text_is(c->filter_kind, "uniform") || vb_text_is(c->filter_kind, "skewed"))
        vb_append(text, vb_format(VB_UNIT_SHARE, c->selectivity).text, " ", c->filter_kind,
                  " filter", NULL);
    else if (c->filter_kind)
        vb_append(text, "filter ", c->filter_spec ? c->filter_spec : c->filter_kind, NULL);
}

static void spell_arrivals(GString *text, const struct vb_result *c)
{
    if (c->offered_qps > 0 || c->p99_limit_us > 0)
        vb_append(text, c->arrivals ? c->arrivals : "even", " arrivals", NULL);
}

static void spell_rate(GString *text, const struct vb_result *c)
{
    if (c->p99_limit_us > 0)
        vb_append(text, "p99 under ", vb_format_round(VB_UNIT_MICROS, c->p99_limit_us).text, NULL);
    else if (c->offered_qps > 0)
        add_count(text, "", c->offered_qps, " queries/s offered");
}

static void spell_writes(GString *text, const struct vb_result *c)
{
    add_count(text, "", c->changed_rows, c->changed_rows == 1 ? " row changed" : " rows changed");
    if (c->write_rate > 0)
        vb_append(text, " ", vb_format_round(VB_UNIT_PLAIN, c->write_rate).text, " times a second",
                  NULL);
    vb_append_item(text, ", ", c->reload_seconds > 0 ? "restarted" : NULL);
}

static void spell_operator(GString *text, const struct vb_result *c)
{
    if (!c->operator_name)
        return;
    vb_append_item(text, " ", c->operator_name);
    vb_append_item(text, " ", c->dtype);
    vb_append_item(text, " ", c->operator_shape);
    vb_append_item(text, " ", c->operator_case);
}

static void spell_layer(GString *text, const struct vb_result *c)
{
    vb_append(text, c->layer, " layer", c->embedding_us > 0 ? ", full retrieval" : "", NULL);
}

static void spell_hardware(GString *text, const struct vb_result *c)
{
    vb_append(text, c->hardware ? c->hardware : "unknown machine", NULL);
}

static void (*const spellers[])(GString *, const struct vb_result *) = {
    [VB_FACET_SOURCE] = spell_source,     [VB_FACET_SIZE] = spell_size,
    [VB_FACET_CALL] = spell_call,         [VB_FACET_FILTER] = spell_filter,
    [VB_FACET_ARRIVALS] = spell_arrivals, [VB_FACET_RATE] = spell_rate,
    [VB_FACET_WRITES] = spell_writes,     [VB_FACET_OPERATOR] = spell_operator,
    [VB_FACET_LAYER] = spell_layer,       [VB_FACET_HARDWARE] = spell_hardware,
};

static void spell_flags(GString *text, const struct vb_result *c)
{
    if (!c->flags || vb_text_is(c->flags, "[]"))
        return;
    json_auto_t *flags = json_loads(c->flags, 0, NULL);
    for (size_t i = 0; i < json_array_size(flags); i++)
        vb_append_item(text, ", ", json_string_value(json_array_get(flags, i)));
}

static const char *spell(struct vb_study *study, GString *scratch, const struct vb_result *c,
                         void (*speller)(GString *, const struct vb_result *))
{
    static const char nothing[] = "";
    speller(g_string_truncate(scratch, 0), c);
    return scratch->len ? g_string_chunk_insert_const(study->strings, scratch->str) : nothing;
}

struct group_key {
    const struct vb_point *point;
    unsigned facets;
};

static guint hash_key(gconstpointer data)
{
    const struct group_key *key = data;
    guint hash = 0;
    for (int facet = 0; facet < VB_FACET_COUNT; facet++)
        if (key->facets >> facet & 1)
            hash = hash * 1000003 + g_direct_hash(key->point->facets[facet]);
    return hash;
}

static gboolean same_key(gconstpointer left, gconstpointer right)
{
    const struct group_key *a = left, *b = right;
    for (int facet = 0; facet < VB_FACET_COUNT; facet++)
        if (a->facets >> facet & 1 && a->point->facets[facet] != b->point->facets[facet])
            return FALSE;
    return TRUE;
}

GPtrArray *vb_points_group(const GPtrArray *points, unsigned facets)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(hash_key, same_key, g_free, NULL);
    for (size_t i = 0; i < points->len; i++) {
        struct group_key key = {vb_point_at(points, i), facets};
        GPtrArray *group = g_hash_table_lookup(by_key, &key);
        if (!group) {
            group = g_ptr_array_new();
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_key, g_memdup2(&key, sizeof key), group);
        }
        g_ptr_array_add(group, vb_point_at(points, i));
    }
    return groups;
}

GPtrArray *vb_points_where(const GPtrArray *points, bool (*wanted)(const struct vb_point *))
{
    GPtrArray *chosen = g_ptr_array_new();
    for (size_t i = 0; i < points->len; i++)
        if (wanted(vb_point_at(points, i)))
            g_ptr_array_add(chosen, vb_point_at(points, i));
    return chosen;
}

static int by_number(gconstpointer left, gconstpointer right, gpointer offset)
{
    double a = vb_number_at((*(struct vb_point *const *)left)->c, *(size_t *)offset);
    double b = vb_number_at((*(struct vb_point *const *)right)->c, *(size_t *)offset);
    return isnan(a) || isnan(b) ? !isnan(a) - !isnan(b) : (a > b) - (a < b);
}

void vb_points_sort(GPtrArray *points, size_t offset)
{
    g_ptr_array_sort_with_data(points, by_number, &offset);
}

GPtrArray *vb_points_by(const GPtrArray *points, size_t offset)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy((GPtrArray *)points, NULL, NULL);
    vb_points_sort(sorted, offset);
    for (size_t i = 0; i < sorted->len; i++) {
        if (!i || by_number(sorted->pdata + i - 1, sorted->pdata + i, &offset))
            g_ptr_array_add(groups, g_ptr_array_new());
        g_ptr_array_add(groups->pdata[groups->len - 1], sorted->pdata[i]);
    }
    return groups;
}

/* Content that may differ under one name: a file that was replaced, another seed. */
struct content {
    enum vb_facet facet;
    unsigned scope;
    size_t hash_offset;
    const char *name;
};

static const char *hash_of(const struct vb_point *point, const struct content *content)
{
    return G_STRUCT_MEMBER(const char *, point->c, content->hash_offset);
}

static bool hashes_differ(const GPtrArray *points, const struct content *content)
{
    const char *first = NULL;
    for (size_t i = 0; i < points->len; i++) {
        const char *hash = hash_of(vb_point_at(points, i), content);
        if (first && hash && hash != first)
            return true;
        first = first ? first : hash;
    }
    return false;
}

static void separate_by_content(struct vb_study *study, const GPtrArray *points,
                                const struct content *content)
{
    g_autoptr(GPtrArray) groups = vb_points_group(points, content->scope);
    for (size_t g = 0; g < groups->len; g++) {
        const GPtrArray *group = groups->pdata[g];
        if (!hashes_differ(group, content))
            continue;
        for (size_t i = 0; i < group->len; i++) {
            struct vb_point *point = vb_point_at(group, i);
            const char *hash = hash_of(point, content);
            char shown[8 * 4 + 1];
            g_utf8_strncpy(shown, hash ? hash : "unknown", 8);
            g_autofree char *text =
                g_strdup_printf("%s (%s %s)", point->facets[content->facet], content->name, shown);
            point->facets[content->facet] = g_string_chunk_insert_const(study->strings, text);
        }
    }
}

static const struct content contents[] = {
    {VB_FACET_SOURCE, VB_BY(SOURCE) | VB_BY(SIZE), offsetof(struct vb_result, dataset_hash),
     "data"},
    {VB_FACET_SOURCE, VB_BY(SOURCE) | VB_BY(SIZE), offsetof(struct vb_result, query_hash),
     "queries"},
    {VB_FACET_FILTER, VB_BY(SOURCE) | VB_BY(SIZE) | VB_BY(FILTER),
     offsetof(struct vb_result, filter_hash), "rows"},
};

static bool is_timed_search(const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    return vb_result_is_measured(c) && !vb_text_is(c->engine, "null") &&
           !vb_text_is(c->layer, "operator") && !vb_text_is(c->layer, "task");
}

bool vb_params_agree(json_t *a, const json_t *b)
{
    for (void *at = json_object_iter(a); at; at = json_object_iter_next(a, at)) {
        const json_t *other = json_object_get(b, json_object_iter_key(at));
        if (other && !json_equal(other, json_object_iter_value(at)))
            return false;
    }
    return true;
}

bool vb_has_structureless_data(const struct vb_point *point)
{
    return vb_text_is(point->c->dataset_kind, "uniform") ||
           vb_text_is(point->c->dataset_kind, "gaussian");
}

struct ranked {
    struct vb_point *point;
    double keys[9]; /* smaller first */
};

/* The collection is what an application sees, so it leads; then the plainest, largest search, and
 * among filters those nearest to 1%, where indexes begin to suffer. */
static struct ranked rank(struct vb_point *point)
{
    const struct vb_result *c = point->c;
    int layer = vb_text_is(c->layer, "collection") ? 0 : vb_text_is(c->layer, "service") ? 1 : 2;
    return (struct ranked){point,
                           {layer, vb_has_structureless_data(point), !vb_is_unfiltered(point),
                            c->threads, c->batch, c->k, -c->rows, -c->dim,
                            fabs(log(c->selectivity / 0.01))}};
}

static int compare_ranks(gconstpointer left, gconstpointer right)
{
    const struct ranked *a = left, *b = right;
    for (size_t i = 0; i < G_N_ELEMENTS(a->keys); i++)
        if (islessgreater(a->keys[i], b->keys[i]))
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

/* Two recall targets of one run that arrive at the same setting are no repeat. */
static bool repeats(const struct vb_result *later, const struct vb_result *c)
{
    return c != later &&
           (c->run != later->run || fmax(c->recall_target, 0) == fmax(later->recall_target, 0));
}

static void keep_latest(struct vb_study *study, const GPtrArray *timed)
{
    g_autoptr(GPtrArray) groups = vb_points_group(timed, ~0U);
    g_autoptr(GArray) ranks = g_array_sized_new(FALSE, FALSE, sizeof(struct ranked), groups->len);
    for (size_t g = 0; g < groups->len; g++) {
        const GPtrArray *group = groups->pdata[g];
        struct vb_point *latest = vb_point_at(group, 0);
        for (size_t i = 1; i < group->len; i++)
            if (g_strcmp0(vb_point_at(group, i)->c->started, latest->c->started) >= 0)
                latest = vb_point_at(group, i);
        for (size_t i = 0; i < group->len; i++)
            study->superseded += repeats(latest->c, vb_point_at(group, i)->c);
        struct ranked ranked = rank(latest);
        g_array_append_val(ranks, ranked);
    }
    g_array_sort(ranks, compare_ranks);
    study->searches = g_ptr_array_sized_new(ranks->len);
    for (size_t i = 0; i < ranks->len; i++)
        g_ptr_array_add(study->searches, g_array_index(ranks, struct ranked, i).point);
}

static bool belongs(const struct vb_point *point, enum vb_bucket bucket)
{
    if (bucket == VB_BUCKET_EXACT || vb_is_exact(point))
        return bucket == VB_BUCKET_EXACT && vb_is_exact(point);
    return point->c->recall >= vb_bucket_floors[bucket] - 1e-9;
}

static void mark_best(const GPtrArray *settings)
{
    bool reached = false;
    for (int bucket = 0; bucket < VB_BUCKET_COUNT; bucket++) {
        bool by_recall = bucket == VB_BUCKET_BELOW;
        struct vb_point *best = NULL;
        for (size_t i = 0; i < settings->len && !(by_recall && reached); i++) {
            struct vb_point *point = vb_point_at(settings, i);
            if (belongs(point, bucket) &&
                (!best || (by_recall ? point->c->recall > best->c->recall
                                     : point->c->qps.value > best->c->qps.value)))
                best = point;
        }
        if (best) {
            best->best_in |= 1U << bucket;
            reached = true;
        }
    }
}

static bool is_steady(const struct vb_point *point)
{
    return !*point->facets[VB_FACET_WRITES];
}

static bool has_lifecycle(const struct vb_point *point)
{
    return !is_steady(point);
}

/* Their steady rounds would only repeat those of the other cases. */
static void set_lifecycles_apart(struct vb_study *study)
{
    study->lifecycles = vb_points_where(study->searches, has_lifecycle);
    if (study->lifecycles->len == study->searches->len)
        return;
    g_autoptr(GPtrArray) all = study->searches;
    study->searches = vb_points_where(all, is_steady);
}

void vb_study_init(struct vb_study *study, const struct vb_cases *cases)
{
    size_t count = cases->items->len;
    *study = (struct vb_study){.cases = cases,
                               .points = g_new0(struct vb_point, count),
                               .strings = g_string_chunk_new(1 << 16)};
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_sized_new(count);
    for (size_t i = 0; i < count; i++) {
        struct vb_point *point = &study->points[i];
        point->c = cases->items->pdata[i];
        point->row = i;
        point->flags = spell(study, scratch, point->c, spell_flags);
        for (size_t facet = 0; facet < G_N_ELEMENTS(spellers); facet++)
            point->facets[facet] = spell(study, scratch, point->c, spellers[facet]);
        study->several_machines |= point->c->hardware != study->points[0].c->hardware;
        g_ptr_array_add(all, point);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(contents); i++)
        separate_by_content(study, all, &contents[i]);
    vb_study_name_engines(study);

    g_autoptr(GPtrArray) timed = vb_points_where(all, is_timed_search);
    keep_latest(study, timed);
    g_autoptr(GPtrArray) families = vb_points_group(study->searches, VB_WORKLOAD | VB_BY(FAMILY));
    for (size_t i = 0; i < families->len; i++)
        mark_best(families->pdata[i]);
    set_lifecycles_apart(study);
}

void vb_study_free(struct vb_study *study)
{
    g_clear_pointer(&study->points, g_free);
    g_clear_pointer(&study->searches, g_ptr_array_unref);
    g_clear_pointer(&study->lifecycles, g_ptr_array_unref);
    g_clear_pointer(&study->strings, g_string_chunk_free);
}

bool vb_is_scalar_faiss(const struct vb_point *point)
{
    const struct vb_result *c = point->c;
    return vb_text_is(c->instructions, "scalar") &&
           (strstr(c->engine, "faiss") || (c->params && strstr(c->params, "faiss")));
}

char *vb_point_describe(const struct vb_study *study, const struct vb_point *point, unsigned facets)
{
    GString *text = g_string_new(NULL);
    facets &= study->several_machines ? ~0U : ~VB_BY(HARDWARE);
    for (int facet = 0; facet < VB_FACET_COUNT; facet++)
        if (facets >> facet & 1)
            vb_append_item(text, " · ", point->facets[facet]);
    return g_string_free(text, FALSE);
}
