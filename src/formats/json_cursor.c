#include "formats/json_cursor.h"

#include "formats/decimal.h"

static bool fail(struct vb_json_cursor *json, const char *at, const char *fault)
{
    if (!json->fault) {
        json->at = at;
        json->fault = fault;
    }
    return false;
}

static size_t escape_length(const char *at, const char *end)
{
    if (end - at >= 2 && at[1] && strchr("\"\\/bfnrt", at[1]))
        return 2;
    bool is_code = end - at >= 6 && at[1] == 'u';
    for (int i = 2; is_code && i < 6; i++)
        is_code = g_ascii_isxdigit(at[i]);
    return is_code ? 6 : 0;
}

/* Passes over printable ASCII but the quote and the backslash, sixteen bytes at a time. */
static inline const char *skip_plain(const char *at, const char *end)
{
    signed char __attribute__((vector_size(16))) bytes, stops;
    for (uint64_t halves[2]; end - at >= (ptrdiff_t)sizeof bytes; at += sizeof bytes) {
        memcpy(&bytes, at, sizeof bytes);
        stops = (bytes < ' ') | (bytes == '"') | (bytes == '\\');
        memcpy(halves, &stops, sizeof stops);
        if (halves[0] | halves[1])
            return at +
                   (halves[0] ? __builtin_ctzll(halves[0]) : 64 + __builtin_ctzll(halves[1])) / 8;
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static inline bool skip_string(struct vb_json_cursor *json)
{
    const char *at = json->at + 1, *end = json->end;
    while ((at = skip_plain(at, end)) == end || *at != '"') {
        if (at == end || (unsigned char)*at < ' ')
            return fail(json, at, "expected a closing quote");
        if (*at == '\\' && !escape_length(at, end))
            return fail(json, at, "expected an escape such as \\n, \\\\ or \\u00e9");
        if (*at != '\\' && (gint32)g_utf8_get_char_validated(at, end - at) < 0)
            return fail(json, at, "the text is not UTF-8; save it as UTF-8");
        at = *at == '\\' ? at + escape_length(at, end) : g_utf8_next_char(at);
    }
    json->at = at + 1;
    return true;
}

static inline bool take(struct vb_json_cursor *json, char wanted)
{
    bool found = json->at < json->end && *json->at == wanted;
    json->at += found;
    return found;
}

static inline bool skip_digits(struct vb_json_cursor *json)
{
    const char *start = json->at, *at = start;
    while (at < json->end && *at >= '0' && *at <= '9')
        at++;
    json->at = at;
    return at > start || fail(json, at, "expected a value");
}

static inline bool skip_whole_part(struct vb_json_cursor *json)
{
    take(json, '-');
    return take(json, '0') || skip_digits(json);
}

static bool skip_number(struct vb_json_cursor *json)
{
    if (!skip_whole_part(json) || (take(json, '.') && !skip_digits(json)))
        return false;
    if (!take(json, 'e') && !take(json, 'E'))
        return true;
    if (!take(json, '-'))
        take(json, '+');
    return skip_digits(json);
}

static inline bool skip_word(struct vb_json_cursor *json, const char *word)
{
    if (!vb_starts_with(json->at, json->end, word))
        return fail(json, json->at, "expected a value");
    json->at += strlen(word);
    return true;
}

static inline bool read_key(struct vb_json_cursor *json, struct vb_span *key)
{
    if (vb_json_peek(json) != '"')
        return fail(json, json->at, "expected a key in double quotes");
    key->at = json->at;
    if (!skip_string(json))
        return false;
    key->end = json->at;
    vb_json_peek(json);
    return take(json, ':') || fail(json, json->at, "expected ':'");
}

bool vb_json_next(struct vb_json_cursor *json, struct vb_json_walk *walk)
{
    if (json->fault)
        return false;
    bool is_first = !walk->closer;
    if (is_first) {
        if (json->depth++ == VB_JSON_MAX_DEPTH)
            return fail(json, json->at,
                        "values nest more than " G_STRINGIFY(VB_JSON_MAX_DEPTH) " deep");
        walk->closer = *json->at++ == '{' ? '}' : ']';
    }
    if (vb_json_peek(json) == walk->closer) {
        json->at++;
        json->depth--;
        return false;
    }
    bool is_object = walk->closer == '}';
    if (!is_first && !take(json, ','))
        return fail(json, json->at, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    return (!is_object || read_key(json, &walk->key)) &&
           (vb_json_peek(json) || fail(json, json->at, "expected a value"));
}

bool vb_json_skip(struct vb_json_cursor *json)
{
    switch (vb_json_peek(json)) {
    case '{':
    case '[':
        for (struct vb_json_walk walk = {0}; vb_json_next(json, &walk);)
            vb_json_skip(json);
        return !json->fault;
    case '"':
        return skip_string(json);
    case 't':
        return skip_word(json, "true");
    case 'f':
        return skip_word(json, "false");
    case 'n':
        return skip_word(json, "null");
    default:
        return skip_number(json);
    }
}

static const char *closing_quote(const char *at, const char *end)
{
    while ((at = memchr(at + 1, '"', end - at - 1))) {
        const char *escapes = at;
        while (escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0)
            break;
    }
    return at;
}

bool vb_json_skip_unchecked(struct vb_json_cursor *json)
{
    size_t depth = 0;
    for (const char *at = json->at; at < json->end; at++) {
        if (*at == '"' && !(at = closing_quote(at, json->end)))
            break;
        bool closes = *at == ']' || *at == '}';
        if (depth ? closes && depth == 1 : closes || *at == ',') {
            json->at = at + depth;
            return true;
        }
        depth = depth + vb_json_opens(*at) - closes;
    }
    return fail(json, json->end, "expected a closing bracket");
}

/* vb_decimal_read also takes "+1", "01", ".5", "1." and "nan". The digits after the point, which
 * are most of a vector's text, are left for it alone to pass. */
static bool starts_as_json(struct vb_json_cursor json)
{
    return skip_whole_part(&json) &&
           (take(&json, '.') ? g_ascii_isdigit(*json.at) : !g_ascii_isdigit(*json.at));
}

bool vb_json_read_float(struct vb_json_cursor *json, float *value)
{
    const char *end =
        json->end - json->at >= VB_DECIMAL_REACH && starts_as_json(*json)
            ? vb_decimal_read(json->at, (struct vb_decimal_syntax){VB_FLOAT32, '.'}, value)
            : NULL;
    if (end) {
        json->at = end;
        return true;
    }
    double wide = 0;
    bool ok = vb_json_read_double(json, &wide);
    *value = (float)wide;
    return ok;
}

bool vb_json_read_double(struct vb_json_cursor *json, double *value)
{
    const char *start = json->at;
    if (!skip_number(json))
        return false;
    if (!vb_decimal_read(start, (struct vb_decimal_syntax){VB_FLOAT64, '.'}, value))
        *value = g_ascii_strtod(start, NULL);
    return true;
}

json_t *vb_json_decode(struct vb_span value, json_error_t *fault)
{
    size_t length = value.end - value.at;
    return *value.at == '"' && !memchr(value.at, '\\', length)
               ? json_stringn_nocheck(value.at + 1, length - 2)
               : json_loadb(value.at, length, JSON_DECODE_ANY, fault);
}
