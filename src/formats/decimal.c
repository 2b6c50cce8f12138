#include "formats/decimal.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "formats/powers.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    MOST_DIGITS = 19, /* that always fit 64 bits */
    LONGEST_NUMBER = 512,
};

ALWAYS_INLINE unsigned digit_at(const char *at)
{
    return (unsigned char)*at - (unsigned)'0';
}

ALWAYS_INLINE const char *scan_digits(const char *at, uint64_t *digits)
{
    for (; digit_at(at) < 10; at++)
        *digits = *digits * 10 + digit_at(at);
    return at;
}

ALWAYS_INLINE const char *scan_exponent(const char *at, int64_t *exponent)
{
    bool negative = *at == '-';
    at += negative | (*at == '+');
    if (digit_at(at) >= 10)
        return NULL;
    int64_t size = 0;
    for (; digit_at(at) < 10; at++)
        size = MIN(size * 10 + digit_at(at), INT32_MAX);
    *exponent += negative ? -size : size;
    return at;
}

/* Takes the digits among the next eight bytes, as if zeros followed them. Fractions vary in length,
 * so a branch on each digit would often be mispredicted. `*going` is all ones until they end. */
ALWAYS_INLINE double take_eight(const char *at, uint64_t *going, size_t *count)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    word ^= 0x3030303030303030;
    uint64_t over_nine = (((word + 0x7676767676767676) | word) & 0x8080808080808080) >> 7;
    *count += (__builtin_ctzll(over_nine | 1ULL << 63) + 1) / 8 & *going;
    word &= (over_nine - 1) & ~over_nine & *going;
    *going &= -(uint64_t)!over_nine;
    /* Three multiplications join the digits into pairs, fours and one eight. */
    word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return (double)(int64_t)(word * (1 + (10000ULL << 32)) >> 32);
}

/* Whether all doubles within a few units of this one's last place round to one float. */
ALWAYS_INLINE bool rounds_safely(double value)
{
    const uint64_t dropped = 1 << (DBL_MANT_DIG - FLT_MANT_DIG), margin = 16;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (bits + dropped / 2 + margin) % dropped > 2 * margin;
}

/* The usual float32. Its double is rounded seven times at most, which cannot change the float
 * unless it is near a tie. NULL leaves that, and all that is unusual, to read_any. */
ALWAYS_INLINE const char *read_usual(const char *at, char point, float *value)
{
    const ptrdiff_t exact_digits = FLT_DIG + 1;
    uint32_t negative = *at == '-', bits = 0;
    uint64_t whole = 0, going = UINT64_MAX;
    const char *start = at + negative;
    at = scan_digits(start, &whole);
    if (at == start || (at - start > exact_digits &&
                        (at - start > DBL_DIG || (*at != point && (*at | ' ') != 'e'))))
        return NULL;
    double real = (double)(int64_t)whole;
    if (*at == point) {
        size_t count = 1;
        real += take_eight(at + 1, &going, &count) * 1e-8;
        real += take_eight(at + 9, &going, &count) * 1e-16;
        if (going)
            real += take_eight(at + 17, &going, &count) * 1e-24;
        if (going)
            return NULL;
        at += count;
    }
    if ((*at | ' ') == 'e') {
        int64_t exponent = 0;
        if (!(at = scan_exponent(at + 1, &exponent)) || ABS(exponent) >= VB_POWER_LIMIT)
            return NULL;
        real = vb_times_ten_to(real, exponent);
        if (real >= FLT_MAX || (real <= FLT_MIN && real > 0))
            return NULL;
    }
    float size = (float)real;
    memcpy(&bits, &size, sizeof bits);
    bits |= negative << 31;
    memcpy(value, &bits, sizeof bits);
    return rounds_safely(real) ? at : NULL;
}

static bool store_slowly(struct vb_span text, bool whole, struct vb_decimal_syntax syntax,
                         void *value)
{
    char copy[LONGEST_NUMBER] = "";
    size_t length = text.end - text.at;
    if (!length || length >= sizeof copy)
        return false;
    for (size_t i = 0; i < length; i++)
        copy[i] = text.at[i] == syntax.point ? '.' : text.at[i];
    copy[length] = '\0';
    double real = g_ascii_strtod(copy, NULL);
    bool overflows = isinf(syntax.dtype == VB_FLOAT32 ? (float)real : real) &&
                     !g_ascii_isalpha(copy[length - 1]);
    if (syntax.dtype == VB_INT64) {
        bool fits = fabs(real) < 0x1p53 && real == trunc(real);
        *(int64_t *)value = fits ? (int64_t)real : 0;
        return fits;
    }
    if (syntax.dtype == VB_FLOAT64)
        *(double *)value = real;
    else
        *(float *)value = (float)real;
    return !overflows && (!whole || syntax.dtype == VB_FLOAT64 || (float)real == real);
}

/* These are read, so that they are counted and refused as they are in any other format. */
static const char *read_non_finite(const char *at, struct vb_decimal_syntax syntax, void *value)
{
    static const char *const words[] = {"nan", "infinity", "inf"};
    const char *word = at + (*at == '-' || *at == '+');
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strncasecmp(word, words[i], strlen(words[i])) == 0) {
            struct vb_span text = {at, word + strlen(words[i])};
            return store_slowly(text, false, syntax, value) ? text.end : NULL;
        }
    return NULL;
}

static const char *read_any(const char *text, struct vb_decimal_syntax syntax, void *value)
{
    const int largest_exact_power = 22;
    bool negative = *text == '-';
    uint64_t digits = 0;
    const char *start = text + (negative || *text == '+'), *point = scan_digits(start, &digits);
    const char *end = *point == syntax.point ? scan_digits(point + 1, &digits) : point;
    int64_t exponent = end > point ? point + 1 - end : 0, count = point - start - exponent;
    if (!count)
        return read_non_finite(text, syntax, value);
    if ((*end | ' ') == 'e' && !(end = scan_exponent(end + 1, &exponent)))
        return NULL;
    if (syntax.dtype == VB_INT64 && count <= MOST_DIGITS && end == point && digits <= INT64_MAX) {
        *(int64_t *)value = negative ? -(int64_t)digits : (int64_t)digits;
        return end;
    }
    /* Where the digits and the power are both exact as doubles, there is only one rounding. */
    if (syntax.dtype == VB_FLOAT64 && count <= MOST_DIGITS && digits <= 1ULL << DBL_MANT_DIG &&
        ABS(exponent) <= largest_exact_power) {
        *(double *)value = (negative ? -1 : 1) * vb_times_ten_to((double)digits, exponent);
        return end;
    }
    return store_slowly((struct vb_span){text, end}, end == point, syntax, value) ? end : NULL;
}

ALWAYS_INLINE const char *read_one(const char *at, struct vb_decimal_syntax syntax, void *value)
{
    const char *end = syntax.dtype == VB_FLOAT32 ? read_usual(at, syntax.point, value) : NULL;
    return G_LIKELY(end) ? end : read_any(at, syntax, value);
}

const char *vb_decimal_read(const char *at, struct vb_decimal_syntax syntax, void *value)
{
    return read_one(at, syntax, value);
}

ALWAYS_INLINE size_t read_run(const char **text, char separator, struct vb_decimal_syntax syntax,
                              char *values, size_t room)
{
    size_t count = 0, size = syntax.dtype == VB_FLOAT32 ? sizeof(float) : sizeof(double);
    const char *at = *text, *end = NULL;
    for (; count < room && (end = read_one(at, syntax, values + count * size)) && *end == separator;
         count++)
        for (at = end + 1; *at == ' ';)
            at++;
    *text = at;
    return count;
}

size_t vb_decimal_read_run(const char **at, char separator, struct vb_decimal_syntax syntax,
                           void *values, size_t room)
{
    if (syntax.dtype != VB_FLOAT32)
        return read_run(at, separator, syntax, values, room);
    return read_run(at, separator, (struct vb_decimal_syntax){VB_FLOAT32, syntax.point}, values,
                    room);
}

static bool is_one_of(const char *at, const char *end, const char *bytes)
{
    return at < end && *at && strchr(bytes, *at);
}

/* NumPy 2 prints each of its numbers in a Python list as np.float32(0.5). */
static const char *read_item(const char *at, const char *end, struct vb_decimal_syntax syntax,
                             void *value)
{
    const char *opened =
        end - at > 3 && memcmp(at, "np.", 3) == 0 ? memchr(at, '(', end - at) : NULL;
    if (!opened)
        return vb_decimal_read(at, syntax, value);
    const char *closed = vb_decimal_read(opened + 1, syntax, value);
    return closed && closed < end && *closed == ')' ? closed + 1 : NULL;
}

bool vb_decimal_read_list(struct vb_span *text, enum vb_dtype dtype, void *values, size_t room,
                          size_t *count)
{
    const struct vb_decimal_syntax syntax = {dtype, '.'};
    const char *end = text->end, **at = &text->at;
    size_t depth = 0, size = vb_dtype_size(dtype);
    for (; is_one_of(*at, end, "[{("); *at = vb_skip_blanks(*at + 1, end))
        depth++;
    /* Without a bracket to stop it, a run could pass the end of the text. */
    *count = depth ? vb_decimal_read_run(at, ',', syntax, values, room) : 0;
    if (*at > end) {
        *at = end;
        return false;
    }
    for (; (*at = vb_skip_blanks(*at, end)) < end && !is_one_of(*at, end, "]})"); ++*count) {
        double spare = 0;
        const char *after = read_item(
            *at, end, syntax, *count < room ? (char *)values + *count * size : (char *)&spare);
        if (!after || (after != end && !is_one_of(after, end, ", \t\r\n]})")))
            return false;
        *at = vb_skip_blanks(after, end);
        *at += *at < end && **at == ',';
    }
    for (; depth && is_one_of(*at, end, "]})"); *at = vb_skip_blanks(*at + 1, end))
        depth--;
    return !depth;
}

bool vb_decimal_read_vector(struct vb_span *text, enum vb_dtype dtype, void *values, size_t dim,
                            struct vb_error *error)
{
    size_t count = 0;
    if (vb_decimal_read_list(text, dtype, values, dim, &count))
        return count == dim ||
               VB_FAIL(error, "the vector has %zu dimensions, expected %zu", count, dim);
    if (text->at == text->end)
        return VB_FAIL(error, "the vector is cut short: its bracket is never closed");
    struct vb_span value = {text->at, text->at};
    while (value.end < text->end && !is_one_of(value.end, text->end, ", \t\r\n]})"))
        value.end++;
    g_autofree char *complaint =
        vb_decimal_complaint(value, (struct vb_decimal_syntax){dtype, '.'});
    return VB_FAIL(error, "value %zu of the vector %s", count + 1, complaint);
}

char *vb_decimal_complaint(struct vb_span text, struct vb_decimal_syntax syntax)
{
    if (text.at == text.end)
        return g_strdup("is empty");
    g_autofree char *excerpt = vb_span_excerpt(text);
    double value = 0;
    if (vb_decimal_read(text.at, (struct vb_decimal_syntax){VB_FLOAT64, syntax.point}, &value) ==
        text.end)
        return g_strdup_printf(
            "is %s, which does not fit %s%s", excerpt, vb_dtype_name(syntax.dtype),
            syntax.dtype == VB_FLOAT32 ? "; add :dtype=float64 to the name" : "");
    return g_strdup_printf("is '%s', %s", excerpt,
                           g_str_equal(excerpt, "...")
                               ? "where NumPy left values out in printing it"
                               : "not a number");
}
