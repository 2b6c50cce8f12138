#include "service/wire.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    FLOAT_BYTES = 16, /* "-1234567890e-53," */
    SHORTEST_BYTES = 24,
    MAX_POWER = 64,
    EXACT_DIGITS = 19 /* fit 64 bits */
};

/* clang-format off */
#define TEN(d) 1e##d##0, 1e##d##1, 1e##d##2, 1e##d##3, 1e##d##4, \
               1e##d##5, 1e##d##6, 1e##d##7, 1e##d##8, 1e##d##9
static const double powers[] = {TEN(0), TEN(1), TEN(2), TEN(3), TEN(4), TEN(5), TEN(6)};
/* clang-format on */

/* Wrong by 2^-52 at most, and nine digits leave a float32 far more room than that. */
static double scale(double value, int power)
{
    return power < 0 ? value / powers[-power] : value * powers[power];
}

/* Divides the number into halves, quarters and digits, each step for all the parts at once. */
static void put_eight_digits(char *at, uint32_t number)
{
    uint64_t halves = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = (halves * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t quarters = high | (halves - 100 * high) << 16;
    uint64_t tens = (quarters * 103 >> 10) & 0x000f000f000f000f;
    uint64_t digits = GUINT64_TO_LE((tens | (quarters - 10 * tens) << 8) + 0x3030303030303030);
    memcpy(at, &digits, sizeof digits);
}

/* The power of ten in whose units a float32 has from 10^8 to 2 * 10^9. 1233 / 4096 is log10(2),
 * rounded so that this holds for every one. */
static int power_of_ninth_digit(double size)
{
    uint64_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    return ((((int)(bits >> 52) - 1023 + 4096) * 1233) >> 12) - 1233 - 8;
}

static char *put_exponent(char *at, int exponent)
{
    *at++ = 'e';
    *at++ = exponent < 0 ? '-' : '+';
    *at++ = (char)('0' + ABS(exponent) / 10);
    *at++ = (char)('0' + ABS(exponent) % 10);
    return at;
}

static char *put_float(char *at, float value)
{
    if (value == 0 || !isfinite(value))
        return g_stpcpy(at, value == 0 ? "0.0" : "null");
    double size = fabs((double)value);
    int exponent = power_of_ninth_digit(size);
    uint32_t digits = (uint32_t)(scale(size, -exponent) + 0.5), top = digits / 100000000;
    *at = '-';
    at += value < 0;
    *at = (char)('0' + top / 10);
    at += top >= 10;
    *at++ = (char)('0' + top % 10);
    put_eight_digits(at, digits % 100000000);
    return put_exponent(at + 8, exponent);
}

/* The fewest digits that lie between the midpoints to the float's neighbours. It keeps clear of
 * both by more than `scale` can be wrong, here or in a reader. */
static uint64_t fewest_digits(float size, int *power)
{
    const double clearance = 1e-5;
    double below = size - (double)nextafterf(size, 0);
    double above = size < FLT_MAX ? (double)nextafterf(size, INFINITY) - size : below;
    *power = power_of_ninth_digit(size);
    uint64_t low = (uint64_t)(scale(size - below / 2, -*power) + clearance) + 1;
    uint64_t high = (uint64_t)(scale(size + above / 2, -*power) - clearance);
    for (; (low + 9) / 10 <= high / 10; ++*power)
        low = (low + 9) / 10, high /= 10;
    uint64_t nearest = (uint64_t)(scale(size, -*power) + 0.5);
    return CLAMP(nearest, low, high);
}

/* As Python prints: 0.001, 25.0, 1.5e-07. */
static char *put_shortest(char *at, float value)
{
    if (value == 0 || !isfinite(value))
        return put_float(at, value);
    int power = 0;
    char room[10] = "", *end = room + sizeof room, *first = end;
    for (uint64_t digits = fewest_digits(fabsf(value), &power); digits; digits /= 10)
        *--first = (char)('0' + digits % 10);
    int count = (int)(end - first), lead = power + count - 1; /* the first digit's power */
    int exponent = lead >= -4 && lead < 16 ? 0 : lead;
    lead -= exponent, power -= exponent;
    *at = '-';
    at += value < 0;
    for (int place = MAX(lead, 0); place >= MIN(power, exponent ? 0 : -1); place--) {
        if (place == -1)
            *at++ = '.';
        *at++ = (char)(place <= lead && place >= power ? first[lead - place] : '0');
    }
    return exponent ? put_exponent(at, exponent) : at;
}

void vb_wire_put_float(GString *text, float value)
{
    char digits[SHORTEST_BYTES];
    g_string_append_len(text, digits, put_shortest(digits, value) - digits);
}

static inline void put_list(GString *text, const float *values, size_t count,
                            char *(*put)(char *, float), size_t most_bytes)
{
    size_t start = text->len;
    char *at = g_string_set_size(text, start + count * most_bytes + 2)->str + start;
    *at++ = '[';
    for (size_t i = 0; i < count; i++) {
        at = put(at, values[i]);
        *at++ = ',';
    }
    at -= count > 0;
    *at++ = ']';
    g_string_truncate(text, at - text->str);
}

void vb_wire_put_floats(GString *text, const float *values, size_t count)
{
    put_list(text, values, count, put_shortest, SHORTEST_BYTES);
}

void vb_wire_put_vector(GString *text, const float *values, size_t count)
{
    put_list(text, values, count, put_float, FLOAT_BYTES);
}

void vb_wire_put_text(GString *text, const char *value)
{
    g_string_append_c(text, '"');
    for (; *value; value++)
        if ((unsigned char)*value < ' ' || *value == '"' || *value == '\\')
            g_string_append_printf(text, "\\u%04x", *value);
        else
            g_string_append_c(text, *value);
    g_string_append_c(text, '"');
}

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static const char *read_digits(const char *at, uint64_t *number)
{
    uint64_t sum = *number;
    for (; *at >= '0' && *at <= '9'; at++)
        sum = sum * 10 + (*at - '0');
    *number = sum;
    return at;
}

/* Returns its end, or NULL if JSON has no such number. */
static const char *read_float(const char *start, float *value)
{
    bool negative = *start == '-';
    uint64_t digits = 0, exponent = 0;
    const char *whole = start + negative, *at = read_digits(whole, &digits);
    ptrdiff_t count = at - whole, decimals = 0;
    if (!count || (*whole == '0' && count > 1))
        return NULL;
    if (*at == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, &digits);
        if (!(decimals = at - fraction))
            return NULL;
        count += decimals - (*whole == '0' ? (ptrdiff_t)strspn(fraction, "0") + 1 : 0);
    }
    ptrdiff_t power = -decimals;
    if (*at == 'e' || *at == 'E') {
        const char *sign = at + 1, *first = sign + (*sign == '-' || *sign == '+');
        if ((at = read_digits(first, &exponent)) == first)
            return NULL;
        if (at - first > 4)
            count = EXACT_DIGITS + 1;
        else
            power += *sign == '-' ? -(ptrdiff_t)exponent : (ptrdiff_t)exponent;
    }
    *value = (float)(count > EXACT_DIGITS || ABS(power) > MAX_POWER
                         ? g_ascii_strtod(start, NULL)
                         : scale((double)digits, (int)power) * (1 - 2 * negative));
    return at;
}

/* `at` is an opening bracket. Returns what follows the list, or NULL if it is not all numbers. */
static const char *read_numbers(const char *at, GArray *floats)
{
    float block[256];
    do {
        unsigned count = 0;
        do {
            if (!(at = read_float(skip_space(at + 1), &block[count++])))
                return NULL;
            at = skip_space(at);
        } while (*at == ',' && count < G_N_ELEMENTS(block));
        g_array_append_vals(floats, block, count);
    } while (*at == ',');
    return *at == ']' ? at + 1 : NULL;
}

static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return MIN(at + 1, end);
}

/* Copies the text to `rest`, with [position, count] for each vector. With `floats` NULL, a vector
 * gives way to white space instead, so that Jansson's line and column are those of the text. */
static bool lift_vectors(const char *text, const char *end, int vector_depth, GArray *floats,
                         GString *rest, struct vb_error *error)
{
    g_autoptr(GArray) unused = floats ? NULL : g_array_new(FALSE, FALSE, sizeof(float));
    GArray *into = floats ? floats : unused;
    const char *copied = text;
    int depth = 0, values = 0;
    for (const char *at = text, *after = NULL; at < end;) {
        unsigned position = into->len;
        if (*at == '[' && depth + 1 == vector_depth && (after = read_numbers(at, into))) {
            g_string_append_len(rest, copied, at + 1 - copied);
            if (floats)
                g_string_append_printf(rest, "%u,%u", position, floats->len - position);
            for (; !floats && at + 2 < after; at++)
                g_string_append_c(rest, at[1] == '\n' ? '\n' : ' ');
            copied = after - 1;
            at = after;
            continue;
        }
        bool opens = *at == '[' || *at == '{';
        depth += opens - (*at == ']' || *at == '}');
        values += opens || *at == ',';
        if (depth > VB_MAX_JSON_DEPTH)
            return VB_BAD_USAGE(error, "the JSON nests deeper than the limit of %d",
                                VB_MAX_JSON_DEPTH);
        if (values > VB_MAX_JSON_VALUES)
            return VB_BAD_USAGE(error, "the JSON has over %d values beside its vectors",
                                VB_MAX_JSON_VALUES);
        at = *at == '"' ? skip_string(at, end) : at + 1;
    }
    g_string_append_len(rest, copied, end - copied);
    return true;
}

json_t *vb_wire_parse(const char *text, size_t size, int depth, GArray *floats,
                      struct vb_error *error)
{
    const char *end = text + size;
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) /* as Windows saves a file */
        text += 3;
    g_autoptr(GString) rest = g_string_new(NULL);
    if (!lift_vectors(text, end, depth, floats, rest, error))
        return NULL;
    json_error_t fault;
    json_t *parsed = json_loadb(rest->str, rest->len, JSON_REJECT_DUPLICATES, &fault);
    if (parsed)
        return parsed;
    lift_vectors(text, end, depth, NULL, g_string_truncate(rest, 0), error);
    json_decref(json_loadb(rest->str, rest->len, JSON_REJECT_DUPLICATES, &fault));
    (void)VB_BAD_USAGE(error, "malformed JSON at line %d, column %d: %s", fault.line, fault.column,
                       fault.text);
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

/* {"code": 0, "data": {"data": [{"id": 7, ...}, ...]}, ...} */
enum {
    REPLY_DEPTH = 1,
    DATA_DEPTH,
    LIST_DEPTH,
    HIT_DEPTH
};

struct hit_reader {
    size_t k, hits, named;
    int64_t *ids;
    int depth;
    bool succeeded, in_data, in_list, has_list;
    struct vb_time_parts parts;
};

static uint64_t read_nanoseconds(const char *at)
{
    float seconds = 0;
    read_float(at, &seconds);
    return (uint64_t)(CLAMP(seconds, 0, 1e9) * 1e9);
}

static bool is_key(const char *at, const char *quoted)
{
    return strncmp(at, quoted, strlen(quoted)) == 0;
}

static void read_member(struct hit_reader *reader, const char *key, const char *value)
{
    uint64_t number = 0;
    const char *after = read_digits(value, &number);
    bool is_whole = after > value && after - value < EXACT_DIGITS && !strchr(".eE", *after);
    if (reader->depth == REPLY_DEPTH) {
        reader->succeeded |= is_key(key, "\"code\"") && is_whole && !number;
        reader->in_data = is_key(key, "\"data\"");
        reader->in_list = false;
        if (is_key(key, "\"time_cost(second)\""))
            reader->parts.server_ns = read_nanoseconds(value);
        if (is_key(key, "\"index_cost(second)\""))
            reader->parts.index_ns = read_nanoseconds(value);
    } else if (reader->depth == DATA_DEPTH) {
        reader->in_list = reader->in_data && is_key(key, "\"data\"") && *value == '[';
        reader->has_list |= reader->in_list;
    } else if (reader->depth == HIT_DEPTH && reader->in_list && is_whole && number &&
               is_key(key, "\"id\"") && reader->named++ < reader->k) {
        reader->ids[reader->named - 1] = (int64_t)number - 1;
    }
}

bool vb_wire_read_hits(const GString *reply, size_t k, int64_t *ids, struct vb_time_parts *parts)
{
    struct hit_reader reader = {.k = k, .ids = ids};
    memset(ids, 0xff, k * sizeof *ids);
    for (const char *at = reply->str, *end = at + reply->len; at < end;) {
        if (*at == '"') {
            const char *key = at;
            at = skip_space(skip_string(at, end));
            if (*at == ':')
                read_member(&reader, key, skip_space(at + 1));
            continue;
        }
        reader.hits += *at == '{' && reader.depth == LIST_DEPTH && reader.in_list;
        reader.depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at++;
    }
    bool ok = reader.succeeded && reader.has_list && !reader.depth && reader.hits == reader.named;
    if (ok && parts) {
        parts->server_ns += reader.parts.server_ns;
        parts->index_ns += reader.parts.index_ns;
    }
    return ok;
}
