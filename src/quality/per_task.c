#include "quality/per_task.h"

#include <glib.h>

#include "quality/paired.h"
#include "results/record.h"

json_t *vb_per_task_scores(const double *scores, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, vb_json_real(scores[i]));
    return list;
}

static json_t *list_of(const json_t *record, const char *name)
{
    return json_object_get(json_object_get(record, "per_task"), name);
}

struct tally {
    double sum, tasks;
};

static void set_mean(json_t *means, const char *name, const struct tally *tally)
{
    json_object_set_new(means, name, vb_json_real(tally->sum / tally->tasks));
    if (!g_str_equal(name, "success"))
        return;
    json_object_update_new(
        means, json_pack("{sf so so}", "compared", tally->tasks, "success_low",
                         vb_json_real(vb_wilson_end(tally->sum, tally->tasks, -1)), "success_high",
                         vb_json_real(vb_wilson_end(tally->sum, tally->tasks, 1))));
}

static void take_means(json_t *record, const char *name, const bool *is_common, size_t count)
{
    g_autoptr(GHashTable) by_type = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    json_t *types = json_object_get(record, "by_type");
    for (void *at = json_object_iter(types); at; at = json_object_iter_next(types, at))
        g_hash_table_insert(by_type, (char *)json_object_iter_key(at), g_new0(struct tally, 1));
    struct tally all = {0};
    for (size_t i = 0; i < count; i++) {
        if (!is_common[i])
            continue;
        double score = json_number_value(json_array_get(list_of(record, name), i));
        const char *type = json_string_value(json_array_get(list_of(record, "type"), i));
        struct tally *own = type ? g_hash_table_lookup(by_type, type) : NULL;
        all = (struct tally){all.sum + score, all.tasks + 1};
        if (own)
            *own = (struct tally){own->sum + score, own->tasks + 1};
    }
    set_mean(json_object_get(record, "summary"), name, &all);
    for (void *at = json_object_iter(types); at; at = json_object_iter_next(types, at))
        set_mean(json_object_iter_value(at), name,
                 g_hash_table_lookup(by_type, json_object_iter_key(at)));
}

static size_t keep_common(const GPtrArray *rows, const char *name)
{
    size_t count = json_array_size(list_of(rows->pdata[0], name)), left_out = 0;
    g_autofree bool *is_common = g_new(bool, count);
    for (size_t i = 0; i < count; i++) {
        size_t scored = 0;
        for (size_t row = 0; row < rows->len; row++)
            scored += json_is_number(json_array_get(list_of(rows->pdata[row], name), i));
        is_common[i] = scored == rows->len;
        left_out += scored && !is_common[i];
    }
    for (size_t row = 0; left_out && row < rows->len; row++)
        take_means(rows->pdata[row], name, is_common, count);
    return left_out;
}

size_t vb_keep_common_tasks(json_t *records)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (!vb_case_has_status(record, "ok") ||
            !json_is_object(json_object_get(record, "per_task")))
            continue;
        g_ptr_array_add(rows, json_deep_copy(record));
        json_array_set_new(records, i, rows->pdata[rows->len - 1]);
    }
    json_t *lists = rows->len ? json_object_get(rows->pdata[0], "per_task") : NULL;
    size_t most = 0;
    for (void *at = json_object_iter(lists); at; at = json_object_iter_next(lists, at)) {
        size_t left_out = keep_common(rows, json_object_iter_key(at));
        most = MAX(most, left_out);
    }
    return most;
}
