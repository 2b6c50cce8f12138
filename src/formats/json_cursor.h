/* A cursor over JSON text, for readers that cannot afford Jansson's trees: those take many times
 * the text's memory, and longer to build than all the rest of a report or a search. */
#ifndef VB_FORMATS_JSON_CURSOR_H
#define VB_FORMATS_JSON_CURSOR_H

#include <jansson.h>

#include "base/text.h"
#include "formats/cells.h"

#define VB_JSON_MAX_DEPTH 64

struct vb_json_cursor {
    const char *at, *end;
    unsigned depth;    /* lists and objects that are open */
    const char *fault; /* what is wrong at `at`. The first one sticks */
};

/* A walk through one list or object. Start it zeroed. */
struct vb_json_walk {
    char closer;
    struct vb_span key; /* as written, with its quotes */
};

/* Passes over white space, and returns the next character, or 0 at the end. */
static inline char vb_json_peek(struct vb_json_cursor *json)
{
    if (json->at < json->end && (unsigned char)*json->at > ' ')
        return *json->at;
    const char *at = json->at + (json->at < json->end && *json->at == '\n');
    while (vb_starts_with(at, json->end, "    ")) /* indentation can be half of a file */
        at += strlen("    ");
    json->at = vb_skip_blanks(at, json->end);
    return json->at < json->end ? *json->at : 0;
}

static inline bool vb_json_opens(char first)
{
    return first == '{' || first == '[';
}

/* Moves from an opening bracket, or from the end of an item, to the next item's value, which the
 * caller must then pass. False once past the closing bracket, and on a fault. */
bool vb_json_next(struct vb_json_cursor *json, struct vb_json_walk *walk);

static inline bool vb_json_key_is(const struct vb_json_walk *walk, const char *name)
{
    return (size_t)(walk->key.end - walk->key.at) == strlen(name) + 2 &&
           memcmp(walk->key.at + 1, name, strlen(name)) == 0;
}

/* Passes a value, and checks all of it. */
bool vb_json_skip(struct vb_json_cursor *json);

/* Passes an item by its quotes and brackets alone, so that Python's NaN does no harm there. */
bool vb_json_skip_unchecked(struct vb_json_cursor *json);

/* Each passes a number, after which a byte that is none must be readable. One that is too large
 * becomes infinite. */
bool vb_json_read_float(struct vb_json_cursor *json, float *value);
bool vb_json_read_double(struct vb_json_cursor *json, double *value);

/* A value that vb_json_skip has passed, as Jansson holds it. */
json_t *vb_json_decode(struct vb_span value, json_error_t *fault);

#endif
