/* The cells of delimited text, as spreadsheets quote them. */
#ifndef VB_FORMATS_CELLS_H
#define VB_FORMATS_CELLS_H

#include <glib.h>
#include <stdbool.h>

/* Text that lies in someone else's buffer. */
struct vb_span {
    const char *at, *end;
};

/* Just past the quote that closes the one at `quote`, or NULL if none does. */
const char *vb_quote_end(const char *quote, const char *end);

/* The delimiter or line break after the cell that starts at `at`, or else `end`. NULL if the cell
 * opens a quote and never closes it. */
const char *vb_cell_end(const char *at, const char *end, char delimiter);

/* Appends what a cell says, without its quoting. */
void vb_cell_append(GString *text, struct vb_span cell);

/* The same with no copy, and trimmed. Quotes inside stay doubled. */
struct vb_span vb_cell_inside(struct vb_span cell);

/* Whether the span is one of `words`, which end with NULL, in any letter case. */
bool vb_span_is_one_of(struct vb_span span, const char *const *words);

size_t vb_span_count(struct vb_span span, char byte);

/* The start of a span, made fit for a message. Release it with g_free. */
char *vb_span_excerpt(struct vb_span span);

static inline const char *vb_skip_spaces(const char *at, const char *end)
{
    while (at < end && *at == ' ')
        at++;
    return at;
}

static inline const char *vb_skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

#endif
