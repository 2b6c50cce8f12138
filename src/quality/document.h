/* A text file, read one JSON value or one line at a time. Jansson would need ten gigabytes for the
 * largest benchmark, and longer for LoCoMo than all the rest of its scoreboard takes.
 *
 * The first failure sticks, and every function here accepts a NULL node: read all that a value
 * should hold, and then look at `failed` once. */
#ifndef VB_QUALITY_DOCUMENT_H
#define VB_QUALITY_DOCUMENT_H

#include <glib.h>
#include <stdint.h>

#include "formats/json_cursor.h"

/* A value's nodes lie in the order of its text, an object's as key, value, key, value. */
struct vb_node {
    const char *start; /* its first character tells its kind */
    size_t length;
    size_t span; /* nodes, counting itself */
};

/* A kind is the set of characters that can begin it. */
#define VB_AN_OBJECT "{"
#define VB_A_LIST "["
#define VB_A_TEXT "\""
#define VB_A_NUMBER "-0123456789"
#define VB_A_NAME VB_A_TEXT VB_A_NUMBER

struct vb_document {
    const char *path;
    struct vb_error *error;
    bool failed;

    struct vb_text text;
    struct vb_json_cursor json;
    const char *resident;     /* pages before this have been given back; NULL unless mapped */
    struct vb_json_walk list; /* through a file that is one list; otherwise zero */
    GArray *nodes;            /* of which the first `count` are the value in hand */
    size_t count;
    GString *decoded;
};

/* `path` and `error` are borrowed. */
bool vb_document_open(struct vb_document *document, const char *path, struct vb_error *error);
void vb_document_close(struct vb_document *document);

/* Takes `text` in place of the file's own, before anything is read. */
void vb_document_replace(struct vb_document *document, GBytes *text);

#define VB_AUTO_DOCUMENT __attribute__((cleanup(vb_document_close))) struct vb_document

/* The next item of a file that is one list, or else its next value, as in JSON Lines. Valid until
 * the next call. NULL at the end, or after a failure. */
const struct vb_node *vb_document_next(struct vb_document *document);

/* The next line that is not blank, without its outer white space; likewise. */
const char *vb_document_next_line(struct vb_document *document);

/* "path: line 3, column 7: <message>". Always false. */
bool vb_document_fail(struct vb_document *document, const char *place, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

bool vb_node_is(const struct vb_node *node, const char *kind);

/* The node, if it is of this kind; otherwise a failure that calls it `what`. */
const struct vb_node *vb_node_expect(struct vb_document *document, const struct vb_node *node,
                                     const char *kind, const char *what);

/* NULL if `object` is none, lacks the key, or has null there. */
const struct vb_node *vb_node_get(const struct vb_node *object, const char *key);

/* The same, with a failure for another kind; and the second also for a missing one. */
const struct vb_node *vb_node_optional(struct vb_document *document, const struct vb_node *object,
                                       const char *key, const char *kind);
const struct vb_node *vb_node_need(struct vb_document *document, const struct vb_node *object,
                                   const char *key, const char *kind);

/* The child after `child`, or the first. In an object these are the keys: a value is `key + 1`. */
const struct vb_node *vb_node_after(const struct vb_node *parent, const struct vb_node *child);

#define VB_EACH_NODE(child, parent)                                          \
    for (const struct vb_node *(child) = vb_node_after(parent, NULL); child; \
         (child) = vb_node_after(parent, child))

/* A text without its escapes, a list's items with commas between, or anything else as written. */
void vb_node_append(GString *out, const struct vb_node *node);

/* The same alone, valid until the next call. "" for NULL. */
const char *vb_node_text(struct vb_document *document, const struct vb_node *node);

#endif
