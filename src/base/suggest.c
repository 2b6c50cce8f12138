#include "base/suggest.h"

#include <glib.h>
#include <string.h>

enum {
    COMPARED_LENGTH = 64
};

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, COMPARED_LENGTH), b_length = strnlen(b, COMPARED_LENGTH);
    size_t row[COMPARED_LENGTH + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replace = diagonal + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
            size_t insert = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replace, insert);
        }
    }
    return row[b_length];
}

/* An abbreviation ranks between one slip and two, however much it leaves out. */
static double remoteness(const char *name, const char *known)
{
    double edits = (double)edit_distance(name, known);
    return g_ascii_strncasecmp(name, known, strlen(name)) == 0 ? MIN(edits, 1.5) : edits;
}

void vb_error_unknown_name(struct vb_error *error, const char *what, const char *name,
                           const char *const *valid)
{
    if (!valid[0]) {
        vb_error_set(error, VB_ERROR_USAGE, "unknown %s '%.200s': there are none", what, name);
        return;
    }
    const char *nearest = valid[0];
    for (size_t i = 1; valid[i]; i++)
        if (remoteness(name, valid[i]) < remoteness(name, nearest))
            nearest = valid[i];
    g_autofree char *all = g_strjoinv(", ", (char **)valid);
    vb_error_set(error, VB_ERROR_USAGE, "unknown %s '%.200s'; did you mean '%s'? (one of: %s)",
                 what, name, nearest, all);
}
