#include "formats/cells.h"

#include <string.h>

const char *vb_quote_end(const char *quote, const char *end)
{
    while ((quote = memchr(quote + 1, '"', end - quote - 1)))
        if (++quote == end || *quote != '"')
            return quote;
    return NULL;
}

const char *vb_cell_end(const char *at, const char *end, char delimiter)
{
    at = vb_skip_spaces(at, end);
    if (at < end && *at == '"' && !(at = vb_quote_end(at, end)))
        return NULL;
    while (at < end && *at != delimiter && *at != '\n' && *at != '\r')
        at++;
    return at;
}

void vb_cell_append(GString *text, struct vb_span cell)
{
    const char *at = vb_skip_spaces(cell.at, cell.end);
    const char *closed = at < cell.end && *at == '"' ? vb_quote_end(at, cell.end) : NULL;
    if (closed) {
        for (at++; at < closed - 1; at += 1 + (*at == '"'))
            g_string_append_c(text, *at);
        at = closed;
    }
    g_string_append_len(text, at, cell.end - at);
}

static struct vb_span trim(struct vb_span span)
{
    span.at = vb_skip_blanks(span.at, span.end);
    while (span.end > span.at && g_ascii_isspace(span.end[-1]))
        span.end--;
    return span;
}

struct vb_span vb_cell_inside(struct vb_span cell)
{
    cell = trim(cell);
    bool quoted = cell.end - cell.at >= 2 && *cell.at == '"' && cell.end[-1] == '"';
    return quoted ? trim((struct vb_span){cell.at + 1, cell.end - 1}) : cell;
}

bool vb_span_is_one_of(struct vb_span span, const char *const *words)
{
    size_t length = span.end - span.at;
    for (; span.at && *words; words++)
        if (strlen(*words) == length && g_ascii_strncasecmp(span.at, *words, length) == 0)
            return true;
    return false;
}

size_t vb_span_count(struct vb_span span, char byte)
{
    size_t count = 0;
    for (const char *at = span.at; (at = memchr(at, byte, span.end - at)); at++)
        count++;
    return count;
}

char *vb_span_excerpt(struct vb_span span)
{
    const ptrdiff_t longest = 32;
    g_autofree char *start = g_utf8_make_valid(span.at, MIN(span.end - span.at, longest));
    for (char *at = start; *at; at++)
        *at = g_ascii_iscntrl(*at) ? ' ' : *at;
    return g_strconcat(start, span.end - span.at > longest ? "..." : "", NULL);
}
