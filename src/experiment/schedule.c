#include "experiment/schedule.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "data/generate.h"
#include "measure/pass.h"
#include "measure/pass_record.h"
#include "probe/machine.h"
#include "results/record.h"

struct scheduler {
    const struct vb_schedule *options;
    const struct vb_plan *plan;
    struct vb_journal *journal;
    size_t *passes_left; /* of each case; 0 once it has ended */
    double work, work_done;
    uint64_t started_ns;
    char *label;
    struct vb_error *error; /* the journal's first failure */
};

/* One case's place in a child process. */
struct turn {
    struct scheduler *scheduler;
    size_t position;
};

static json_t *passes_of(const struct scheduler *scheduler, size_t position)
{
    return json_object_get(scheduler->journal->passes, vb_plan_at(scheduler->plan, position)->id);
}

static bool is_sound(const struct scheduler *scheduler)
{
    return scheduler->error->kind == VB_ERROR_NONE;
}

static void write_record(struct scheduler *scheduler, json_t *record)
{
    if (is_sound(scheduler))
        vb_journal_add(scheduler->journal, record, scheduler->error);
}

/* A guess at one pass's seconds, for the progress line: its budget, and reading the rows. */
static double pass_work(const struct vb_planned_case *planned)
{
    const double values_a_second = 2e8;
    return planned->spec.time / (double)planned->extras.passes +
           (double)planned->rows * (double)planned->source->dim / values_a_second;
}

static double share_done(const struct scheduler *scheduler)
{
    uint64_t start = scheduler->started_ns, end = scheduler->options->deadline_ns;
    double of_the_time = end > start ? (double)(vb_now_ns() - start) / (double)(end - start) : 0;
    return fmin(fmax(scheduler->work_done / scheduler->work, of_the_time), 0.999);
}

static void show_progress(void *context, const char *step, double done)
{
    (void)done;
    const struct scheduler *scheduler = context;
    g_autofree char *label = g_strconcat(scheduler->label, ": ", step, NULL);
    vb_progress_update(scheduler->options->progress, label, share_done(scheduler));
}

/* Adds what the experiment knows of a case, and its child process does not. */
static void decorate(json_t *record, const struct vb_planned_case *planned)
{
    const struct vb_source_spec *source = &planned->source->spec;
    json_t *dataset =
        json_pack("{so ss sI sI so}", "name", vb_json_text(planned->extras.name), "kind",
                  source->base ? "file" : vb_data_kind_names[source->generate], "rows",
                  (json_int_t)planned->rows, "dim", (json_int_t)planned->source->dim, "path",
                  vb_json_text(source->base));
    if (!source->query)
        json_object_set_new(dataset, "seed", json_integer((json_int_t)source->seed));
    json_object_update_missing(dataset, json_object_get(record, "dataset"));
    json_object_set_new(record, "dataset", dataset);
    json_object_set_new(record, "id", json_string(planned->id));
    json_object_set_new(record, "seed", json_integer((json_int_t)planned->spec.seed));
    if (planned->extras.label)
        json_object_set_new(record, "label", vb_json_text(planned->extras.label));
}

static bool same_field(const json_t *a, const json_t *b, const char *field)
{
    return json_equal(json_object_get(a, field), json_object_get(b, field));
}

/* Work that is skipped takes no time, so it must not count as progress. */
static void drop_case(struct scheduler *scheduler, size_t position)
{
    scheduler->work -=
        (double)scheduler->passes_left[position] * pass_work(vb_plan_at(scheduler->plan, position));
    scheduler->passes_left[position] = 0;
}

static void end_case(struct scheduler *scheduler, size_t position, json_t *record)
{
    const struct vb_planned_case *planned = vb_plan_at(scheduler->plan, position);
    const json_t *before = json_object_get(scheduler->journal->cases, planned->id);
    if (!same_field(before, record, "status") || !same_field(before, record, "reason"))
        write_record(scheduler, record);
    drop_case(scheduler, position);
    if (scheduler->options->ended)
        scheduler->options->ended(planned, record);
}

static void end_unmeasured(struct scheduler *scheduler, size_t position, const char *status,
                           const char *reason)
{
    const struct vb_planned_case *planned = vb_plan_at(scheduler->plan, position);
    json_auto_t *passes = json_pack("[o]", vb_pass_record_new(&planned->spec, 0, 1));
    vb_pass_record_end(json_array_get(passes, 0), status, "%s", reason);
    json_auto_t *record = vb_case_merge(passes);
    decorate(record, planned);
    end_case(scheduler, position, record);
}

/* `last` is NULL, or a pass that the journal does not count because it will be tried again. */
static void end_with_passes(struct scheduler *scheduler, size_t position, json_t *last)
{
    json_auto_t *passes = json_array();
    json_array_extend(passes, passes_of(scheduler, position));
    json_array_append(passes, last);
    json_auto_t *record = vb_case_merge(passes);
    if (vb_case_has_status(record, "ok") && scheduler->passes_left[position])
        vb_case_flag(record, "short");
    end_case(scheduler, position, record);
}

static bool is_settled(const struct scheduler *scheduler, size_t position)
{
    const json_t *passes = passes_of(scheduler, position);
    const json_t *last = json_array_get(passes, json_array_size(passes) - 1);
    return last && (scheduler->passes_left[position] == 0 || !vb_case_has_status(last, "ok"));
}

static bool data_changed(const struct vb_pass *pass)
{
    static const char *const hashes[] = {"dataset.hash", "dataset.query_hash", "filter.hash"};
    for (size_t i = 0; i < G_N_ELEMENTS(hashes); i++) {
        const json_t *then = vb_json_find(pass->earlier, hashes[i]);
        const json_t *now = vb_json_find(pass->record, hashes[i]);
        if (then && now && !json_equal(then, now))
            return true;
    }
    return false;
}

/* The samples go first, because the pass record is what marks the pass as done. */
static void take_pass(struct vb_pass *pass)
{
    const struct turn *turn = pass->context;
    struct scheduler *scheduler = turn->scheduler;
    const struct vb_planned_case *planned = vb_plan_at(scheduler->plan, turn->position);
    if (scheduler->options->deadline_ns && pass->number &&
        vb_case_has_status(pass->record, "timeout")) {
        end_with_passes(scheduler, turn->position, NULL);
        return;
    }
    if (data_changed(pass))
        vb_pass_record_end(pass->record, "failed", "its files changed between two passes");
    for (size_t i = 0; i < json_array_size(pass->samples); i++) {
        json_t *samples = json_array_get(pass->samples, i);
        json_object_set_new(samples, "case", json_string(planned->id));
        write_record(scheduler, samples);
    }
    decorate(pass->record, planned);
    if (!scheduler->options->deadline_ns) /* which may have come before the case's own limit */
        json_object_set_new(pass->record, "timeout_seconds", json_real(planned->spec.timeout));
    write_record(scheduler, pass->record);
    scheduler->work_done += pass_work(planned);
    scheduler->passes_left[turn->position]--;
    if (!vb_journal_is_final(pass->record))
        end_with_passes(scheduler, turn->position, pass->record);
    else if (is_settled(scheduler, turn->position))
        end_with_passes(scheduler, turn->position, NULL);
}

/* Ends a case that cannot take its next pass, and makes the data for one that can. */
static bool admit(struct scheduler *scheduler, size_t position, bool index_is_cached, bool is_late)
{
    const struct vb_planned_case *planned = vb_plan_at(scheduler->plan, position);
    uint64_t memory = scheduler->options->memory;
    struct vb_error why;
    if (!vb_case_fits(planned, memory ? memory : vb_memory_available(), index_is_cached, &why))
        end_unmeasured(scheduler, position, "unsupported", why.message);
    else if (is_late && passes_of(scheduler, position))
        end_with_passes(scheduler, position, NULL);
    else if (is_late)
        end_unmeasured(scheduler, position, "timeout", "the time ran out before its turn");
    else if (!vb_data_source_prepare(planned->source, scheduler->options->progress, &why))
        end_unmeasured(scheduler, position, "failed", why.message);
    return scheduler->passes_left[position] > 0;
}

struct span {
    size_t first, end;
};

/* Gives pass `number` to the cases of a group that are due for it. */
static void run_group(struct scheduler *scheduler, struct span group, size_t number,
                      uint64_t deadline_ns)
{
    const struct vb_planned_case *leader = vb_plan_at(scheduler->plan, group.first);
    g_autofree struct turn *turns = g_new(struct turn, group.end - group.first);
    g_autofree struct vb_pass *passes = g_new(struct vb_pass, group.end - group.first);
    g_autofree char *label = g_strdup_printf("%s, %" G_GUINT64_FORMAT " rows, pass %zu",
                                             leader->spec.engine, leader->rows, number + 1);
    scheduler->label = label;
    show_progress(scheduler, "data", 0);
    bool index_is_cached = false;
    for (size_t i = group.first; i < group.end; i++)
        index_is_cached |= passes_of(scheduler, i) != NULL;
    size_t count = 0;
    for (size_t i = group.first; i < group.end; i++) {
        const struct vb_planned_case *planned = vb_plan_at(scheduler->plan, i);
        if (!scheduler->passes_left[i] || json_array_size(passes_of(scheduler, i)) != number ||
            !admit(scheduler, i, index_is_cached, deadline_ns && vb_now_ns() >= deadline_ns))
            continue;
        turns[count] = (struct turn){scheduler, i};
        passes[count] = (struct vb_pass){.spec = &planned->spec,
                                         .deadline_ns = deadline_ns,
                                         .number = (unsigned)number,
                                         .count = (unsigned)planned->extras.passes,
                                         .earlier = json_array_get(passes_of(scheduler, i), 0),
                                         .finished = take_pass,
                                         .context = &turns[count]};
        count++;
    }
    if (count)
        vb_pass_run(passes, count, &(struct vb_progress){show_progress, scheduler});
    for (size_t i = 0; i < count; i++)
        vb_pass_clear(&passes[i]);
    scheduler->label = NULL;
}

/* A build that is stopped is wasted, so even shares could waste everything. Instead a first pass
 * may take half of what is left, and the groups that come first are the likeliest to finish. */
static uint64_t group_deadline(const struct scheduler *scheduler, size_t number)
{
    uint64_t end = scheduler->options->deadline_ns, now = vb_now_ns();
    return number || end <= now ? end : now + (end - now) / 2;
}

static bool has_work(const struct scheduler *scheduler, struct span cases)
{
    for (size_t i = cases.first; i < cases.end; i++)
        if (scheduler->passes_left[i])
            return true;
    return false;
}

static bool same_group(const struct vb_plan *plan, size_t a, size_t b)
{
    return vb_plan_at(plan, a)->block == vb_plan_at(plan, b)->block &&
           vb_plan_at(plan, a)->group == vb_plan_at(plan, b)->group;
}

/* Claims a case's group, or else leaves it to whoever has. */
static bool claim_case(struct scheduler *scheduler, size_t position)
{
    const struct vb_schedule *options = scheduler->options;
    size_t first = position;
    while (options->claim && first && same_group(scheduler->plan, first - 1, position))
        first--;
    if (!options->claim || options->claim(options->context, first))
        return true;
    for (; first < scheduler->plan->cases->len && same_group(scheduler->plan, first, position);
         first++)
        drop_case(scheduler, first);
    return false;
}

/* Each pass starts one group later than the last, so that no engine always goes first. */
static void run_block(struct scheduler *scheduler, struct span block)
{
    g_autofree struct span *groups = g_new(struct span, block.end - block.first);
    size_t count = 0;
    for (size_t i = block.first; i < block.end; i++) {
        if (i == block.first || !same_group(scheduler->plan, i, i - 1))
            groups[count++].first = i;
        groups[count - 1].end = i + 1;
    }
    for (size_t number = 0; is_sound(scheduler) && has_work(scheduler, block); number++)
        for (size_t i = 0; i < count && is_sound(scheduler); i++) {
            struct span group = groups[(number + i) % count];
            if (has_work(scheduler, group) && claim_case(scheduler, group.first))
                run_group(scheduler, group, number, group_deadline(scheduler, number));
        }
}

static void count_work(struct scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->plan->cases->len; i++) {
        const struct vb_planned_case *planned = vb_plan_at(scheduler->plan, i);
        if (vb_journal_is_final(json_object_get(scheduler->journal->cases, planned->id)))
            continue;
        size_t done = MIN(json_array_size(passes_of(scheduler, i)), planned->extras.passes);
        scheduler->passes_left[i] = planned->extras.passes - done;
        scheduler->work += (double)scheduler->passes_left[i] * pass_work(planned);
        /* Killed between its last pass and its record. */
        if (is_settled(scheduler, i) && claim_case(scheduler, i))
            end_with_passes(scheduler, i, NULL);
    }
}

bool vb_schedule_run(const struct vb_schedule *schedule, const struct vb_plan *plan,
                     struct vb_journal *journal, struct vb_error *error)
{
    g_autofree size_t *passes_left = g_new0(size_t, plan->cases->len);
    struct scheduler scheduler = {.options = schedule,
                                  .plan = plan,
                                  .journal = journal,
                                  .passes_left = passes_left,
                                  .started_ns = vb_now_ns(),
                                  .error = error};
    *error = (struct vb_error){0};
    count_work(&scheduler);
    for (struct span block = {0, 0}; block.end < plan->cases->len; block.first = block.end) {
        while (block.end < plan->cases->len &&
               vb_plan_at(plan, block.end)->block == vb_plan_at(plan, block.first)->block)
            block.end++;
        run_block(&scheduler, block);
    }
    vb_progress_update(schedule->progress, "", 1);
    return is_sound(&scheduler);
}
