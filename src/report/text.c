#include "report/text.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};

/* Writes a value under 1e15, with commas between thousands if `grouped`, and returns its end. */
static char *write_fixed(char *out, double value, int decimals, bool grouped)
{
    char reversed[40];
    int length = 0;
    uint64_t digits = (uint64_t)(value * powers[decimals] + 0.5);
    for (int place = -decimals; digits || place <= 0; place++, digits /= 10) {
        if (place == 0 && decimals)
            reversed[length++] = '.';
        else if (grouped && place > 0 && place % 3 == 0)
            reversed[length++] = ',';
        reversed[length++] = (char)('0' + digits % 10);
    }
    while (length)
        *out++ = reversed[--length];
    *out = '\0';
    return out;
}

static bool is_ordinary(double value)
{
    return value == 0 || (value >= 1e-5 && value < 1e15);
}

void vb_append_fixed(GString *out, double value, int decimals)
{
    char text[40];
    char *end = write_fixed(text, value > 0 ? MIN(value, 1e11) : 0, decimals, false);
    g_string_append_len(out, text, end - text);
}

static int decimals_for_three_digits(double value)
{
    int decimals = 0;
    while (value != 0 && decimals < 7 && value * powers[decimals] < 99.95)
        decimals++;
    return decimals;
}

static struct vb_word spell(double value, int decimals, bool trim, const char *suffix)
{
    struct vb_word word;
    char *end = word.text;
    if (!is_ordinary(value)) {
        end += g_snprintf(end, 32, "%.3g", value);
    } else {
        end = write_fixed(end, value, decimals, true);
        while (trim && decimals && end[-1] == '0')
            end--;
        end -= end[-1] == '.';
    }
    g_stpcpy(end, suffix);
    return word;
}

/* In the first of `suffixes`, each `step` times the last, that keeps the number under 1000. */
static struct vb_word spell_scaled(double value, double step, const char *const *suffixes,
                                   bool trim)
{
    for (; value >= 999.5 && suffixes[1]; suffixes++)
        value /= step;
    return spell(value, decimals_for_three_digits(value), trim, *suffixes);
}

static struct vb_word spell_count(double value)
{
    if (value >= 1e9 && fmod(value, 1e8) == 0)
        return spell(value / 1e9, 1, true, "B");
    if (value >= 1e6 && fmod(value, 1e5) == 0)
        return spell(value / 1e6, 1, true, "M");
    if (value >= 1e3 && value < 1e6 && fmod(value, 1e3) == 0)
        return spell(value / 1e3, 0, true, "K");
    return spell(value, value == floor(value) ? 0 : 4, true, "");
}

static struct vb_word format(enum vb_unit unit, double value, bool trim)
{
    static const char *const times[] = {" ns", " µs", " ms", " s", NULL};
    static const char *const sizes[] = {" B", " KiB", " MiB", " GiB", " TiB", NULL};
    if (isnan(value))
        return (struct vb_word){""};
    switch (unit) {
    case VB_UNIT_COUNT:
        return spell_count(value);
    case VB_UNIT_MICROS:
        return spell_scaled(value * 1e3, 1000, times, trim);
    case VB_UNIT_SECONDS:
        return spell_scaled(value * 1e9, 1000, times, trim);
    case VB_UNIT_BYTES:
        return spell_scaled(value, 1024, sizes, trim || value < 1000);
    case VB_UNIT_RECALL:
        return spell(floor(value * 1e4 + 1e-5) / 1e4, 4, trim, "");
    case VB_UNIT_SCORE:
        return spell(value, 4, trim, "");
    case VB_UNIT_SHARE:
        return spell(value * 100, decimals_for_three_digits(value * 100), true, "%");
    case VB_UNIT_RATIO:
        return spell(value, decimals_for_three_digits(value), trim, "×");
    default:
        return trim ? spell_count(value) : spell(value, decimals_for_three_digits(value), trim, "");
    }
}

struct vb_word vb_format(enum vb_unit unit, double value)
{
    return format(unit, value, false);
}

struct vb_word vb_format_round(enum vb_unit unit, double value)
{
    return format(unit, value, true);
}

struct vb_word vb_format_roughly(double count)
{
    double step = pow(10, floor(log10(count)) - 1);
    return format(VB_UNIT_COUNT, round(count / step) * step, true);
}

struct vb_word vb_format_interval(enum vb_unit unit, double low, double high)
{
    struct vb_word word = {"measured once"};
    if (!isnan(low) && !isnan(high)) {
        char *end = g_stpcpy(g_stpcpy(word.text, "95% interval "), vb_format(unit, low).text);
        g_stpcpy(g_stpcpy(end, " to "), vb_format(unit, high).text);
    }
    return word;
}

void vb_append(GString *out, ...)
{
    va_list texts;
    va_start(texts, out);
    for (const char *text; (text = va_arg(texts, const char *));)
        g_string_append_len(out, text, (gssize)strlen(text));
    va_end(texts);
}

void vb_append_item(GString *out, const char *separator, const char *text)
{
    if (text && *text)
        vb_append(out, out->len ? separator : "", text, NULL);
}

static bool is_control(char c)
{
    return (unsigned char)c < ' ' || c == 0x7f;
}

void vb_append_html(GString *out, const char *text)
{
    const char *start = text;
    for (; *text; text++) {
        const char *entity = *text == '<'                         ? "&lt;"
                             : *text == '>'                       ? "&gt;"
                             : *text == '&'                       ? "&amp;"
                             : *text == '"'                       ? "&quot;"
                             : is_control(*text) && *text != '\n' ? " "
                                                                  : NULL;
        if (entity) {
            g_string_append(g_string_append_len(out, start, text - start), entity);
            start = text + 1;
        }
    }
    g_string_append_len(out, start, text - start);
}

void vb_append_markdown(GString *out, const char *text)
{
    for (const char *start = text; *text; text++) {
        /* Escaping "://" and "www." keeps an address from becoming a link. */
        bool address = (*text == ':' && text[1] == '/') ||
                       (*text == '.' && text > start && g_ascii_tolower(text[-1]) == 'w');
        if (address || strchr("\\`*_[]<>|#&~$!", *text))
            g_string_append_c(out, '\\');
        g_string_append_c(out, is_control(*text) ? ' ' : *text);
    }
}

void vb_append_plain(GString *out, const char *text)
{
    for (; *text; text++)
        g_string_append_c(out, is_control(*text) ? ' ' : *text);
}
