#include "results/scan.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "formats/json_cursor.h"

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
    struct vb_json_cursor json;
    const char *misfit;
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

static const char *intern(struct vb_scanner *scanner, const char *text, size_t length)
{
    g_string_truncate(scanner->scratch, 0);
    g_string_append_len(scanner->scratch, text, (gssize)length);
    return g_string_chunk_insert_const(scanner->strings, scanner->scratch->str);
}

static const char *read_text(struct vb_scanner *scanner, struct vb_span text)
{
    size_t length = text.end - text.at;
    if (*text.at != '"')
        return intern(scanner, text.at, length);
    if (!memchr(text.at, '\\', length))
        return intern(scanner, text.at + 1, length - 2);
    json_auto_t *value = vb_json_decode(text, NULL);
    return value ? intern(scanner, json_string_value(value), json_string_length(value)) : NULL;
}

static bool fits(const struct node *node, char first)
{
    static const char *const openers[] = {
        [VB_FIELD_REAL] = "0123456789-", [VB_FIELD_COUNT] = "0123456789", [VB_FIELD_SWITCH] = "tf",
        [VB_FIELD_TEXT] = "\"",          [VB_FIELD_LIST] = "[",           [VB_FIELD_OBJECT] = "{"};
    return strchr(openers[node->field ? node->field->type : VB_FIELD_OBJECT], first);
}

static bool scan_object(struct vb_scanner *scanner, struct node *parent);

static bool scan_value(struct vb_scanner *scanner, struct node *node)
{
    struct vb_json_cursor *json = &scanner->json;
    const char *start = json->at;
    if (node->seen == scanner->scans)
        return false;
    node->seen = scanner->scans;
    scanner->unmet -= node->field != NULL;
    if (!fits(node, *start)) {
        scanner->misfit = *start == 'n' ? scanner->misfit : node->path;
        return vb_json_skip(json);
    }
    if (!node->field)
        return scan_object(scanner, node);
    void *slot = scanner->values + node->field->offset;
    if (node->field->type == VB_FIELD_SWITCH) {
        *(double *)slot = *start == 't';
        return vb_json_skip(json);
    }
    if (vb_field_is_number(node->field))
        return vb_json_read_double(json, slot) && isfinite(*(double *)slot);
    return vb_json_skip(json) &&
           (*(const char **)slot = read_text(scanner, (struct vb_span){start, json->at}));
}

static bool scan_object(struct vb_scanner *scanner, struct node *parent)
{
    struct vb_json_cursor *json = &scanner->json;
    for (struct vb_json_walk walk = {0}; vb_json_next(json, &walk);) {
        struct node *node = find_child(parent, walk.key.at + 1, walk.key.end - walk.key.at - 2);
        if (!(node ? scan_value(scanner, node) : vb_json_skip(json)))
            return false;
        if (parent == &scanner->root && scanner->hasty && !scanner->unmet) {
            json->at = json->end;
            break;
        }
    }
    return !json->fault;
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
    scanner->json = (struct vb_json_cursor){.at = line->text, .end = line->text + line->length};
    bool ok = line->length >= 2 && line->text[0] == '{' && line->text[line->length - 1] == '}' &&
              scan_object(scanner, &scanner->root) && scanner->json.at == scanner->json.end;
    *misfit = scanner->misfit;
    return ok;
}
