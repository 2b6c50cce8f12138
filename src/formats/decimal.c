#include "formats/decimal.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    MOST_DIGITS = 19, /* that always fit 64 bits */
    MOST_EXPONENT = 50,
    LONGEST_NUMBER = 512,
};

/* clang-format off */
static const double powers[MOST_EXPONENT] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11, 1e12,
    1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22, 1e23, 1e24, 1e25,
    1e26, 1e27, 1e28, 1e29, 1e30, 1e31, 1e32, 1e33, 1e34, 1e35, 1e36, 1e37, 1e38,
    1e39, 1e40, 1e41, 1e42, 1e43, 1e44, 1e45, 1e46, 1e47, 1e48, 1e49};
/* clang-format on */
static const uint32_t small_powers[] = {1,      10,      100,      1000,     10000,
                                        100000, 1000000, 10000000, 100000000};

/* digits * 10^exponent, unless it is `too_long` for that. */
struct decimal {
    uint64_t digits;
    int64_t exponent;
    bool negative, whole, too_long;
};

ALWAYS_INLINE unsigned digit_at(const char *at)
{
    return (unsigned char)*at - (unsigned)'0';
}

/* Eight bytes, in which each digit has become its value. */
ALWAYS_INLINE uint64_t load_digits(const char *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word ^ 0x3030303030303030;
}

ALWAYS_INLINE unsigned count_digits(uint64_t word)
{
    uint64_t over_nine = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
    return (__builtin_ctzll(over_nine >> 7 | 1ULL << 63) + 1) / 8;
}

/* Three multiplications join the digits into pairs, fours and one eight. */
ALWAYS_INLINE uint64_t append_digits(uint64_t digits, uint64_t word, unsigned count)
{
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return digits * small_powers[count] + (word * (1 + (10000ULL << 32)) >> 32);
}

/* Fractions vary in length, so a branch on each digit would often be mispredicted. */
ALWAYS_INLINE const char *scan_fraction(const char *at, uint64_t *digits)
{
    uint64_t first = load_digits(at), second = load_digits(at + 8);
    unsigned count = count_digits(first), more = count_digits(second) & -(count / 8);
    *digits = append_digits(append_digits(*digits, first, count), second, more);
    for (at += count + more; digit_at(at) < 10; at++)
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

ALWAYS_INLINE const char *scan(const char *at, char point, struct decimal *number)
{
    *number = (struct decimal){.negative = *at == '-', .whole = true};
    const char *start = at += number->negative | (*at == '+');
    for (; digit_at(at) < 10; at++)
        number->digits = number->digits * 10 + digit_at(at);
    int64_t count = at - start;
    if (*at == point) {
        const char *fraction = at + 1;
        at = scan_fraction(fraction, &number->digits);
        number->exponent = fraction - at;
        number->whole = false;
        count += at - fraction;
    }
    if (!count)
        return NULL;
    if (count > MOST_DIGITS) {
        for (; start < at && (*start == '0' || *start == point); start++)
            count -= *start == '0';
        number->too_long = count > MOST_DIGITS;
    }
    if ((*at | ' ') != 'e')
        return at;
    number->whole = false;
    return scan_exponent(at + 1, &number->exponent);
}

/* Rounds three times at most; once if the digits and the power are both exact as doubles. */
ALWAYS_INLINE double approximate(const struct decimal *number)
{
    double digits = (double)number->digits;
    double size = number->exponent <= 0 ? digits / powers[-number->exponent]
                                        : digits * powers[number->exponent];
    uint64_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    bits |= (uint64_t)number->negative << 63;
    memcpy(&size, &bits, sizeof bits);
    return size;
}

/* Whether all doubles within a few units of this one's last place round to one normal float. */
ALWAYS_INLINE bool rounds_safely(double value)
{
    const uint64_t dropped = 1 << (DBL_MANT_DIG - FLT_MANT_DIG), margin = 8;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (bits + dropped / 2 + margin) % dropped > 2 * margin && fabs(value) < FLT_MAX &&
           (fabs(value) > FLT_MIN || value == 0);
}

ALWAYS_INLINE bool store_quickly(const struct decimal *number, enum vb_dtype dtype, void *value)
{
    const int largest_exact_power = 22;
    if (number->too_long || number->exponent <= -MOST_EXPONENT || number->exponent >= MOST_EXPONENT)
        return false;
    if (dtype == VB_INT64) {
        *(int64_t *)value = (int64_t)(number->negative ? -number->digits : number->digits);
        return number->whole && number->digits <= INT64_MAX;
    }
    double real = approximate(number);
    if (dtype == VB_FLOAT64) {
        *(double *)value = real;
        return number->digits <= 1ULL << DBL_MANT_DIG &&
               ABS(number->exponent) <= largest_exact_power;
    }
    if (!rounds_safely(real) || (number->whole && number->digits > 1 << FLT_MANT_DIG))
        return false;
    *(float *)value = (float)real;
    return true;
}

static bool store_slowly(struct vb_span text, bool whole, struct vb_decimal_syntax syntax,
                         void *value)
{
    char copy[LONGEST_NUMBER];
    size_t length = text.end - text.at;
    if (length >= sizeof copy)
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

ALWAYS_INLINE const char *read_one(const char *at, struct vb_decimal_syntax syntax, void *value)
{
    struct decimal number;
    const char *end = scan(at, syntax.point, &number);
    if (!end)
        return read_non_finite(at, syntax, value);
    return G_LIKELY(store_quickly(&number, syntax.dtype, value)) ||
                   store_slowly((struct vb_span){at, end}, number.whole, syntax, value)
               ? end
               : NULL;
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
        const char *after = vb_decimal_read(
            *at, syntax, *count < room ? (char *)values + *count * size : (char *)&spare);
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
