#include "quality/document.h"

#include <string.h>
#include <sys/mman.h>

#include "base/input.h"

enum {
    RELEASE_BYTES = 16 << 20
};

bool vb_document_fail(struct vb_document *document, const char *place, const char *format, ...)
{
    if (document->failed)
        return false;
    document->failed = true;
    size_t line = 1, column = 1;
    for (const char *at = document->text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return VB_FAIL(document->error, "%s: line %zu, column %zu: %s", document->path, line, column,
                   cause);
}

static inline bool starts_with(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

void vb_document_replace(struct vb_document *document, GBytes *text)
{
    g_bytes_unref(document->bytes);
    document->bytes = text;
    document->text = document->at = g_bytes_get_data(text, NULL);
    document->end = document->text + g_bytes_get_size(text);
    document->resident = NULL;
}

bool vb_document_open(struct vb_document *document, const char *path, struct vb_error *error)
{
    *document = (struct vb_document){.path = path,
                                     .error = error,
                                     .bytes = vb_input_read(path, error),
                                     .nodes = g_array_new(FALSE, FALSE, sizeof(struct vb_node)),
                                     .decoded = g_string_new(NULL)};
    if (!document->bytes)
        return false;
    gsize size = 0;
    const char *text = g_bytes_get_data(document->bytes, &size);
    if (!size)
        return VB_FAIL(error, "%s: the file is empty", path);
    if (starts_with(text, text + size, "\x1F\x8B"))
        return VB_FAIL(error, "%s: the file is compressed; unpack it first", path);
    if (starts_with(text, text + size, "\xFF\xFE") || starts_with(text, text + size, "\xFE\xFF")) {
        char *converted = g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
        if (!converted)
            return VB_FAIL(error, "%s: the file begins as UTF-16, but is not; save it as UTF-8",
                           path);
        vb_document_replace(document, g_bytes_new_take(converted, size));
        return true;
    }
    document->resident = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? text : NULL;
    document->text = document->at = text;
    document->end = text + size;
    return true;
}

void vb_document_close(struct vb_document *document)
{
    if (!document->nodes)
        return;
    g_bytes_unref(document->bytes);
    g_array_unref(document->nodes);
    g_string_free(document->decoded, TRUE);
    *document = (struct vb_document){0};
}

/* A mapped file would otherwise count in full as this process's memory. */
static void release_pages(struct vb_document *document)
{
    for (; document->resident && document->at - document->resident >= RELEASE_BYTES;
         document->resident += RELEASE_BYTES)
        madvise((void *)document->resident, RELEASE_BYTES, MADV_DONTNEED);
}

/* Returns the next character, or 0 at the end. */
static inline char skip_space(struct vb_document *document)
{
    const char *at = document->at;
    for (at += at < document->end && *at == '\n'; starts_with(at, document->end, "    ");)
        at += strlen("    "); /* indentation can be half of a file */
    while (at < document->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    document->at = at;
    return at < document->end ? *at : 0;
}

/* Files that were joined end to end may each bring a byte-order mark. */
static char skip_marks(struct vb_document *document)
{
    while (skip_space(document) && starts_with(document->at, document->end, "\uFEFF"))
        document->at += strlen("\uFEFF");
    return skip_space(document);
}

static bool expected(struct vb_document *document, const char *what)
{
    return vb_document_fail(document, document->at, "not JSON: expected %s%s", what,
                            document->at == document->end ? ", but the file ends" : "");
}

static bool take(struct vb_document *document, char wanted)
{
    bool found = skip_space(document) == wanted;
    document->at += found;
    return found;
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
static const char *skip_plain(const char *at, const char *end)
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

static bool scan_text(struct vb_document *document)
{
    const char *at = document->at + 1, *end = document->end;
    for (;;) {
        at = skip_plain(at, end);
        document->at = at;
        if (at == end || (unsigned char)*at < ' ')
            return expected(document, "a closing quote");
        if (*at == '"')
            return take(document, '"');
        if (*at == '\\' && !escape_length(at, end))
            return expected(document, "an escape such as \\n, \\\\ or \\u00e9");
        if (*at != '\\' && (gint32)g_utf8_get_char_validated(at, end - at) < 0)
            return vb_document_fail(document, at, "the text is not UTF-8; save it as UTF-8");
        at = *at == '\\' ? at + escape_length(at, end) : g_utf8_next_char(at);
    }
}

static bool skip_one_of(struct vb_document *document, const char *set)
{
    bool found = document->at < document->end && *document->at && strchr(set, *document->at);
    document->at += found;
    return found;
}

static bool scan_digits(struct vb_document *document)
{
    const char *start = document->at;
    while (document->at < document->end && g_ascii_isdigit(*document->at))
        document->at++;
    return document->at > start || expected(document, "a value");
}

static bool scan_scalar(struct vb_document *document)
{
    static const char *const words[] = {"true", "false", "null"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (starts_with(document->at, document->end, words[i])) {
            document->at += strlen(words[i]);
            return true;
        }
    skip_one_of(document, "-");
    if (!(skip_one_of(document, "0") || scan_digits(document)) ||
        (skip_one_of(document, ".") && !scan_digits(document)))
        return false;
    if (!skip_one_of(document, "eE"))
        return true;
    skip_one_of(document, "+-");
    return scan_digits(document);
}

static bool scan_value(struct vb_document *document, unsigned depth);

static bool scan_children(struct vb_document *document, bool keyed, unsigned depth)
{
    const char closing = keyed ? '}' : ']';
    if (depth == VB_DOCUMENT_MAX_DEPTH)
        return vb_document_fail(document, document->at, "values nest more than %d deep",
                                VB_DOCUMENT_MAX_DEPTH);
    document->at++;
    if (take(document, closing))
        return true;
    do {
        if (keyed && skip_space(document) != '"')
            return expected(document, "a key in double quotes");
        if (keyed &&
            !(scan_value(document, 0) && (take(document, ':') || expected(document, "':'"))))
            return false;
        if (!scan_value(document, depth + 1))
            return false;
    } while (take(document, ','));
    return take(document, closing) || expected(document, keyed ? "',' or '}'" : "',' or ']'");
}

static bool scan_value(struct vb_document *document, unsigned depth)
{
    char first = skip_space(document);
    size_t position = document->count++;
    if (position == document->nodes->len)
        g_array_set_size(document->nodes, 2 * position + 1);
    const char *start = document->at;
    bool ok = first == '"'                   ? scan_text(document)
              : first == '{' || first == '[' ? scan_children(document, first == '{', depth)
                                             : scan_scalar(document);
    g_array_index(document->nodes, struct vb_node, position) =
        (struct vb_node){start, document->at - start, document->count - position};
    return ok;
}

/* Passes over what stands between values, and is true if one follows. */
static bool find_value(struct vb_document *document)
{
    if (document->at == document->text && skip_marks(document) == '[') {
        document->in_list = take(document, '[') && !take(document, ']');
    } else if (document->in_list && !take(document, ',')) {
        document->in_list = false;
        if (!take(document, ']'))
            return expected(document, "',' or ']'");
    }
    if (!document->in_list)
        skip_marks(document);
    return document->in_list || document->at < document->end;
}

const struct vb_node *vb_document_next(struct vb_document *document)
{
    release_pages(document);
    document->count = 0;
    bool found = !document->failed && find_value(document) && scan_value(document, 0);
    return found ? (const struct vb_node *)document->nodes->data : NULL;
}

const char *vb_document_next_line(struct vb_document *document)
{
    release_pages(document);
    skip_marks(document);
    const char *start = document->at, *invalid = NULL;
    if (document->failed || start == document->end)
        return NULL;
    while (document->at < document->end && *document->at != '\n' && *document->at != '\r')
        document->at++;
    if (!g_utf8_validate(start, document->at - start, &invalid)) {
        vb_document_fail(document, invalid, "the text is not UTF-8; save it as UTF-8");
        return NULL;
    }
    g_string_append_len(g_string_truncate(document->decoded, 0), start, document->at - start);
    return g_strchomp(document->decoded->str);
}

bool vb_node_is(const struct vb_node *node, const char *kind)
{
    return node && strchr(kind, *node->start);
}

const struct vb_node *vb_node_expect(struct vb_document *document, const struct vb_node *node,
                                     const char *kind, const char *what)
{
    if (!node || vb_node_is(node, kind))
        return node;
    vb_document_fail(document, node->start, "%s must be %s", what,
                     *kind == '{'   ? "an object"
                     : *kind == '[' ? "a list"
                     : *kind == '"' ? "text"
                     : *kind == 't' ? "true or false"
                                    : "a number");
    return NULL;
}

const struct vb_node *vb_node_after(const struct vb_node *parent, const struct vb_node *child)
{
    if (!parent)
        return NULL;
    const struct vb_node *value = child && *parent->start == '{' ? child + 1 : child;
    const struct vb_node *next = value ? value + value->span : parent + 1;
    return next < parent + parent->span ? next : NULL;
}

/* Of a repeated key the last counts, as in Python. */
const struct vb_node *vb_node_get(const struct vb_node *object, const char *key)
{
    const struct vb_node *found = NULL;
    size_t length = strlen(key);
    if (!vb_node_is(object, VB_AN_OBJECT))
        return NULL;
    VB_EACH_NODE (name, object)
        if (name->length == length + 2 && memcmp(name->start + 1, key, length) == 0)
            found = name + 1;
    return vb_node_is(found, "n") ? NULL : found;
}

const struct vb_node *vb_node_optional(struct vb_document *document, const struct vb_node *object,
                                       const char *key, const char *kind)
{
    const struct vb_node *node = vb_node_get(object, key);
    if (!node || vb_node_is(node, kind))
        return node;
    g_autofree char *what = g_strdup_printf("'%s'", key);
    return vb_node_expect(document, node, kind, what);
}

const struct vb_node *vb_node_need(struct vb_document *document, const struct vb_node *object,
                                   const char *key, const char *kind)
{
    const struct vb_node *node = vb_node_optional(document, object, key, kind);
    if (object && !node)
        vb_document_fail(document, object->start, "expected an object with '%s'", key);
    return node;
}

static gunichar read_code(const char *escape)
{
    gunichar code = 0;
    for (int i = 2; i < 6; i++)
        code = code << 4 | g_ascii_xdigit_value(escape[i]);
    return code;
}

/* Returns what follows the escape. Half a surrogate pair, and NUL, become U+FFFD. */
static const char *append_escape(GString *out, const char *at)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (at[1] != 'u') {
        g_string_append_c(out, meanings[strchr(letters, at[1]) - letters]);
        return at + 2;
    }
    gunichar code = read_code(at);
    at += 6;
    if (code >> 10 == 0xD800 >> 10 && at[0] == '\\' && at[1] == 'u' &&
        read_code(at) >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 0x3FF) << 10 | (read_code(at) & 0x3FF));
        at += 6;
    }
    g_string_append_unichar(out, code && g_unichar_validate(code) ? code : 0xFFFD);
    return at;
}

void vb_node_append(GString *out, const struct vb_node *node)
{
    if (vb_node_is(node, VB_A_LIST)) {
        VB_EACH_NODE (item, node)
            vb_node_append(g_string_append(out, item == node + 1 ? "" : ", "), item);
    } else if (vb_node_is(node, VB_A_TEXT)) {
        for (const char *at = node->start + 1, *end = at + node->length - 2; at < end;) {
            const char *escape = memchr(at, '\\', end - at);
            g_string_append_len(out, at, (escape ? escape : end) - at);
            at = escape ? append_escape(out, escape) : end;
        }
    } else if (node) {
        g_string_append_len(out, node->start, (gssize)node->length);
    }
}

const char *vb_node_text(struct vb_document *document, const struct vb_node *node)
{
    vb_node_append(g_string_truncate(document->decoded, 0), node);
    return document->decoded->str;
}

void vb_append_json_text(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            g_string_append_printf(out, "\\u%04x", *text);
        else if (*text == '"' || *text == '\\')
            g_string_append_c(g_string_append_c(out, '\\'), *text);
        else
            g_string_append_c(out, *text);
    g_string_append_c(out, '"');
}
