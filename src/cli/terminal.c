#include "cli/terminal.h"

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/secret.h"

static const double redraw_seconds = 0.2;

static struct {
    uint64_t started_ns, drawn_ns;
    double done;
    bool visible;
} line;

void vb_progress_clear(void)
{
    if (line.visible)
        fputs("\r\033[K", stderr);
    line.visible = false;
}

static void draw(void *context, const char *label, double done)
{
    (void)context;
    if (!line.started_ns || done < line.done) /* a new job */
        line.started_ns = line.drawn_ns = vb_now_ns();
    line.done = done;
    if (done >= 1)
        vb_progress_clear();
    if (done >= 1 || vb_seconds_since(line.drawn_ns) < redraw_seconds)
        return;
    fprintf(stderr, "\r\033[K%3.0f%%  %.56s", 100 * done, label);
    if (done > 0) {
        long left = (long)(vb_seconds_since(line.started_ns) * (1 - done) / done + 0.5);
        fprintf(stderr, "  %ld:%02ld left", left / 60, left % 60);
    }
    line.drawn_ns = vb_now_ns();
    line.visible = true;
}

const struct vb_progress *vb_terminal_progress(void)
{
    static const struct vb_progress progress = {.update = draw};
    return isatty(STDERR_FILENO) ? &progress : NULL;
}

void vb_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vb_progress_clear();
    g_autofree char *text = g_strdup_vprintf(format, arguments), *told = vb_without_secrets(text);
    fprintf(stderr, "vecbench: %s\n", told);
    va_end(arguments);
}

void vb_print_json(json_t *value)
{
    vb_progress_clear();
    json_dumpf(value, stdout, JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(value);
}
