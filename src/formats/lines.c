#include "formats/lines.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "formats/decimal.h"
#include "formats/reader_threads.h"

enum {
    WINDOW_PER_THREAD = 1 << 20, /* it is still in the cache when it is parsed */
    LEAST_SHARE_BYTES = 128 << 10,
    LONGEST_RECORD = 256 << 20,
    LEAST_STUDIED_LINES = 32,
    BATCH_RECORDS = 1 << 15,
};

struct lines {
    struct vb_decoder decoder;
    const struct vb_text_syntax *syntax;
    void *plan;
    char *window;
    size_t capacity;
    bool ended, in_footer; /* the window has the end of the file; no row is left */
    struct vb_line_cursor cursor;
    uint64_t next_row; /* the one at the cursor */
    uint64_t first_offset, first_line;
    uint64_t rows_reach; /* a line that is known to have a row */
    struct vb_record batch[BATCH_RECORDS];
};

static bool starts_cell(const char *quote, const char *record, char delimiter)
{
    while (quote > record && quote[-1] == ' ')
        quote--;
    return quote == record || quote[-1] == delimiter;
}

/* Adds the line breaks inside quotes to `*breaks`. */
static const char *find_record_end(const struct vb_line_cursor *cursor, uint64_t *breaks)
{
    const char *at = cursor->rest.at, *end = cursor->rest.end;
    const char *stop = memchr(at, cursor->newline, end - at), *quote = NULL;
    while (stop && cursor->delimiter && (quote = memchr(at, '"', stop - at))) {
        at = starts_cell(quote, cursor->rest.at, cursor->delimiter) ? vb_quote_end(quote, end)
                                                                    : quote + 1;
        if (!at)
            return NULL;
        if (at > stop) {
            *breaks += vb_span_count((struct vb_span){stop, at}, cursor->newline);
            stop = memchr(at, cursor->newline, end - at);
        }
    }
    return stop;
}

/* A line of tabs is not blank: it is a row of missing values. */
static bool is_blank(struct vb_span text)
{
    return vb_skip_spaces(text.at, text.end) == text.end ||
           (text.end - text.at == 1 && *text.at == '\x1a'); /* how DOS ends a file */
}

bool vb_next_record(struct vb_line_cursor *cursor, struct vb_record *record)
{
    do {
        uint64_t breaks = 1;
        const char *stop = find_record_end(cursor, &breaks);
        if (!stop)
            return false;
        *record = (struct vb_record){{cursor->rest.at, stop}, cursor->line};
        while (record->text.end > record->text.at && record->text.end[-1] == '\r')
            record->text.end--;
        cursor->rest.at = stop + 1;
        cursor->line += breaks;
    } while (is_blank(record->text));
    return true;
}

/* Keeps what is left of the window and reads more, into a larger one if it was full. */
static bool refill(struct vb_reader *reader, struct lines *lines, struct vb_error *error)
{
    struct vb_span *rest = &lines->cursor.rest;
    size_t kept = rest->end - rest->at, got = 0;
    if (kept >= LONGEST_RECORD)
        return VB_FAIL(error,
                       "%s: line %" PRIu64
                       " is over the limit of 256 MiB, or opens a quote that is never closed",
                       reader->file.path, lines->cursor.line);
    memmove(lines->window, rest->at, kept);
    if (kept == lines->capacity) {
        lines->capacity *= 2;
        lines->window = g_realloc(lines->window, lines->capacity + 1 + VB_DECIMAL_OVERREAD);
    }
    bool ok =
        vb_source_read(&reader->source, lines->window + kept, lines->capacity - kept, &got, error);
    char *end = lines->window + kept + got;
    memset(end, 0, 1 + VB_DECIMAL_OVERREAD);
    lines->ended = kept + got < lines->capacity;
    if (lines->ended) /* the last line may lack its break */
        *end++ = lines->cursor.newline;
    *rest = (struct vb_span){lines->window, end};
    return ok;
}

static enum vb_record_kind kind_of(const struct lines *lines, const struct vb_record *record)
{
    return lines->syntax->kind_of ? lines->syntax->kind_of(lines->plan, record->text)
                                  : VB_RECORD_ROW;
}

static bool window_has_later_row(struct lines *lines)
{
    struct vb_line_cursor ahead = lines->cursor;
    for (struct vb_record record;
         lines->rows_reach < lines->cursor.line && vb_next_record(&ahead, &record);)
        if (kind_of(lines, &record) == VB_RECORD_ROW)
            lines->rows_reach = record.line;
    return lines->rows_reach >= lines->cursor.line;
}

static bool ask_about_total(const struct vb_reader *reader, const struct vb_record *record,
                            struct vb_error *error)
{
    g_autofree char *excerpt = vb_span_excerpt(record->text);
    return VB_BAD_USAGE(error,
                        "%s: is line %" PRIu64 " ('%s') a row of totals or a vector? "
                        "Write %s:totals=skip or %s:totals=keep",
                        reader->file.path, record->line, excerpt, reader->name, reader->name);
}

/* Adds rows from the window to the batch. It stops before a record that needs more to be read. */
static bool fill_batch(const struct vb_reader *reader, struct lines *lines, size_t most,
                       size_t *count, struct vb_error *error)
{
    while (*count < most) {
        const struct vb_line_cursor before = lines->cursor;
        struct vb_record *record = &lines->batch[*count];
        if (!vb_next_record(&lines->cursor, record))
            break;
        enum vb_record_kind kind = kind_of(lines, record);
        if (kind == VB_RECORD_NO_ROW)
            continue;
        if (kind == VB_RECORD_ROW || (!lines->in_footer && window_has_later_row(lines))) {
            ++*count;
        } else if (!lines->ended) {
            lines->cursor = before;
            break;
        } else if (kind == VB_RECORD_TOTAL) {
            return ask_about_total(reader, record, error);
        } else {
            lines->in_footer = true;
        }
    }
    return true;
}

/* Finds up to `most` records, all in the window at once. It finds none only at the end. */
static bool take_batch(struct vb_reader *reader, struct lines *lines, uint64_t most, size_t *count,
                       struct vb_error *error)
{
    for (*count = 0;;) {
        if (!fill_batch(reader, lines, MIN(most, BATCH_RECORDS), count, error))
            return false;
        if (*count || lines->ended)
            break;
        if (!refill(reader, lines, error))
            return false;
    }
    lines->next_row += *count;
    return *count || lines->cursor.rest.at == lines->cursor.rest.end ||
           VB_FAIL(error, "%s: line %" PRIu64 ": a quote is never closed", reader->file.path,
                   lines->cursor.line);
}

struct share {
    const struct lines *lines;
    char *values; /* of the whole batch */
    size_t stride, next, end;
    struct vb_error error;
};

static void *parse_share(void *argument)
{
    struct share *share = argument;
    const struct lines *lines = share->lines;
    while (share->next < share->end &&
           lines->syntax->parse_row(lines->plan, lines->batch[share->next].text,
                                    share->values + share->next * share->stride, &share->error))
        share->next++;
    return NULL;
}

static bool blame(const struct vb_reader *reader, const struct vb_record *record, uint64_t row,
                  const char *cause, struct vb_error *error)
{
    bool may_be_title = !row && !vb_span_count(record->text, '.');
    g_autofree char *advice =
        g_strdup_printf("; if it is a title, add :skip=%" PRIu64 " to the name", record->line);
    return VB_FAIL(error, "%s: line %" PRIu64 " (row %" PRIu64 "): %s%s", reader->file.path,
                   record->line, row, cause, may_be_title ? advice : "");
}

static bool parse_batch(const struct vb_reader *reader, const struct lines *lines, size_t records,
                        char *values, struct vb_error *error)
{
    size_t bytes = lines->batch[records - 1].text.end - lines->batch[0].text.at;
    size_t count = vb_reader_thread_count(bytes / LEAST_SHARE_BYTES);
    struct share shares[VB_MOST_READER_THREADS];
    for (size_t i = 0; i < count; i++)
        shares[i] = (struct share){.lines = lines,
                                   .values = values,
                                   .stride = vb_layout_stride(&reader->layout),
                                   .next = records * i / count,
                                   .end = records * (i + 1) / count};
    vb_reader_run_shares(parse_share, shares, sizeof *shares, count);
    for (size_t i = 0; i < count; i++)
        if (shares[i].next < shares[i].end)
            return blame(reader, &lines->batch[shares[i].next],
                         lines->next_row - records + shares[i].next, shares[i].error.message,
                         error);
    return true;
}

/* Stops early at the end of the file. */
static bool go_to_row(struct vb_reader *reader, struct lines *lines, uint64_t row,
                      struct vb_error *error)
{
    if (row < lines->next_row) {
        lines->cursor.rest.at = lines->cursor.rest.end;
        lines->cursor.line = lines->first_line;
        lines->next_row = 0;
        lines->ended = lines->in_footer = false;
        if (!vb_source_seek(&reader->source, lines->first_offset, error))
            return false;
    }
    for (size_t count = 1; count && lines->next_row < row;)
        if (!take_batch(reader, lines, row - lines->next_row, &count, error))
            return false;
    return true;
}

/* word2vec's first line promises a number of rows. */
static bool check_promise(struct vb_reader *reader, struct lines *lines, struct vb_error *error)
{
    return go_to_row(reader, lines, VB_UNKNOWN, error) &&
           (lines->next_row == reader->layout.rows ||
            VB_FAIL(error, "%s: its first line says %" PRIu64 " rows, but it has %" PRIu64,
                    reader->file.path, reader->layout.rows, lines->next_row));
}

static bool read_rows(struct vb_reader *reader, void *values, uint64_t *rows,
                      struct vb_error *error)
{
    struct lines *lines = (struct lines *)reader->decoder;
    if (!go_to_row(reader, lines, reader->position, error))
        return false;
    uint64_t done = 0, promised = reader->layout.rows;
    for (size_t count = 1; count && done < *rows; done += count)
        if (!take_batch(reader, lines, *rows - done, &count, error) ||
            (count &&
             !parse_batch(reader, lines, count,
                          (char *)values + done * vb_layout_stride(&reader->layout), error)))
            return false;
    bool at_end = done < *rows || lines->next_row == promised;
    *rows = done;
    return !at_end || promised == VB_UNKNOWN || check_promise(reader, lines, error);
}

static bool count_rows(struct vb_reader *reader, uint64_t *rows, struct vb_error *error)
{
    struct lines *lines = (struct lines *)reader->decoder;
    bool ok = go_to_row(reader, lines, reader->limit, error);
    *rows = lines->next_row;
    return ok;
}

static void close_lines(struct vb_decoder *decoder)
{
    struct lines *lines = (struct lines *)decoder;
    g_free(lines->plan);
    g_free(lines->window);
    g_free(lines);
}

struct settings {
    struct vb_text_options options;
    int dtype;
};

static const enum vb_dtype dtypes[] = {VB_FLOAT32, VB_FLOAT64, VB_INT64};

#define AT(field) offsetof(struct settings, field)
static const struct vb_option option_table[] = {
    {.name = "columns", .type = VB_OPTION_TEXT, .offset = AT(options.columns)},
    {.name = "header",
     .type = VB_OPTION_CHOICE,
     .offset = AT(options.header),
     .choices = (const char *const[]){"no", "yes", NULL}},
    {.name = "decimal",
     .type = VB_OPTION_CHOICE,
     .offset = AT(options.decimal_comma),
     .choices = (const char *const[]){"point", "comma", NULL}},
    {.name = "totals",
     .type = VB_OPTION_CHOICE,
     .offset = AT(options.keeps_totals),
     .choices = (const char *const[]){"skip", "keep", NULL}},
    {.name = "skip", .type = VB_OPTION_COUNT, .offset = AT(options.skip)},
    {.name = "dtype",
     .type = VB_OPTION_CHOICE,
     .offset = AT(dtype),
     .choices = (const char *const[]){"float32", "float64", "int64", NULL}},
    {0},
};

/* A bare word names a column, as it does in the other formats. The settings borrow `words`. */
static bool parse_options(char **words, struct settings *settings, struct vb_error *error)
{
    for (; *words; words++) {
        char *equals = strchr(*words, '=');
        if (equals)
            *equals = '\0';
        const struct vb_option *option =
            vb_option_require(option_table, "option", equals ? *words : "columns", error);
        if (!option || !vb_option_set(option, settings, equals ? equals + 1 : *words, error))
            return false;
    }
    return true;
}

/* Reads enough to be studied, and passes over a byte-order mark and `skip` lines. */
static bool read_start(struct vb_reader *reader, struct lines *lines, uint64_t skip,
                       struct vb_error *error)
{
    const char *head = (const char *)reader->source.head;
    size_t head_size = reader->source.head_size;
    if (memchr(head, 0, head_size))
        return VB_FAIL(error, "%s: is not UTF-8 text, but %s", reader->file.path,
                       !head[2] || !head[3] ? "binary or UTF-16; save it as UTF-8" : "binary");
    struct vb_line_cursor *cursor = &lines->cursor;
    const char *first_return = memchr(head, '\r', head_size);
    bool returns_only =
        first_return && first_return < head + VB_HEAD_SIZE - 1 && !memchr(head, '\n', head_size);
    *cursor = (struct vb_line_cursor){
        .rest = {lines->window, lines->window}, .line = 1, .newline = returns_only ? '\r' : '\n'};
    size_t mark = vb_mark_length(head, head + head_size);
    if (mark && !vb_source_seek(&reader->source, mark, error))
        return false;
    do {
        if (!refill(reader, lines, error))
            return false;
        const char *stop = NULL;
        for (; cursor->line <= skip && (stop = find_record_end(cursor, &cursor->line));
             cursor->line++)
            cursor->rest.at = stop + 1;
    } while (!lines->ended && lines->capacity < LONGEST_RECORD &&
             vb_span_count(cursor->rest, cursor->newline) < LEAST_STUDIED_LINES);
    /* A first line that fills the largest window is refused as any other would be. */
    return lines->ended || vb_span_count(cursor->rest, cursor->newline) ||
           refill(reader, lines, error);
}

bool vb_lines_open(struct vb_reader *reader, const struct vb_text_syntax *syntax,
                   struct vb_error *error)
{
    g_auto(GStrv) words = g_strsplit(reader->file.dataset ? reader->file.dataset : "", ":", -1);
    struct settings settings = {
        .options = {.header = VB_UNSAID, .decimal_comma = VB_UNSAID, .keeps_totals = VB_UNSAID},
        .dtype = -1};
    if (!parse_options(words, &settings, error)) {
        vb_error_prefix(error, "%s", reader->name);
        return false;
    }
    reader->layout.rows = VB_UNKNOWN;
    reader->layout.dtype = settings.dtype >= 0                            ? dtypes[settings.dtype]
                           : reader->file.content == VB_CONTENT_NEIGHBORS ? VB_INT64
                                                                          : VB_FLOAT32;
    struct lines *lines = g_new0(struct lines, 1);
    lines->decoder =
        (struct vb_decoder){.read = read_rows, .count = count_rows, .close = close_lines};
    lines->syntax = syntax;
    /* For a small file, fresh memory costs as much as parsing does. */
    lines->capacity = vb_reader_thread_count(VB_MOST_READER_THREADS) *
                      CLAMP(reader->source.size / 32, WINDOW_PER_THREAD / 4, WINDOW_PER_THREAD);
    lines->window = g_malloc(lines->capacity + 1 + VB_DECIMAL_OVERREAD);
    reader->decoder = &lines->decoder;
    if (!read_start(reader, lines, settings.options.skip, error) ||
        !(lines->plan = syntax->study(reader, &settings.options, &lines->cursor, error)))
        return false;
    size_t ahead = lines->cursor.rest.end - lines->cursor.rest.at;
    lines->first_offset = reader->source.position + lines->ended - ahead;
    lines->first_line = lines->cursor.line;
    return true;
}
