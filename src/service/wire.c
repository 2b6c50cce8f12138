#include "service/wire.h"

#include "formats/json_cursor.h"

struct parser {
    struct vb_json_cursor json;
    unsigned vector_depth, values;
    GArray *floats;
    json_error_t fault;
};

static json_t *refuse(struct parser *parser, const char *at, const char *fault)
{
    parser->json.at = at;
    parser->json.fault = fault;
    return NULL;
}

/* [position, count] for a list that is all numbers. Otherwise NULL, and the cursor stays. */
static json_t *lift_vector(struct parser *parser)
{
    struct vb_json_cursor json = parser->json;
    unsigned position = parser->floats->len, count = 0;
    float block[256];
    for (char next = ','; next == ',';) {
        json.at++;
        vb_json_peek(&json);
        if (!vb_json_read_float(&json, &block[count++]))
            return NULL;
        next = vb_json_peek(&json);
        if (next != ',' || count == G_N_ELEMENTS(block)) {
            g_array_append_vals(parser->floats, block, count);
            count = 0;
        }
    }
    if (vb_json_peek(&json) != ']')
        return NULL;
    parser->json.at = json.at + 1;
    return json_pack("[II]", (json_int_t)position, (json_int_t)(parser->floats->len - position));
}

static json_t *decode(struct parser *parser, struct vb_span text)
{
    json_t *value = vb_json_decode(text, &parser->fault);
    return value ? value : refuse(parser, text.at, parser->fault.text);
}

static json_t *parse_value(struct parser *parser);

static void parse_member(struct parser *parser, json_t *object, struct vb_span key)
{
    json_auto_t *name = decode(parser, key);
    if (name && json_object_get(object, json_string_value(name)))
        refuse(parser, key.at, "duplicate object key");
    else if (name)
        json_object_set_new_nocheck(object, json_string_value(name), parse_value(parser));
}

/* After a fault, what it returns is incomplete or NULL. */
static json_t *parse_value(struct parser *parser)
{
    struct vb_json_cursor *json = &parser->json;
    char first = vb_json_peek(json);
    const char *start = json->at;
    if (++parser->values > VB_WIRE_MAX_VALUES)
        return refuse(parser, start,
                      "over " G_STRINGIFY(VB_WIRE_MAX_VALUES) " values beside the vectors");
    if (!vb_json_opens(first))
        return vb_json_skip(json) ? decode(parser, (struct vb_span){start, json->at}) : NULL;
    json_t *value =
        first == '[' && json->depth + 1 == parser->vector_depth ? lift_vector(parser) : NULL;
    if (value)
        return value;
    if (json->depth == VB_WIRE_MAX_DEPTH)
        return refuse(parser, start,
                      "it nests deeper than the limit of " G_STRINGIFY(VB_WIRE_MAX_DEPTH));
    value = first == '{' ? json_object() : json_array();
    for (struct vb_json_walk walk = {0}; vb_json_next(json, &walk);)
        if (first == '{')
            parse_member(parser, value, walk.key);
        else
            json_array_append_new(value, parse_value(parser));
    return value;
}

json_t *vb_wire_parse(const char *text, size_t size, unsigned depth, GArray *floats,
                      struct vb_error *error)
{
    const char *start = text + vb_mark_length(text, text + size);
    struct parser parser = {
        .json = {.at = start, .end = text + size}, .vector_depth = depth, .floats = floats};
    json_auto_t *value = parse_value(&parser);
    if (!parser.json.fault && (vb_json_peek(&parser.json) || parser.json.at < parser.json.end))
        refuse(&parser, parser.json.at, "more text follows the value");
    if (!parser.json.fault)
        return json_incref(value);
    struct vb_place place = vb_place_in(start, parser.json.at);
    (void)VB_BAD_USAGE(error, "malformed JSON at line %zu, column %zu: %s", place.line,
                       place.column, parser.json.fault);
    return NULL;
}

size_t vb_wire_vector_dim(const json_t *value)
{
    bool is_lifted = json_array_size(value) == 2 && json_is_integer(json_array_get(value, 0));
    return is_lifted ? (size_t)json_integer_value(json_array_get(value, 1)) : 0;
}

const float *vb_wire_vector(const json_t *value, const GArray *floats, size_t dim,
                            struct vb_error *error)
{
    size_t count = vb_wire_vector_dim(value);
    if (!count)
        (void)VB_BAD_USAGE(error, "the vector is missing, or is not a list of %zu numbers", dim);
    else if (count != dim)
        (void)VB_BAD_USAGE(error, "the vector has %zu dimensions, expected %zu", count, dim);
    else
        return &g_array_index(floats, float, json_integer_value(json_array_get(value, 0)));
    return NULL;
}
