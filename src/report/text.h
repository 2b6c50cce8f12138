/* Numbers as people read them, and users' text made harmless for each format. */
#ifndef VB_REPORT_TEXT_H
#define VB_REPORT_TEXT_H

#include <glib.h>

enum vb_unit {
    VB_UNIT_PLAIN,   /* 0.0123, 45.0, 21,000 */
    VB_UNIT_COUNT,   /* exactly: 128, 100K, 1.5M, 1,183,514 */
    VB_UNIT_MICROS,  /* 450 ns, 45.0 µs, 1.20 ms */
    VB_UNIT_SECONDS, /* the same */
    VB_UNIT_BYTES,   /* 24.4 MiB */
    VB_UNIT_RECALL,  /* 0.9531, never rounded up into a bucket */
    VB_UNIT_SHARE,   /* 0.1% */
    VB_UNIT_RATIO,   /* 3.10× */
    VB_UNIT_SCORE,   /* 0.4821, from 0 to 1 */
};

/* Returned by value, to be used within one expression: `vb_format(unit, value).text`. */
struct vb_word {
    char text[96];
};

/* Three significant digits unless the unit says otherwise. NaN gives "". */
struct vb_word vb_format(enum vb_unit unit, double value);

/* The same without trailing zeros, for an axis. */
struct vb_word vb_format_round(enum vb_unit unit, double value);

/* A count that is only an estimate, to two digits: "36K". */
struct vb_word vb_format_roughly(double count);

/* "95% interval 2.90× to 3.30×", or "measured once". */
struct vb_word vb_format_interval(enum vb_unit unit, double low, double high);

/* The texts end with NULL. */
void vb_append(GString *out, ...) G_GNUC_NULL_TERMINATED;

void vb_append_html(GString *out, const char *text);
void vb_append_markdown(GString *out, const char *text);

/* For a terminal: control characters become spaces. */
void vb_append_plain(GString *out, const char *text);

/* Appends `text`, if there is any, after `separator` unless `out` is empty. */
void vb_append_item(GString *out, const char *separator, const char *text);

/* Not negative, to `decimals` places. Several times quicker than printf. */
void vb_append_fixed(GString *out, double value, int decimals);

#endif
