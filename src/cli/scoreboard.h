/* What `memory` and `agent` share: a folder with results.jsonl and report.html. */
#ifndef VB_CLI_SCOREBOARD_H
#define VB_CLI_SCOREBOARD_H

#include "report/boards.h"
#include "vecbench/error.h"

struct vb_scoreboard {
    const struct vb_board *board;
    const char *folder;
    json_t *run, *records;
};

/* Writes nothing: the run's record goes in with its first result. */
void vb_scoreboard_start(struct vb_scoreboard *scoreboard, const struct vb_board *board,
                         const char *folder);
void vb_scoreboard_free(struct vb_scoreboard *scoreboard);

#define VB_AUTO_SCOREBOARD __attribute__((cleanup(vb_scoreboard_free))) struct vb_scoreboard

/* Sets the record's "run", and appends it to the file. `scoreboard` is a struct vb_scoreboard. */
bool vb_scoreboard_add(void *scoreboard, json_t *record, struct vb_error *error);

/* Prints this run's tables, or with `json` its records, and writes the report of the whole folder.
 * Then fails if a record's status is not ok, or its guardrail failed. */
bool vb_scoreboard_finish(const struct vb_scoreboard *scoreboard, bool json,
                          struct vb_error *error);

#endif
