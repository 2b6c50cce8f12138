#include "quality/document.h"

#include <string.h>
#include <sys/mman.h>

enum {
    RELEASE_BYTES = 16 << 20
};

bool vb_document_fail(struct vb_document *document, const char *place, const char *format, ...)
{
    if (document->failed)
        return false;
    document->failed = true;
    struct vb_place where = vb_place_in(document->text.start, place);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return VB_FAIL(document->error, "%s: line %zu, column %zu: %s", document->path, where.line,
                   where.column, cause);
}

void vb_document_replace(struct vb_document *document, GBytes *text)
{
    vb_text_free(&document->text);
    const char *start = g_bytes_get_data(text, NULL), *end = start + g_bytes_get_size(text);
    document->text = (struct vb_text){.bytes = text, .start = start, .end = end};
    document->json = (struct vb_json_cursor){.at = start, .end = end};
    document->resident = NULL;
}

bool vb_document_open(struct vb_document *document, const char *path, struct vb_error *error)
{
    *document = (struct vb_document){.path = path,
                                     .error = error,
                                     .nodes = g_array_new(FALSE, FALSE, sizeof(struct vb_node)),
                                     .decoded = g_string_new(NULL)};
    struct vb_text *text = &document->text;
    if (!vb_text_read(text, path, error))
        return false;
    document->json = (struct vb_json_cursor){.at = text->start, .end = text->end};
    if (!text->is_converted && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        document->resident = g_bytes_get_data(text->bytes, NULL);
    return text->start < text->end || VB_FAIL(error, "%s: the file is empty", path);
}

void vb_document_close(struct vb_document *document)
{
    if (!document->nodes)
        return;
    vb_text_free(&document->text);
    g_array_unref(document->nodes);
    g_string_free(document->decoded, TRUE);
    *document = (struct vb_document){0};
}

/* A mapped file would otherwise count in full as this process's memory. */
static void release_pages(struct vb_document *document)
{
    for (; document->resident && document->json.at - document->resident >= RELEASE_BYTES;
         document->resident += RELEASE_BYTES)
        madvise((void *)document->resident, RELEASE_BYTES, MADV_DONTNEED);
}

/* Files that were joined end to end may each bring a byte-order mark. */
static char skip_marks(struct vb_json_cursor *json)
{
    while (vb_json_peek(json) && vb_mark_length(json->at, json->end))
        json->at += vb_mark_length(json->at, json->end);
    return vb_json_peek(json);
}

/* Returns the position of a new node, which the caller fills in. */
static size_t add_node(struct vb_document *document)
{
    if (document->count == document->nodes->len)
        g_array_set_size(document->nodes, 2 * document->count + 1);
    return document->count++;
}

static void scan_value(struct vb_document *document)
{
    struct vb_json_cursor *json = &document->json;
    size_t position = add_node(document);
    const char *start = json->at;
    if (!vb_json_opens(*start))
        vb_json_skip(json);
    for (struct vb_json_walk walk = {0}; vb_json_opens(*start) && vb_json_next(json, &walk);) {
        if (*start == '{') {
            size_t key = add_node(document);
            g_array_index(document->nodes, struct vb_node, key) =
                (struct vb_node){walk.key.at, walk.key.end - walk.key.at, 1};
        }
        scan_value(document);
    }
    g_array_index(document->nodes, struct vb_node, position) =
        (struct vb_node){start, json->at - start, document->count - position};
}

/* Passes over what stands between values, and is true if one follows. */
static bool find_value(struct vb_document *document)
{
    struct vb_json_cursor *json = &document->json;
    bool opens_list = json->at == document->text.start && skip_marks(json) == '[';
    if ((opens_list || document->list.closer) && vb_json_next(json, &document->list))
        return true;
    document->list = (struct vb_json_walk){0};
    return !json->fault && (skip_marks(json) || json->at < json->end);
}

const struct vb_node *vb_document_next(struct vb_document *document)
{
    const struct vb_json_cursor *json = &document->json;
    release_pages(document);
    document->count = 0;
    if (!document->failed && find_value(document))
        scan_value(document);
    if (json->fault)
        vb_document_fail(document, json->at, "%s%s%s",
                         g_str_has_prefix(json->fault, "expected") ? "not JSON: " : "", json->fault,
                         json->at == json->end ? ", but the file ends" : "");
    return document->count && !document->failed ? (const void *)document->nodes->data : NULL;
}

const char *vb_document_next_line(struct vb_document *document)
{
    struct vb_json_cursor *rest = &document->json;
    release_pages(document);
    skip_marks(rest);
    const char *start = rest->at, *invalid = NULL;
    if (document->failed || start == rest->end)
        return NULL;
    while (rest->at < rest->end && *rest->at != '\n' && *rest->at != '\r')
        rest->at++;
    if (!g_utf8_validate(start, rest->at - start, &invalid)) {
        vb_document_fail(document, invalid, "the text is not UTF-8; save it as UTF-8");
        return NULL;
    }
    g_string_append_len(g_string_truncate(document->decoded, 0), start, rest->at - start);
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
