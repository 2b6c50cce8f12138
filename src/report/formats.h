/* One writer for each kind of report. */
#ifndef VB_REPORT_FORMATS_H
#define VB_REPORT_FORMATS_H

#include "report/findings.h"
#include "report/report.h"

struct vb_report {
    const struct vb_report_spec *spec;
    const struct vb_study *study;
    const GArray *topics;
    const GPtrArray *notices;
};

void vb_write_html(const struct vb_report *report, GString *out);
void vb_write_markdown(const struct vb_report *report, GString *out);
void vb_write_csv(const struct vb_report *report, GString *out);
bool vb_write_sqlite(const struct vb_report *report, GString *out, struct vb_error *error);

/* The records of one kind among `scores`. False if there are none. */
bool vb_write_csv_scores(const json_t *scores, const char *kind, GString *out);

/* The name of a field's column in an export: "summary_latency_us_p50". Release with g_free. */
char *vb_export_column(const struct vb_field *field);

/* Tables as the Faiss test suite's sweep scripts wrote them: {name: [{column: value}...]}. */
json_t *vb_faiss_suite_tables(const struct vb_report *report, struct vb_error *error);

#endif
