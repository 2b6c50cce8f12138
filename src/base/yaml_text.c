/* Between YAML text and the tree. libyaml's own loader takes duplicate keys and alias cycles, so
 * the tree is built from its events. */
#include "base/yaml.h"

#include <string.h>
#include <yaml.h>

#include "base/text.h"

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct vb_yaml place;
    GHashTable *anchors; /* name → a copy of the finished node */
    size_t nodes, bytes;
    const char *text;
    size_t size;
    struct vb_error *error;
};

/* As GLib does. A parser that failed to start reports no error, and gives empty events for ever. */
static void insist(bool had_memory)
{
    if (!had_memory)
        g_error("libyaml is out of memory");
}

static bool next_event(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event)) {
        reader->place.line = (unsigned)reader->event.start_mark.line + 1;
        return true;
    }
    insist(parser->problem != NULL); /* only a lack of memory comes with no words */
    if (parser->error == YAML_READER_ERROR) {
        reader->place.line = vb_place_in(reader->text, reader->text + parser->problem_offset).line;
        return VB_YAML_REFUSE(&reader->place, reader->error, "%s; save the file as UTF-8",
                              parser->problem);
    }
    reader->place.line = (unsigned)parser->problem_mark.line + 1;
    if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        return VB_YAML_REFUSE(&reader->place, reader->error, "a tab; YAML indents with spaces");
    const char *odd_space = memmem(reader->text, reader->size, "\xc2\xa0", 2);
    if (odd_space) {
        reader->place.line = vb_place_in(reader->text, odd_space).line;
        return VB_YAML_REFUSE(&reader->place, reader->error,
                              "a no-break space, which YAML takes for a letter; type a plain one");
    }
    g_autofree char *context =
        parser->context
            ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
            : g_strdup("");
    return VB_YAML_REFUSE(&reader->place, reader->error, "%s%s", parser->problem, context);
}

/* Counts a node and all below it against the limits, which is what stops an alias bomb. */
static bool charge(struct reader *reader, const struct vb_yaml *node, unsigned depth)
{
    reader->bytes += (node->text ? strlen(node->text) : 0) + (node->key ? strlen(node->key) : 0);
    if (depth > VB_YAML_MAX_DEPTH)
        return VB_YAML_REFUSE(&reader->place, reader->error, "nested more than %d deep",
                              VB_YAML_MAX_DEPTH);
    if (++reader->nodes > VB_YAML_MAX_NODES || reader->bytes > VB_YAML_MAX_BYTES)
        return VB_YAML_REFUSE(&reader->place, reader->error,
                              "more than %d values or %d MiB, with aliases expanded",
                              VB_YAML_MAX_NODES, VB_YAML_MAX_BYTES >> 20);
    for (size_t i = 0; i < node->count; i++)
        if (!charge(reader, node->items[i], depth + 1))
            return false;
    return true;
}

static bool spells_null(const char *text)
{
    return g_strv_contains((const char *[]){"", "~", "null", "Null", "NULL", NULL}, text);
}

static struct vb_yaml *read_node(struct reader *reader, unsigned depth);

static char *comparable(const char *key)
{
    return g_strdelimit(g_strdup(key), "_", '-');
}

/* `<<: *defaults` supplies the keys that the map does not give itself. */
static bool merge(struct vb_yaml *map, const struct vb_yaml *sources, GHashTable *seen,
                  struct vb_error *error)
{
    for (size_t i = 0; i < vb_yaml_length(sources); i++) {
        const struct vb_yaml *source = vb_yaml_at(sources, i);
        if (!vb_yaml_expect(source, VB_YAML_MAP, error))
            return false;
        for (size_t j = 0; j < source->count; j++)
            if (g_hash_table_add(seen, comparable(source->items[j]->key)))
                vb_yaml_append(map, vb_yaml_copy(source->items[j]));
    }
    return true;
}

static bool read_entries(struct reader *reader, struct vb_yaml *map, unsigned depth)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(vb_yaml) merged = NULL;
    while (next_event(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge(map, merged, seen, reader->error);
        g_autoptr(vb_yaml) key = read_node(reader, depth + 1);
        if (!key || !vb_yaml_expect(key, VB_YAML_SCALAR, reader->error))
            return false;
        g_autofree char *name = comparable(key->text);
        unsigned first = GPOINTER_TO_UINT(g_hash_table_lookup(seen, name));
        if (first)
            return VB_YAML_REFUSE(key, reader->error, "duplicate key '%.200s', first on line %u",
                                  key->text, first);
        g_hash_table_insert(seen, g_steal_pointer(&name), GUINT_TO_POINTER(key->line));
        struct vb_yaml *value = next_event(reader) ? read_node(reader, depth + 1) : NULL;
        if (!value)
            return false;
        value->key = g_steal_pointer(&key->text);
        value->line = key->line;
        if (strcmp(value->key, "<<") == 0 && !merged)
            merged = value;
        else
            vb_yaml_append(map, value);
    }
    return false;
}

static bool read_items(struct reader *reader, struct vb_yaml *list, unsigned depth)
{
    while (next_event(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct vb_yaml *item = read_node(reader, depth + 1);
        if (!item)
            return false;
        vb_yaml_append(list, item);
    }
    return false;
}

static struct vb_yaml *expand_alias(struct reader *reader, unsigned depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct vb_yaml *target = g_hash_table_lookup(reader->anchors, name);
    if (!target) {
        (void)VB_YAML_REFUSE(&reader->place, reader->error,
                             "*%.200s names no anchor that ends before it", name);
        return NULL;
    }
    return charge(reader, target, depth) ? vb_yaml_copy(target) : NULL;
}

static bool read_scalar(struct reader *reader, struct vb_yaml *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return VB_YAML_REFUSE(node, reader->error, "a value holds a zero byte");
    bool is_null = reader->event.data.scalar.plain_implicit && spells_null(text);
    node->kind = is_null ? VB_YAML_NULL : VB_YAML_SCALAR;
    node->is_blank = is_null && !*text;
    node->text = is_null ? NULL : g_strdup(text);
    return true;
}

/* Reads the node that the current event begins. */
static struct vb_yaml *read_node(struct reader *reader, unsigned depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return expand_alias(reader, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    /* All three kinds of event begin with these two fields. */
    g_autofree char *anchor = g_strdup((const char *)event->data.scalar.anchor);
    const char *tag = (const char *)event->data.scalar.tag;
    g_autoptr(vb_yaml) node = vb_yaml_new(is_map ? VB_YAML_MAP : VB_YAML_LIST, &reader->place);
    bool ok = !tag || VB_YAML_REFUSE(node, reader->error, "tags such as %.200s are not read", tag);
    ok = ok && (!is_scalar || read_scalar(reader, node)) && charge(reader, node, depth);
    if (!ok || (!is_scalar && !(is_map ? read_entries : read_items)(reader, node, depth)))
        return NULL;
    if (anchor)
        g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), vb_yaml_copy(node));
    return g_steal_pointer(&node);
}

static struct vb_yaml *read_stream(struct reader *reader)
{
    g_autoptr(vb_yaml) root = vb_yaml_new(VB_YAML_NULL, &reader->place);
    while (next_event(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return g_steal_pointer(&root);
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        g_autoptr(vb_yaml) document = next_event(reader) ? read_node(reader, 0) : NULL;
        if (!document)
            break;
        if (document->kind == VB_YAML_NULL) /* a closing "---" */
            continue;
        if (root->kind != VB_YAML_NULL) {
            (void)VB_YAML_REFUSE(document, reader->error, "a second document; a file holds one");
            break;
        }
        vb_yaml_free(root);
        root = g_steal_pointer(&document);
    }
    return NULL;
}

struct vb_yaml *vb_yaml_parse(const char *file, const char *text, size_t size,
                              struct vb_error *error)
{
    if (size > VB_YAML_MAX_BYTES) {
        vb_error_set(error, VB_ERROR_USAGE, "%s: larger than %d MiB", file,
                     VB_YAML_MAX_BYTES >> 20);
        return NULL;
    }
    g_autoptr(GRefString) name = g_ref_string_new(file);
    g_autoptr(GHashTable) anchors =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)vb_yaml_free);
    struct reader reader = {.place = {.file = name, .line = 1},
                            .anchors = anchors,
                            .text = text,
                            .size = size,
                            .error = error};
    insist(yaml_parser_initialize(&reader.parser));
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
    struct vb_yaml *root = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}

GBytes *vb_yaml_read(const char *path, struct vb_error *error)
{
    FILE *file = fopen(path, "rbe");
    g_autofree char *text = g_malloc(VB_YAML_MAX_BYTES + 1);
    size_t size = file ? fread(text, 1, VB_YAML_MAX_BYTES + 1, file) : 0;
    bool ok = (file && !ferror(file)) || VB_FAIL_ERRNO(error, path, "read");
    if (file)
        fclose(file);
    return ok ? g_bytes_new_take(g_steal_pointer(&text), size) : NULL;
}

struct vb_yaml *vb_yaml_load(const char *path, struct vb_error *error)
{
    g_autoptr(GBytes) text = vb_yaml_read(path, error);
    return text ? vb_yaml_parse(path, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error)
                : NULL;
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text)
{
    yaml_event_t event;
    bool quoted = text && spells_null(text);
    g_autofree char *valid = g_utf8_make_valid(text ? text : "null", -1);
    insist(yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)valid, -1, 1, 1,
                                        quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE
                                               : YAML_ANY_SCALAR_STYLE));
    yaml_emitter_emit(emitter, &event);
}

static void emit_node(yaml_emitter_t *emitter, const struct vb_yaml *node)
{
    yaml_event_t event;
    bool is_map = node->kind == VB_YAML_MAP, is_flat = true;
    if (!is_map && node->kind != VB_YAML_LIST) {
        emit_scalar(emitter, node->text);
        return;
    }
    for (size_t i = 0; i < node->count; i++)
        is_flat &= node->items[i]->count == 0;
    if (is_map)
        insist(
            yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE));
    else
        insist(yaml_sequence_start_event_initialize(
            &event, NULL, NULL, 1, is_flat ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE));
    yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; i < node->count; i++) {
        if (is_map)
            emit_scalar(emitter, node->items[i]->key);
        emit_node(emitter, node->items[i]);
    }
    (is_map ? yaml_mapping_end_event_initialize : yaml_sequence_end_event_initialize)(&event);
    yaml_emitter_emit(emitter, &event);
}

static int collect_text(void *text, unsigned char *bytes, size_t size)
{
    g_string_append_len(text, (const char *)bytes, (gssize)size);
    return 1;
}

char *vb_yaml_format(const struct vb_yaml *node)
{
    GString *text = g_string_new(NULL);
    yaml_emitter_t emitter;
    yaml_event_t event;
    insist(yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output(&emitter, collect_text, text);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    insist(yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    yaml_emitter_emit(&emitter, &event);
    insist(yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
    yaml_emitter_emit(&emitter, &event);
    emit_node(&emitter, node);
    insist(yaml_document_end_event_initialize(&event, 1));
    yaml_emitter_emit(&emitter, &event);
    insist(emitter.error != YAML_MEMORY_ERROR); /* half the text must not pass for all */
    yaml_emitter_delete(&emitter);
    return g_string_free(text, FALSE);
}
