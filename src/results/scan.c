#include "results/scan.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* The fields' paths as a tree. */
struct node {
    const char *name, *path;
    size_t length;
    const struct vb_field *field; /* NULL for an object on the way to one */
    struct node *child, *sibling;
    struct node *expected; /* the child after the last one met: keys mostly keep their order */
    size_t seen;           /* in which scan */
};

struct vb_scanner {
    const struct vb_field *fields;
    struct node root;
    GStringChunk *strings;
    GString *scratch;
    bool hasty;
    size_t scans, unmet;
    const char *end, *misfit;
    char *values;
};

static struct node *find_child(struct node *parent, const char *name, size_t length)
{
    struct node *first = parent->expected ? parent->expected : parent->child, *node = first;
    while (node) {
        if (node->length == length && memcmp(node->name, name, length) == 0) {
            parent->expected = node->sibling;
            return node;
        }
        node = node->sibling ? node->sibling : parent->child;
        if (node == first)
            break;
    }
    return NULL;
}

static void add_field(struct vb_scanner *scanner, struct node *parent, const struct vb_field *field,
                      const char *name)
{
    size_t length = strcspn(name, ".");
    struct node *node = find_child(parent, name, length);
    if (!node) {
        struct node **last = &parent->child;
        while (*last)
            last = &(*last)->sibling;
        node = *last = g_new0(struct node, 1);
        node->name = name;
        node->length = length;
        node->path =
            g_string_chunk_insert_len(scanner->strings, field->path, name + length - field->path);
    }
    if (name[length])
        add_field(scanner, node, field, name + length + 1);
    else
        node->field = field;
}

struct vb_scanner *vb_scanner_new(const struct vb_field *fields, GStringChunk *strings, bool hasty)
{
    struct vb_scanner *scanner = g_new(struct vb_scanner, 1);
    *scanner = (struct vb_scanner){
        .fields = fields, .hasty = hasty, .strings = strings, .scratch = g_string_new(NULL)};
    for (const struct vb_field *field = fields; field->path; field++)
        add_field(scanner, &scanner->root, field, field->path);
    return scanner;
}

static void free_nodes(struct node *node)
{
    if (!node)
        return;
    free_nodes(node->child);
    free_nodes(node->sibling);
    g_free(node);
}

void vb_scanner_free(struct vb_scanner *scanner)
{
    free_nodes(scanner->root.child);
    g_string_free(scanner->scratch, TRUE);
    g_free(scanner);
}

/* Each function below takes the start of a token and returns its end, or NULL if it is malformed.
 * A line is known to end with '}', which stops every loop but the one inside a string. */

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end && (unsigned char)*at >= ' '; at++) {
        if (*at == '"')
            return at + 1;
        at += *at == '\\';
    }
    return NULL;
}

static const char *skip_digits(const char *at)
{
    const char *start = at;
    while (*at >= '0' && *at <= '9')
        at++;
    return at == start ? NULL : at;
}

static const char *skip_number(const char *at)
{
    at = skip_digits(at + (*at == '-'));
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at;
}

static const char *skip_word(const char *at, const char *word)
{
    while (*word && *at == *word)
        at++, word++;
    return *word ? NULL : at;
}

static double read_number(const char *start, const char *end)
{
    /* Up to 15 digits, and a power of ten up to 22, are exact, so one division rounds rightly. */
    uint64_t digits = 0;
    double scale = 1;
    bool fraction = false, plain = end - start <= 19;
    for (const char *at = start; plain && at < end; at++) {
        if (*at == '.') {
            fraction = true;
        } else {
            plain = *at >= '0' && *at <= '9';
            digits = digits * 10 + (uint64_t)(*at - '0');
            scale *= fraction ? 10 : 1;
        }
    }
    return plain && digits < (1ULL << 53) ? (double)digits / scale : g_ascii_strtod(start, NULL);
}

static const char *intern(struct vb_scanner *scanner, const char *text, size_t length)
{
    g_string_truncate(scanner->scratch, 0);
    g_string_append_len(scanner->scratch, text, (gssize)length);
    return g_string_chunk_insert_const(scanner->strings, scanner->scratch->str);
}

static bool is_plain_ascii(const char *start, const char *end)
{
    while (start < end && *start != '\\' && (unsigned char)*start < 0x80)
        start++;
    return start == end;
}

/* Escapes and UTF-8 are Jansson's business. */
static const char *read_text(struct vb_scanner *scanner, const char *start, const char *end)
{
    size_t length = (size_t)(end - start);
    if (is_plain_ascii(start, end))
        return *start == '"' ? intern(scanner, start + 1, length - 2)
                             : intern(scanner, start, length);
    json_auto_t *value = json_loadb(start, length, JSON_DECODE_ANY, NULL);
    if (json_is_string(value))
        return intern(scanner, json_string_value(value), json_string_length(value));
    return value ? intern(scanner, start, length) : NULL;
}

static bool fits(const struct node *node, char first)
{
    static const char *const openers[] = {
        [VB_FIELD_REAL] = "0123456789-", [VB_FIELD_COUNT] = "0123456789", [VB_FIELD_SWITCH] = "tf",
        [VB_FIELD_TEXT] = "\"",          [VB_FIELD_LIST] = "[",           [VB_FIELD_OBJECT] = "{"};
    return strchr(openers[node->field ? node->field->type : VB_FIELD_OBJECT], first);
}

static bool store(struct vb_scanner *scanner, struct node *node, const char *start, const char *end)
{
    if (node->seen == scanner->scans)
        return false;
    node->seen = scanner->scans;
    scanner->unmet -= node->field != NULL;
    if (*start == 'n')
        return true;
    if (!fits(node, *start)) {
        scanner->misfit = node->path;
        return true;
    }
    if (!node->field)
        return true;
    void *slot = scanner->values + node->field->offset;
    if (!vb_field_is_number(node->field)) {
        *(const char **)slot = read_text(scanner, start, end);
        return *(const char **)slot != NULL;
    }
    *(double *)slot =
        node->field->type == VB_FIELD_SWITCH ? *start == 't' : read_number(start, end);
    return isfinite(*(double *)slot);
}

static const char *scan_value(struct vb_scanner *scanner, const char *at, struct node *node,
                              int depth);

static const char *scan_member(struct vb_scanner *scanner, const char *at, struct node *parent,
                               int depth)
{
    const char *key_end = *at == '"' ? skip_string(at, scanner->end) : NULL;
    if (!key_end)
        return NULL;
    struct node *node = parent ? find_child(parent, at + 1, (size_t)(key_end - at - 2)) : NULL;
    at = skip_space(key_end);
    if (*at != ':')
        return NULL;
    at = skip_space(at + 1);
    const char *end = scan_value(scanner, at, node, depth);
    return end && node && !store(scanner, node, at, end) ? NULL : end;
}

static const char *scan_container(struct vb_scanner *scanner, const char *at, struct node *node,
                                  int depth)
{
    char closer = *at == '{' ? '}' : ']';
    if (depth > VB_RECORD_MAX_DEPTH)
        return NULL;
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;;) {
        at = closer == '}' ? scan_member(scanner, at, node, depth)
                           : scan_value(scanner, at, NULL, depth);
        if (!at || at == scanner->end)
            return NULL;
        if (depth == 1 && scanner->hasty && !scanner->unmet)
            return scanner->end;
        at = skip_space(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
        at = skip_space(at + 1);
    }
}

static inline const char *scan_value(struct vb_scanner *scanner, const char *at, struct node *node,
                                     int depth)
{
    switch (*at) {
    case '{':
    case '[':
        return scan_container(scanner, at, node, depth + 1);
    case '"':
        return skip_string(at, scanner->end);
    case 't':
        return skip_word(at, "true");
    case 'f':
        return skip_word(at, "false");
    case 'n':
        return skip_word(at, "null");
    default:
        return skip_number(at);
    }
}

bool vb_scan(struct vb_scanner *scanner, const struct vb_line *line, void *values,
             const char **misfit)
{
    scanner->values = values;
    scanner->unmet = 0;
    for (const struct vb_field *field = scanner->fields; field->path; field++, scanner->unmet++)
        if (vb_field_is_number(field))
            *(double *)(scanner->values + field->offset) = NAN;
        else
            *(const char **)(scanner->values + field->offset) = NULL;
    scanner->scans++;
    scanner->misfit = NULL;
    scanner->end = line->text + line->length;
    bool ok = line->length >= 2 && line->text[0] == '{' && scanner->end[-1] == '}' &&
              scan_container(scanner, line->text, &scanner->root, 1) == scanner->end;
    *misfit = scanner->misfit;
    return ok;
}
