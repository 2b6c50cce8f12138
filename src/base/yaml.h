/* A strict YAML tree whose nodes know their file and line. Scalars stay text, so that option
 * tables decide what `1e6`, `010` or `no` mean. Aliases and `<<` merges are expanded. */
#ifndef VB_BASE_YAML_H
#define VB_BASE_YAML_H

#include "base/error.h"
#include "vecbench/option.h"

enum {
    VB_YAML_MAX_BYTES = 4 << 20,
    VB_YAML_MAX_DEPTH = 32,
    VB_YAML_MAX_NODES = 200000, /* with aliases expanded, as is the limit on bytes */
};

enum vb_yaml_kind {
    VB_YAML_NULL, /* nothing, `~` or `null` */
    VB_YAML_SCALAR,
    VB_YAML_LIST,
    VB_YAML_MAP,
};

struct vb_yaml {
    enum vb_yaml_kind kind;
    char *file;    /* a GRefString */
    unsigned line; /* from 1; in a map, the key's. 0 if the text is not from a file */
    char *key;     /* in a map, else NULL */
    char *text;    /* of a scalar, else NULL */
    bool is_blank; /* a null that is not even spelt out */
    size_t count;  /* items of a list, or entries of a map, in the file's order */
    struct vb_yaml **items;
};

/* Refuses duplicate keys, a second document, tags, and input past the limits above. */
struct vb_yaml *vb_yaml_load(const char *path, struct vb_error *error);
struct vb_yaml *vb_yaml_parse(const char *file, const char *text, size_t size,
                              struct vb_error *error);
void vb_yaml_free(struct vb_yaml *node);

/* A file's bytes for vb_yaml_parse, cut short once they are past its limit. */
GBytes *vb_yaml_read(const char *path, struct vb_error *error);

typedef struct vb_yaml vb_yaml;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(vb_yaml, vb_yaml_free)

/* An empty node of the given kind, placed where `place` is. */
struct vb_yaml *vb_yaml_new(enum vb_yaml_kind kind, const struct vb_yaml *place);
struct vb_yaml *vb_yaml_copy(const struct vb_yaml *node);

/* Takes over `item`. Its key must be new to a map. */
void vb_yaml_append(struct vb_yaml *parent, struct vb_yaml *item);
void vb_yaml_remove(struct vb_yaml *parent, size_t position);

/* '-' and '_' in a key are the same letter. NULL if `map` is NULL, no map, or lacks the key. */
struct vb_yaml *vb_yaml_get(const struct vb_yaml *map, const char *key);

/* Wherever a list is expected, one value stands for a list of one, and NULL for none. */
size_t vb_yaml_length(const struct vb_yaml *node);
const struct vb_yaml *vb_yaml_at(const struct vb_yaml *node, size_t position);

/* Puts "file:line: " before the error's message, and is false. */
bool vb_yaml_locate(const struct vb_yaml *node, struct vb_error *error);

/* Sets a usage error at the node, and is false. */
#define VB_YAML_REFUSE(node, error, ...) \
    (vb_error_set(error, VB_ERROR_USAGE, __VA_ARGS__), vb_yaml_locate(node, error), false)

bool vb_yaml_expect(const struct vb_yaml *node, enum vb_yaml_kind kind, struct vb_error *error);

/* Stores a scalar, or a list's items in a VB_OPTION_LIST. Text is borrowed from the node. */
bool vb_yaml_set_option(const struct vb_yaml *node, const struct vb_option *option, void *values,
                        struct vb_error *error);

/* Stores a map's entries by the table, defaults apart. An unknown key is refused with the nearest
 * valid name. `other_keys` (NULL, or ending with NULL) are valid too, and left to the caller. */
bool vb_yaml_set_options(const struct vb_yaml *map, const struct vb_option *table, void *values,
                         const char *const *other_keys, struct vb_error *error);

/* The tree as YAML text that reads back the same. Release with g_free. */
char *vb_yaml_format(const struct vb_yaml *node);

#endif
