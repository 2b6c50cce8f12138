/* Records into a page, a document or a table. docs/report.md describes each. */
#ifndef VB_REPORT_REPORT_H
#define VB_REPORT_REPORT_H

#include <glib.h>

#include "vecbench/error.h"

enum vb_report_schema {
    VB_SCHEMA_VECBENCH,
    VB_SCHEMA_FAISS_SUITE,
};

struct vb_report_spec {
    const char *output; /* its suffix picks the format: .html, .md, .csv or .sqlite */
    enum vb_report_schema schema;
    const char *table; /* NULL, the scores for a .csv, or a name for the faiss-suite table */

    /* Each is NULL, or gets lines of text to be released with g_free. */
    GPtrArray *notes;     /* what was skipped */
    GPtrArray *headlines; /* the leading finding of each topic that the records support */
};

/* `results` are files of records or folders that hold a results.jsonl, ending with NULL. */
bool vb_report_write(const char *const *results, const struct vb_report_spec *spec,
                     struct vb_error *error);

#endif
