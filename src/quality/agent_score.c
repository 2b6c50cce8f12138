#include "quality/agent_score.h"

#include <math.h>

#include "measure/cache.h"
#include "quality/paired.h"
#include "quality/per_task.h"
#include "results/record.h"
#include "service/model.h"

json_t *vb_agent_record(json_t *board, const char *label)
{
    json_auto_t *identity = json_pack("[Os]", board, label);
    g_autofree char *id = vb_hash_json(identity);
    json_t *record = vb_record_new("agent");
    json_object_update_new(record, json_pack("{sn ss ss sn ss sn sn}", "run", "id", id, "status",
                                             "ok", "reason", "label", label, "engine", "layer"));
    json_object_update(record, board);
    return record;
}

struct tally {
    double tasks, successes;
};

static struct tally tally_of(const struct vb_agent_score *score, const char *type)
{
    struct tally tally = {0};
    for (size_t i = 0; i < score->count; i++)
        if (!isnan(score->success[i]) && (!type || g_str_equal(type, score->types[i]))) {
            tally.tasks++;
            tally.successes += score->success[i];
        }
    return tally;
}

static json_t *per_task(const struct vb_agent_score *score)
{
    json_t *types = score->types ? json_array() : NULL;
    for (size_t i = 0; types && i < score->count; i++)
        json_array_append_new(types, json_string(score->types[i]));
    return json_pack("{so* so}", "type", types, "success",
                     vb_per_task_scores(score->success, score->count));
}

static json_t *by_type(const struct vb_agent_score *score)
{
    json_t *types = json_object();
    for (size_t i = 0; i < score->count; i++)
        if (!json_object_get(types, score->types[i])) {
            struct tally tally = tally_of(score, score->types[i]);
            json_object_set_new(types, score->types[i],
                                json_pack("{sI so}", "tasks", (json_int_t)tally.tasks, "success",
                                          vb_json_real(tally.successes / tally.tasks)));
        }
    return types;
}

void vb_agent_summarize(json_t *record, const struct vb_agent_score *score)
{
    struct tally all = tally_of(score, NULL); /* tasks, as tries of one are not independent */
    json_t *latency = json_null();
    if (score->retrievals)
        latency =
            vb_json_distribution(vb_latency_distribution(score->retrieval_ns, score->retrievals));
    json_object_set_new(
        record, "summary",
        json_pack("{sI sI sI so so so so so so so so}", "tasks", (json_int_t)score->tries, "scored",
                  (json_int_t)score->scored, "failures", (json_int_t)(score->tries - score->scored),
                  "success", vb_json_real(all.successes / all.tasks), "success_low",
                  vb_json_real(vb_wilson_end(all.successes, all.tasks, -1)), "success_high",
                  vb_json_real(vb_wilson_end(all.successes, all.tasks, 1)), "prompt_tokens",
                  vb_json_tokens(score->prompt_tokens), "completion_tokens",
                  vb_json_tokens(score->completion_tokens), "cost", vb_json_real(score->cost),
                  "seconds", vb_json_real(score->seconds), "retrieval_us", latency));
    json_object_set_new(record, "per_task", per_task(score));
    if (score->no_memory)
        json_object_set_new(record, "against_no_memory",
                            vb_paired_difference(score->success, score->no_memory, score->count));
    if (score->types)
        json_object_set_new(record, "by_type", by_type(score));
    if (!score->scored)
        json_object_update_new(
            record, json_pack("{ss ss}", "status", "failed", "reason", "no task could be scored"));
}
