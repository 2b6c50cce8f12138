/* The tables that the page and the Markdown document share: every case, and every run. */
#ifndef VB_REPORT_TABLE_H
#define VB_REPORT_TABLE_H

#include "report/study.h"
#include "report/text.h"

struct vb_column {
    const char *title;
    const char *(*text)(const struct vb_point *point); /* NULL for a number */
    enum vb_unit unit;
    size_t offset; /* of the number in struct vb_result */
};

/* Of const struct vb_column: those in which some case has a value. */
GPtrArray *vb_table_columns(const struct vb_study *study);

/* Never NULL. A number is written into `word`. */
const char *vb_cell_text(const struct vb_column *column, const struct vb_point *point,
                         struct vb_word *word);

/* Names and values, alternating, for one run record. Release with g_strfreev. */
char **vb_run_facts(const json_t *run);

/* The experiments' names, or failing that a plain title. Release with g_free. */
char *vb_report_title(const struct vb_study *study);

/* "48 cases · AMD EPYC 9R45, 2 CPUs · 2025-01-03". Release with g_free. */
char *vb_report_subtitle(const struct vb_study *study);

#endif
