/* JSON Lines: each line is an array of numbers, or an object with one among its fields. The other
 * fields are only passed over, which is many times faster than building them. */
#include <string.h>

#include "formats/decimal.h"
#include "formats/json_cursor.h"
#include "formats/lines.h"

enum {
    STUDIED_ROWS = 32
};

struct plan {
    enum vb_dtype dtype;
    size_t dim;
    bool in_object;
    char field[]; /* as the file spells it */
};

/* Some exporters put the array in a string. */
static bool starts_array(struct vb_span *value)
{
    bool quoted = value->end - value->at > 1 && memcmp(value->at, "\"[", 2) == 0;
    value->at += quoted;
    return value->at < value->end && *value->at == '[';
}

static bool parse_vector(const struct plan *plan, struct vb_span *rest, void *values,
                         struct vb_error *error)
{
    const char *start = rest->at;
    if (!starts_array(rest)) {
        struct vb_json_cursor json = {.at = start, .end = rest->end};
        vb_json_skip_unchecked(&json);
        g_autofree char *excerpt = vb_span_excerpt((struct vb_span){start, json.at});
        return VB_FAIL(error, "the vector is '%s', not an array", excerpt);
    }
    if (!vb_decimal_read_vector(rest, plan->dtype, values, plan->dim, error))
        return false;
    if (*start == '"' && rest->at < rest->end && *rest->at == '"')
        rest->at = vb_skip_blanks(rest->at + 1, rest->end);
    return true;
}

static bool parse_object(const struct plan *plan, struct vb_span *rest, void *values,
                         struct vb_error *error)
{
    struct vb_json_cursor json = {.at = rest->at, .end = rest->end};
    bool is_object = vb_json_peek(&json) == '{';
    size_t found = 0;
    for (struct vb_json_walk walk = {0}; is_object && vb_json_next(&json, &walk);) {
        if (!vb_json_key_is(&walk, plan->field)) {
            vb_json_skip_unchecked(&json);
            continue;
        }
        found++;
        rest->at = json.at;
        if (!parse_vector(plan, rest, values, error))
            return false;
        json.at = rest->at;
    }
    if (!is_object || json.fault)
        return VB_FAIL(error, "is not one whole JSON object with fields");
    rest->at = json.at;
    return found == 1 ||
           VB_FAIL(error, "has %s field '%s'", found ? "more than one" : "no", plan->field);
}

static bool parse_row(const void *context, struct vb_span text, void *values,
                      struct vb_error *error)
{
    const struct plan *plan = context;
    text.at = vb_skip_blanks(text.at, text.end);
    return (plan->in_object ? parse_object : parse_vector)(plan, &text, values, error) &&
           (vb_skip_blanks(text.at, text.end) == text.end ||
            VB_FAIL(error, "has more text after its JSON value"));
}

/* 0 unless the value is an array of numbers. */
static size_t vector_length(struct vb_span value)
{
    size_t count = 0;
    return starts_array(&value) && vb_decimal_read_list(&value, VB_FLOAT64, NULL, 0, &count) ? count
                                                                                             : 0;
}

/* Notes each field that holds a vector, with its first length. */
static void find_vectors(struct vb_span text, GPtrArray *names, GArray *lengths,
                         size_t *bare_length)
{
    text.at = vb_skip_blanks(text.at, text.end);
    if (!*bare_length && !names->len)
        *bare_length = vector_length(text);
    struct vb_json_cursor json = {.at = text.at, .end = text.end};
    if (vb_json_peek(&json) != '{')
        return;
    for (struct vb_json_walk walk = {0}; names->len < VB_MOST_PARTS && vb_json_next(&json, &walk);
         vb_json_skip_unchecked(&json)) {
        g_autofree char *copy = g_strndup(walk.key.at + 1, walk.key.end - walk.key.at - 2);
        size_t length = g_ptr_array_find_with_equal_func(names, copy, g_str_equal, NULL)
                            ? 0
                            : vector_length((struct vb_span){json.at, json.end});
        if (length) {
            g_ptr_array_add(names, g_steal_pointer(&copy));
            g_array_append_val(lengths, length);
        }
    }
}

static void *study(struct vb_reader *reader, const struct vb_text_options *options,
                   struct vb_line_cursor *start, struct vb_error *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) lengths = g_array_new(FALSE, FALSE, sizeof(size_t));
    struct vb_line_cursor cursor = *start;
    struct vb_record record;
    size_t dim = 0, picked = 0;
    for (int i = 0; i < STUDIED_ROWS && vb_next_record(&cursor, &record); i++)
        find_vectors(record.text, names, lengths, &dim);
    bool in_object = !dim || options->columns;
    if (in_object && !names->len) {
        vb_error_set(error, VB_ERROR_FAILED,
                     "%s: its first lines hold no vector; each must be a JSON "
                     "array of numbers, or an object with one as a field",
                     reader->file.path);
        return NULL;
    }
    if (in_object && !vb_pick_part(&reader->file, options->columns, "vector field",
                                   (const char *const *)names->pdata, names->len, &picked, error))
        return NULL;
    const char *field = in_object ? names->pdata[picked] : "";
    struct plan *plan = g_malloc(sizeof *plan + strlen(field) + 1);
    plan->dtype = reader->layout.dtype;
    plan->dim = reader->layout.dim = in_object ? g_array_index(lengths, size_t, picked) : dim;
    plan->in_object = in_object;
    memcpy(plan->field, field, strlen(field) + 1);
    return plan;
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    static const struct vb_text_syntax syntax = {study, parse_row, NULL};
    return vb_lines_open(reader, &syntax, error);
}

const struct vb_format vb_format_jsonl = {
    .name = "jsonl", .read_header = read_header, .has_parts = true};
