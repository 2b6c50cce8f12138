/* The memory-quality and agent-utility scoreboards, as tables of text for any format. Neither is
 * ever combined with the other, or with the index's speed. */
#ifndef VB_REPORT_BOARDS_H
#define VB_REPORT_BOARDS_H

#include <jansson.h>
#include <stdbool.h>

#include "report/text.h"

struct vb_text_table {
    const char *title, *caption; /* either may be NULL */
    bool is_detail;              /* folded away, or left out where there is no room */
    size_t columns, rows;        /* row 0 holds the headings */
    GPtrArray *cells;
    bool *is_text; /* of each column */
    bool *is_bad;  /* of each row */
};

static inline const char *vb_table_cell(const struct vb_text_table *table, size_t row,
                                        size_t column)
{
    return table->cells->pdata[row * table->columns + column];
}

/* Records with one benchmark, data set and setup, which alone may be compared. */
struct vb_score_group {
    json_t *records;
    char *title, *context;
    char **caveats;
    GPtrArray *tables;
};

struct vb_board {
    const char *record; /* the kind */
    const char *id, *title, *caption;
    const char *advice; /* what to run if there are no records */
    void (*fill)(struct vb_score_group *group, GStrvBuilder *caveats);
};

/* The first has only its texts: its content is the findings, charts and cases. */
extern const struct vb_board vb_index_board, vb_memory_board, vb_agent_board;

/* Of struct vb_score_group. `scores` is an array of records of any kind. */
GPtrArray *vb_board_groups(const struct vb_board *board, const json_t *scores);

/* The main tables, lined up for a terminal. */
void vb_board_append_plain(GString *out, const struct vb_board *board, const json_t *scores);

/* For a board's `fill`. */
struct vb_score_column {
    const char *title, *path;
    enum vb_unit unit;                        /* if there is a number at `path` */
    void (*spell)(GString *, const json_t *); /* NULL, or instead, for any value there */
};

void vb_spell_text(GString *out, const json_t *value); /* also a list of texts */
void vb_spell_difference(GString *out, const json_t *paired);

/* One row for each object in `rows`, which is released. Empty columns are left out, and so is the
 * table if nothing is left beyond the first `names`. Ends with a row of zeros. */
void vb_group_add_table(struct vb_score_group *group, struct vb_text_table heading,
                        const struct vb_score_column *columns, size_t names, json_t *rows);

/* Appends a row for each member of the list or object at `path` in each record: the record, with
 * the member as "item" and its name as "key". */
json_t *vb_group_spread(const struct vb_score_group *group, const char *path, json_t *rows);

#endif
