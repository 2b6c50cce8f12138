/* The folder that a run writes to, and what an earlier run there leaves to resume from.
 * results.jsonl holds the cases of the experiment as it now stands. The others wait in
 * earlier.jsonl, and come back if it asks for them again. */
#ifndef VB_EXPERIMENT_JOURNAL_H
#define VB_EXPERIMENT_JOURNAL_H

#include "experiment/plan.h"

struct vb_journal {
    char *results;    /* the path */
    char *run;        /* its id */
    json_t *cases;    /* id → the last case record */
    json_t *passes;   /* id → its sound pass records, in order from the first */
    size_t torn;      /* lines that a crash cut short */
    size_t set_aside; /* cases moved to earlier.jsonl just now */
    int lock;

    /* NULL, or where records go instead of `results`. */
    bool (*forward)(void *context, json_t *record, struct vb_error *error);
    void *context;
};

#define VB_AUTO_JOURNAL __attribute__((cleanup(vb_journal_close))) struct vb_journal

/* Makes the folder, locks it against other runs, and reads what it holds of the plan's cases. */
bool vb_journal_open(struct vb_journal *journal, const char *folder, const struct vb_plan *plan,
                     struct vb_error *error);
void vb_journal_close(struct vb_journal *journal);

/* Appends a record of any kind, with the run's id added. */
bool vb_journal_add(struct vb_journal *journal, json_t *record, struct vb_error *error);

/* False of a failure and of an unsupported case: these may pass next time, so they are retried. */
bool vb_journal_is_final(const json_t *record);

#endif
