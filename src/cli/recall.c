#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/matrix.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "formats/neighbors.h"
#include "results/record.h"
#include "vecbench/truth.h"

struct values {
    uint64_t k;
    const char *base, *query, *metric;
    bool json;
};

static const struct vb_option options[] = {
    {VB_FLAG("k", COUNT, k), .flags = VB_OPTION_REQUIRED, .min = 1,
     .help = "neighbours that count"},
    {VB_FLAG("base", TEXT, base), .placeholder = "FILE",
     .help = "with --query and --metric, gives credit for ties"},
    {VB_FLAG("query", TEXT, query), .placeholder = "FILE",
     .help = "the queries, in the order of the answers"},
    {VB_FLAG("metric", TEXT, metric), .placeholder = "M",
     .help = "the truth's metric: l2, ip, cosine, l1 or hamming"},
    {VB_FLAG("json", SWITCH, json), .help = "print one line of JSON"},
    {0},
};

static void print(const struct vb_recall *recall, const struct values *values)
{
    const struct {
        const char *key, *text;
        uint64_t count;
    } counts[] = {
        {"empty_queries", "queries with no true neighbour, left out", recall->empty_queries},
        {"repeated_ids", "repeated ids, counted once", recall->repeated_ids},
        {"invalid_ids", "ids that are not rows of the base", recall->invalid_ids},
    };
    if (values->json) {
        json_t *line = json_pack(
            "{s:o, s:o, s:b, s:I, s:I}", "recall", vb_json_real(recall->recall), "recall_by_id",
            vb_json_real(recall->recall_by_id), "tie_aware", values->base != NULL, "k",
            (json_int_t)values->k, "queries", (json_int_t)recall->queries);
        for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
            json_object_set_new(line, counts[i].key, json_integer((json_int_t)counts[i].count));
        vb_print_json(line);
        return;
    }
    /* Rounding must not turn a miss into a perfect score. */
    double shown = recall->recall < 1 ? fmin(recall->recall, 0.999999) : recall->recall;
    printf("recall@%" PRIu64 " ", values->k);
    if (isnan(shown))
        printf("undefined");
    else
        printf("%.6f", shown);
    printf(" over %" PRIu64 " queries, %s\n", recall->queries - recall->empty_queries,
           values->base ? "with credit for ties" : "by id");
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i].count)
            printf("%s: %" PRIu64 "\n", counts[i].text, counts[i].count);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    const struct values *values = parsed;
    if (!values->base != !values->query || !values->base != !values->metric)
        return VB_BAD_USAGE(error, "--base, --query and --metric go together");
    struct vb_recall_spec spec = {.k = values->k};
    VB_AUTO_MATRIX base = {0};
    VB_AUTO_MATRIX queries = {0};
    if (values->base) {
        if (!vb_metric_parse(values->metric, &spec.metric, error) ||
            !vb_matrix_load(&base, values->base, VB_ROLE_BASE, 0, error) ||
            !vb_matrix_load(&queries, values->query, VB_ROLE_QUERIES, 0, error))
            return false;
        spec.base = &base;
        spec.queries = &queries;
    }
    VB_AUTO_NEIGHBORS answers = {0};
    VB_AUTO_NEIGHBORS truth = {0};
    if (!vb_neighbors_load_for(&answers, arguments[0], values->base, error) ||
        !vb_neighbors_load_for(&truth, arguments[1], values->base, error))
        return false;
    struct vb_recall recall;
    if (!vb_recall(&answers, &truth, &spec, &recall, error)) {
        vb_error_prefix(error, "%s against %s", arguments[0], arguments[1]);
        return false;
    }
    if (answers.rows < truth.rows)
        vb_note("%s answers only the first %" PRIu64 " of %" PRIu64 " queries", arguments[0],
                answers.rows, truth.rows);
    print(&recall, values);
    return true;
}

const struct vb_command vb_command_recall = {
    .name = "recall",
    .arguments = "ANSWERS TRUTH",
    .summary = "Score answers against the truth.",
    .min_arguments = 2,
    .max_arguments = 2,
    .groups = {{.options = options}},
    .values_size = sizeof(struct values),
    .run = run,
};
