#include "formats/json_put.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "formats/powers.h"

enum {
    FLOAT_BYTES = 16, /* "-1234567890e-53," */
    SHORTEST_BYTES = 24,
};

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
    uint32_t digits = (uint32_t)(vb_times_ten_to(size, -exponent) + 0.5), top = digits / 100000000;
    *at = '-';
    at += value < 0;
    *at = (char)('0' + top / 10);
    at += top >= 10;
    *at++ = (char)('0' + top % 10);
    put_eight_digits(at, digits % 100000000);
    return put_exponent(at + 8, exponent);
}

/* The fewest digits that lie between the midpoints to the float's neighbours. It keeps clear of
 * both by more than scaling can be wrong, here or in a reader. */
static uint64_t fewest_digits(float size, int *power)
{
    const double clearance = 1e-5;
    double below = size - (double)nextafterf(size, 0);
    double above = size < FLT_MAX ? (double)nextafterf(size, INFINITY) - size : below;
    *power = power_of_ninth_digit(size);
    uint64_t low = (uint64_t)(vb_times_ten_to(size - below / 2, -*power) + clearance) + 1;
    uint64_t high = (uint64_t)(vb_times_ten_to(size + above / 2, -*power) - clearance);
    for (; (low + 9) / 10 <= high / 10; ++*power)
        low = (low + 9) / 10, high /= 10;
    uint64_t nearest = (uint64_t)(vb_times_ten_to(size, -*power) + 0.5);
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

void vb_json_put_float(GString *text, float value)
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

void vb_json_put_floats(GString *text, const float *values, size_t count)
{
    put_list(text, values, count, put_shortest, SHORTEST_BYTES);
}

void vb_json_put_vector(GString *text, const float *values, size_t count)
{
    put_list(text, values, count, put_float, FLOAT_BYTES);
}

static void put_text(GString *text, const char *value, bool is_coded)
{
    g_string_append_c(text, '"');
    for (; *value; value++) {
        bool is_special = *value == '"' || *value == '\\';
        if ((unsigned char)*value < ' ' || (is_special && is_coded))
            g_string_append_printf(text, "\\u%04x", *value);
        else
            g_string_append_c(is_special ? g_string_append_c(text, '\\') : text, *value);
    }
    g_string_append_c(text, '"');
}

void vb_json_put_text(GString *text, const char *value)
{
    put_text(text, value, false);
}

void vb_json_put_coded_text(GString *text, const char *value)
{
    put_text(text, value, true);
}
