/* Finds a file's delimiter, decimal mark, titles and header from its first rows. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "formats/delimited.h"

/* The sample ends with the first limit that it reaches, but not before the least of rows. */
enum {
    SCORED_BYTES = 4 << 10,
    SAMPLE_BYTES = 32 << 10,
    LEAST_SAMPLE_ROWS = 32,
    MOST_SAMPLE_ROWS = 512,
    MOST_COLUMNS = 1 << 20,
};

struct sample_row {
    struct vb_line_cursor before;
    struct vb_record record;
    size_t width, filled; /* cells: all, and up to the last that is not empty */
    bool has_fractions;
    bool has_numbers, has_gaps; /* a gap is a cell, but for the first, that no header has */
};

struct study {
    const struct vb_reader *reader;
    const struct vb_text_options *options;
    struct vb_delimited_plan plan;
    struct sample_row rows[MOST_SAMPLE_ROWS];
    size_t count, first; /* `first` is the first row of data */
    size_t width;        /* that most rows have */
    const struct sample_row *header;
    size_t points, commas, commas_like_thousands; /* numbers with each mark */
};

static bool is_null(struct vb_span cell)
{
    static const char *const words[] = {"na",   "n/a", "#n/a", "<na>", "null",
                                        "none", "\\n", "-",    "?",    NULL};
    return vb_span_is_one_of(cell, words);
}

/* float32 is far quicker to read, and tells all that is needed but for whole numbers that it lacks.
 */
static bool read_number(struct vb_span cell, char point, double *value)
{
    float narrow = 0;
    bool fits = vb_decimal_read(cell.at, (struct vb_decimal_syntax){VB_FLOAT32, point}, &narrow) ==
                cell.end;
    *value = narrow;
    return fits || vb_decimal_read(cell.at, (struct vb_decimal_syntax){VB_FLOAT64, point}, value) ==
                       cell.end;
}

/* A damaged list counts too, so that its row is refused for what is wrong with it. */
static size_t list_length(struct vb_span cell, bool needs_brackets)
{
    const size_t least_without_brackets = 3;
    bool bracketed = *cell.at && strchr("[{(", *cell.at);
    if (!bracketed && (needs_brackets || memchr(cell.at, '\t', cell.end - cell.at)))
        return 0;
    size_t count = 0;
    bool whole = vb_decimal_read_list(&cell, VB_FLOAT64, NULL, 0, &count);
    if (whole)
        return cell.at == cell.end && (bracketed || count >= least_without_brackets) ? count : 0;
    return bracketed && count > 1 && !memchr(cell.at, '"', cell.end - cell.at) ? count : 0;
}

static bool looks_like_a_number(struct vb_span cell)
{
    bool digits = false, letters = false;
    for (const char *at = cell.at; at < cell.end; at++) {
        digits |= g_ascii_isdigit(*at);
        letters |= g_ascii_isalpha(*at) && (*at | ' ') != 'e';
    }
    double value = 0;
    const char *number =
        vb_decimal_read(cell.at, (struct vb_decimal_syntax){VB_FLOAT64, '.'}, &value);
    const char *last = cell.end;
    while (last > cell.at && last[-1] && strchr("0123456789.+-", last[-1]))
        last--;
    bool ends_with_one = last > cell.at && !g_ascii_isalnum(last[-1]) && last[-1] != '_' &&
                         memchr(last, '.', cell.end - last) &&
                         read_number((struct vb_span){last, cell.end}, '.', &value);
    return (digits && !letters && !g_ascii_isalpha(*cell.at)) || ends_with_one ||
           (number && number < cell.end && memchr(cell.at, '.', number - cell.at));
}

/* `*value` is a number's value or a list's length. A cell that is `alone` is a whole record.
 * Spaces and bars are common in text, after which a CSV line's values would pass for a bare list.
 */
static enum vb_cell_kind classify(struct vb_span cell, char delimiter, bool alone, double *value)
{
    if (cell.at == cell.end)
        return VB_CELL_EMPTY;
    if (read_number(cell, '.', value) || (!alone && read_number(cell, ',', value)))
        return *value == floor(*value) ? VB_CELL_WHOLE : VB_CELL_FRACTION;
    if ((*value = (double)list_length(cell, alone || delimiter == ' ' || delimiter == '|')) > 0)
        return VB_CELL_LIST;
    return is_null(cell) ? VB_CELL_NULL : looks_like_a_number(cell) ? VB_CELL_ODD : VB_CELL_TEXT;
}

static bool is_number(enum vb_cell_kind kind)
{
    return kind == VB_CELL_WHOLE || kind == VB_CELL_FRACTION;
}

struct walk {
    struct vb_span rest, cell;
    char delimiter;
    size_t column; /* of `cell`, from 1 */
    enum vb_cell_kind kind;
    double value;
};

static bool step(struct walk *walk)
{
    if (!walk->rest.at)
        return false;
    walk->cell = vb_delimited_cell(&walk->rest, walk->delimiter);
    bool alone = !walk->column++ && !walk->rest.at;
    walk->kind = classify(walk->cell, walk->delimiter, alone, &walk->value);
    return true;
}

static struct walk walk_row(const struct study *study, const struct sample_row *row)
{
    return (struct walk){.rest = row->record.text, .delimiter = study->plan.delimiter};
}

static struct vb_line_cursor with_delimiter(struct vb_line_cursor cursor, char delimiter)
{
    cursor.delimiter = delimiter == ' ' ? '\0' : delimiter;
    return cursor;
}

/* The right delimiter is the one that turns the most text into numbers. */
static char find_delimiter(const struct vb_line_cursor *start)
{
    char best = ',';
    size_t best_score = 0, size = start->rest.end - start->rest.at;
    for (size_t scored = SCORED_BYTES; !best_score && scored / 4 < MAX(size, SCORED_BYTES);
         scored *= 4)
        for (const char *delimiter = ",\t;| "; *delimiter; delimiter++) {
            struct vb_line_cursor cursor = with_delimiter(*start, *delimiter);
            size_t score = 0;
            for (struct vb_record record; (size_t)(cursor.rest.at - start->rest.at) < scored &&
                                          vb_next_record(&cursor, &record);)
                for (struct walk walk = {.rest = record.text, .delimiter = *delimiter};
                     step(&walk);)
                    if (is_number(walk.kind) || walk.kind == VB_CELL_LIST)
                        score += walk.cell.end - walk.cell.at;
            if (score > best_score)
                best = *delimiter, best_score = score;
        }
    return best;
}

static void count_marks(struct study *study, struct vb_span number)
{
    const char *comma = memchr(number.at, ',', number.end - number.at);
    const char *first = number.at + (*number.at == '-');
    study->points += memchr(number.at, '.', number.end - number.at) != NULL;
    study->commas += comma != NULL;
    study->commas_like_thousands +=
        comma && *first != '0' && comma - first <= 3 && number.end - comma == 4;
}

static void take_sample(struct study *study, struct vb_line_cursor cursor)
{
    const char *start = cursor.rest.at;
    for (; study->count < MOST_SAMPLE_ROWS &&
           (study->count < LEAST_SAMPLE_ROWS || cursor.rest.at - start < SAMPLE_BYTES);
         study->count++) {
        struct sample_row *row = &study->rows[study->count];
        row->before = cursor;
        if (!vb_next_record(&cursor, &row->record))
            break;
        size_t first_gap = SIZE_MAX;
        for (struct walk walk = walk_row(study, row); step(&walk); row->width++) {
            row->filled = walk.kind == VB_CELL_EMPTY ? row->filled : walk.column;
            row->has_numbers |= is_number(walk.kind) || walk.kind == VB_CELL_LIST;
            row->has_fractions |= walk.kind == VB_CELL_FRACTION;
            bool is_no_name =
                walk.kind <= VB_CELL_NULL || walk.kind == VB_CELL_ODD || *walk.cell.at == '[';
            if (is_no_name && (walk.column > 1 || !walk.rest.at))
                first_gap = MIN(first_gap, walk.column);
            if (is_number(walk.kind))
                count_marks(study, walk.cell);
        }
        row->has_gaps = first_gap <= row->filled;
    }
}

static bool find_point(struct study *study, struct vb_error *error)
{
    enum vb_answer said = study->options->decimal_comma;
    bool comma = said == VB_UNSAID ? study->commas > study->points : said == VB_YES;
    study->plan.numbers.point = comma ? ',' : '.';
    return !comma || said != VB_UNSAID || study->commas > study->commas_like_thousands ||
           VB_BAD_USAGE(error,
                        "%s: does the comma in numbers like 1,234 mark decimals or thousands? "
                        "Write %s:decimal=comma for decimals; for thousands, save it without them",
                        study->reader->file.path, study->reader->name);
}

static bool is_comment(const struct sample_row *row)
{
    return *row->record.text.at == '#';
}

/* Goes by the majority, so that a ragged first row is the one blamed. */
static void find_width(struct study *study)
{
    size_t most = 0;
    for (size_t i = 0; i < study->count; i++) {
        size_t alike = 0, width = study->rows[i].width;
        for (size_t j = i; width != study->width && j < study->count; j++)
            alike += (size_t)(study->rows[j].has_numbers && study->rows[j].width == width) *
                     (is_comment(&study->rows[j]) ? 1 : MOST_SAMPLE_ROWS);
        if (alike > most)
            most = alike, study->width = width;
    }
    for (size_t i = 0; i < study->count; i++)
        if (study->rows[i].has_numbers && study->rows[i].width == study->width)
            study->plan.columns = MAX(study->plan.columns, study->rows[i].filled);
}

/* word2vec's first line has the number of rows and their dimension. */
static bool read_counts(const struct study *study, uint64_t *rows, uint64_t *dim)
{
    if (study->plan.delimiter != ' ' || study->count < 2 || study->rows[0].width != 2 ||
        study->rows[1].width <= 2)
        return false;
    struct walk walk = walk_row(study, &study->rows[0]);
    for (uint64_t *count = rows; step(&walk); count = dim) {
        if (walk.kind != VB_CELL_WHOLE || walk.value < 1 || walk.value > 0x1p53)
            return false;
        *count = (uint64_t)walk.value;
    }
    return true;
}

static bool has_fractions_from(const struct study *study, const struct sample_row *row)
{
    for (; row < study->rows + study->count; row++)
        if (row->has_fractions)
            return true;
    return false;
}

/* pandas numbers the columns of an array, which makes a header that reads as a row. Some columns
 * may have been dropped since, so whole numbers that rise above rows of fractions are suspect too.
 */
static enum vb_answer is_numbered_header(const struct study *study, const struct sample_row *row)
{
    size_t count = 0;
    double first = 0, last = -1;
    bool labelled = false, plain = true;
    for (struct walk walk = walk_row(study, row); step(&walk) && walk.column <= row->filled;) {
        if (!is_number(walk.kind) && walk.kind != VB_CELL_LIST) {
            labelled |= vb_delimited_is_label(walk.cell);
            continue;
        }
        if (walk.kind != VB_CELL_WHOLE || walk.value <= last)
            return VB_NO;
        first = count++ ? first : walk.value;
        last = walk.value;
        plain &= strspn(walk.cell.at, "0123456789") >= (size_t)(walk.cell.end - walk.cell.at);
    }
    bool counts = plain && first <= 1 && last - first + 1 == (double)count;
    if (counts && labelled && first == 0)
        return VB_YES;
    return count > 1 && (counts || has_fractions_from(study, row)) ? VB_UNSAID : VB_NO;
}

/* pandas writes a line for each level of the columns' names. */
static bool check_second_header(const struct study *study, struct vb_error *error)
{
    const struct sample_row *row = &study->rows[study->first];
    return !study->header || study->options->header != VB_UNSAID || !row->has_numbers ||
           !has_fractions_from(study, row) || is_numbered_header(study, row) == VB_NO ||
           VB_BAD_USAGE(error,
                        "%s: line %" PRIu64 " counts up: is it a second header or a vector? Write "
                        "%s:skip=%" PRIu64
                        ":header=yes for a header, or %s:header=yes for a vector",
                        study->reader->file.path, row->record.line, study->reader->name,
                        row->record.line - 1, study->reader->name);
}

/* Titles come before a header. Without one, a line as wide as the rest may be a row whose values
 * are missing, and must not be passed over. */
static bool find_header(struct study *study, struct vb_error *error)
{
    enum vb_answer said = study->options->header;
    size_t first_wide = SIZE_MAX, i = 0;
    for (; i < study->count; i++) {
        const struct sample_row *row = &study->rows[i];
        if (is_comment(row) && row->width != study->width)
            continue;
        first_wide = MIN(first_wide, row->has_numbers || row->width == study->width ? i : SIZE_MAX);
        enum vb_answer is_header = row->filled >= study->plan.columns && !row->has_gaps;
        if (row->has_numbers)
            is_header = said == VB_UNSAID ? is_numbered_header(study, row) : said;
        if (is_header == VB_UNSAID)
            return VB_BAD_USAGE(error,
                                "%s: line %" PRIu64 " counts up: is it a header or a vector? "
                                "Write %s:header=yes or %s:header=no",
                                study->reader->file.path, row->record.line, study->reader->name,
                                study->reader->name);
        if (is_header && said != VB_NO)
            study->header = row;
        if (study->header || row->has_numbers)
            break;
    }
    study->first = study->header ? i + 1 : first_wide;
    if (study->header)
        study->plan.columns = MAX(study->plan.columns, study->header->filled);
    if (study->first >= study->count)
        return VB_FAIL(error, "%s: has no rows of numbers", study->reader->file.path);
    return check_second_header(study, error);
}

/* This looks past the sample, as bytes often do not repeat within a few dozen rows. */
static bool column_repeats(const struct study *study, size_t column)
{
    double seen[MOST_SAMPLE_ROWS];
    struct vb_line_cursor cursor = study->rows[study->first].before;
    struct vb_record record;
    for (size_t i = 0, count = 0; i < MOST_SAMPLE_ROWS && vb_next_record(&cursor, &record); i++) {
        struct walk walk = {.rest = record.text, .delimiter = study->plan.delimiter};
        while (step(&walk) && walk.column <= column)
            ;
        for (size_t j = 0; walk.kind == VB_CELL_WHOLE && j < count; j++)
            if (seen[j] == walk.value)
                return true;
        if (walk.kind == VB_CELL_WHOLE)
            seen[count++] = walk.value;
    }
    return false;
}

/* Whole numbers in the first few columns may be ids. */
static struct vb_column *describe_columns(const struct study *study)
{
    const size_t possible_ids = 8;
    struct vb_column *columns = g_new0(struct vb_column, study->plan.columns);
    for (size_t i = study->first; i < study->count; i++) {
        struct walk walk = walk_row(study, &study->rows[i]);
        while (study->rows[i].width == study->width && step(&walk) &&
               walk.column <= study->plan.columns) {
            struct vb_column *column = &columns[walk.column - 1];
            column->example =
                column->example.at == column->example.end ? walk.cell : column->example;
            if (!column->kinds[walk.kind]++ && walk.kind == VB_CELL_LIST)
                column->list_length = (size_t)walk.value;
        }
    }
    struct vb_span names = study->header ? study->header->record.text : (struct vb_span){0};
    if (names.at && is_comment(study->header)) /* as numpy.savetxt writes it */
        names.at++;
    for (size_t i = 0; i < study->plan.columns; i++) {
        if (names.at)
            columns[i].name = vb_delimited_cell(&names, study->plan.delimiter);
        columns[i].repeats =
            i < possible_ids && columns[i].kinds[VB_CELL_WHOLE] && column_repeats(study, i);
    }
    return columns;
}

/* The plan outlives the window, so it takes the header's text along. */
static struct vb_delimited_plan *copy_plan(const struct study *study)
{
    const struct sample_row *header = study->header;
    bool is_distinct = header && (!header->has_numbers || has_fractions_from(study, header + 1) ||
                                  *header->record.text.at == study->plan.delimiter);
    struct vb_span text = is_distinct ? header->record.text : (struct vb_span){0};
    size_t length = is_distinct ? text.end - text.at : 0;
    struct vb_delimited_plan *plan = g_malloc(sizeof *plan + length);
    char *copy = (char *)(plan + 1);
    *plan = study->plan;
    plan->header = (struct vb_span){copy, length ? mempcpy(copy, text.at, length) : copy};
    return plan;
}

void *vb_delimited_study(struct vb_reader *reader, const struct vb_text_options *options,
                         struct vb_line_cursor *start, struct vb_error *error)
{
    g_autofree struct study *study = g_new0(struct study, 1);
    struct vb_delimited_plan *plan = &study->plan;
    study->reader = reader, study->options = options;
    plan->numbers.dtype = reader->layout.dtype;
    plan->delimiter = find_delimiter(start);
    take_sample(study, with_delimiter(*start, plan->delimiter));
    const char *wanted = options->columns;
    uint64_t rows = 0, dim = 0;
    if (read_counts(study, &rows, &dim)) {
        reader->layout.rows = rows;
        study->rows[0].has_numbers = false;
        study->first = 1;
    }
    find_width(study);
    if (study->first) {
        plan->columns = dim + (study->width != dim);
        wanted = wanted ? wanted : study->width == dim ? "1-" : "2-";
    }
    if (!plan->columns || plan->columns > MOST_COLUMNS) {
        vb_error_set(error, VB_ERROR_FAILED,
                     plan->columns ? "%s: is over the limit of 1,048,576 columns"
                                   : "%s: has no rows of numbers, or a quote that is never closed",
                     reader->file.path);
        return NULL;
    }
    if (!find_point(study, error) || (!study->first && !find_header(study, error)))
        return NULL;
    g_autofree struct vb_column *columns = describe_columns(study);
    if (!vb_delimited_pick_columns(reader, columns, wanted, plan, error))
        return NULL;
    reader->layout.dim = plan->dim;
    *start = study->rows[study->first].before;
    bool has_tokens = plan->delimiter == ' ' && options->keeps_totals == VB_UNSAID; /* as GloVe */
    plan->keeps_totals = has_tokens ? VB_YES : options->keeps_totals;
    plan->has_ids = columns[0].kinds[VB_CELL_WHOLE] > columns[0].kinds[VB_CELL_TEXT];
    return copy_plan(study);
}
