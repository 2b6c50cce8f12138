#include "cli/case_text.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal.h"
#include "results/record.h"

/* In a template, {path} is the record's value there, and {path:u} gives a number a unit: t for
 * microseconds, s for seconds, b for bytes, r for recall, x for as it was typed, n for a count that
 * matters unless zero. A part that lacks a value is left out, and so is a line whose first part
 * does. */
/* clang-format off */
static const struct {
    const char *title, *parts[6];
} lines[] = {
    {"engine", {"{engine}", " {engine_info.version}", " ({params})", ", scans {scanned}",
                ", {engine_info.instructions}"}},
    {"layer", {"{layer}", "; back end {engine_info.backend}", " on {engine_info.device}"}},
    {"plan", {"{engine_info.plan}"}},
    {"data", {"{dataset.name}: {dataset.rows} x {dataset.dim} {dtype}, {metric}, k {k}"}},
    {"filter", {"{filter.spec}", ": {filter.passing_rows} rows pass"}},
    {"load", {"batch {batch}, clients {threads}, CPUs {cpus}",
              ", {load.offered_qps} queries/s offered ({load.arrivals})",
              ": the highest with p99 under {load.p99_limit_us:t}"}},
    {"tuned", {"{tuning.parameter}={tuning.value} for recall {recall_target:x}",
               ", on {tuning.queries} other queries"}},
    {"build", {"{build.seconds:s}", " (earlier; loaded in {build.load_seconds:s})",
               ", index {build.index_bytes:b}", ", cold first query {build.first_query_us:t}"}},
    {"queries", {"{summary.queries} timed, {queries.distinct} distinct, in {summary.seconds:s}"}},
    {"QPS", {"{summary.qps}", " (95% interval {spread.qps.low} to {spread.qps.high}, from "
                              "{spread.qps.n} {spread.basis})"}},
    {"latency", {"p50 {summary.latency_us.p50:t}, p95 {summary.latency_us.p95:t}, "
                 "p99 {summary.latency_us.p99:t}, max {summary.latency_us.max:t}"}},
    {"service", {"p50 {summary.service_us.p50:t}, p95 {summary.service_us.p95:t}, "
                 "p99 {summary.service_us.p99:t} (latency above counts from the schedule)"}},
    {"failed", {"{summary.errors:n} requests", ", of which {summary.timeouts:n} timed out",
                "; the last: {last_error}"}},
    {"embed", {"{summary.split_us.embedding:t} of a mean {summary.latency_us.mean:t}"}},
    {"inside", {"the server: {summary.split_us.server:t} of a mean {summary.latency_us.mean:t}"}},
    {"inside", {"the index: {summary.split_us.index:t} of a mean {summary.latency_us.mean:t}"}},
    {"clients", {"{concurrency.speedup} times one client's throughput",
                 "; requests inside at once: {concurrency.overlap}",
                 "; serialised: {concurrency.serialised}"}},
    {"recall", {"{summary.recall:r} at {k}", ", {summary.recall_at_10:r} at 10",
                "; misses within rounding: {queries.rounding_misses:n}",
                "; repeated ids: {queries.repeated_ids:n}",
                "; queries that no row passes: {queries.empty:n}"}},
    {"memory", {"peak {memory.peak_rss_bytes:b}",
                "; anonymous {memory.anon_bytes:b}, file-backed {memory.file_bytes:b}"}},
    {"GPU", {"{engine_info.gpu}", ": peak {memory.peak_gpu_bytes:b}",
             ", transfer {build.transfer_seconds:s}", ", host shadow {memory.host_shadow_bytes:b}"}},
    {"CPU", {"{summary.cpu_util} cores busy",
             "; memory read {summary.mem_read_mb_s} MB/s, written {summary.mem_write_mb_s} MB/s"}},
    {"server", {"{summary.server_cpu_util} cores busy"}},
    {"write", {"rows {lifecycle.changed_rows}: insert {lifecycle.insert_seconds:s}, remove "
               "{lifecycle.remove_seconds:s}, then the next correct answer in "
               "{lifecycle.next_query_seconds:s}"}},
    {"mixed", {"{lifecycle.mixed.qps} queries/s beside {lifecycle.mixed.achieved_write_rate} of "
               "{lifecycle.write_rate:x} writes/s; p50 {lifecycle.mixed.latency_us.p50:t}, "
               "max {lifecycle.mixed.latency_us.max:t}",
               "; failed requests: {lifecycle.mixed.errors:n}"}},
    {"changed", {"recall {lifecycle.recall_after_writes:r}",
                 "; peak memory {lifecycle.peak_rss_bytes:b}"}},
    {"restart", {"reload {lifecycle.reload_seconds:s}, then rebuild and first answer "
                 "{lifecycle.rebuild_seconds:s}; recall {lifecycle.recall_after_restart:r}"}},
    {"status", {"{status}"}},
};

static const struct {
    const char *flag, *note;
} flags[] = {
    {"noisy", "QPS is uncertain by over 10%; use a quieter machine, or more --rounds"},
    {"short", "the time budget allowed fewer than 10,000 queries a round; raise --time"},
    {"few_queries", "only {queries.distinct} distinct queries were recycled, so caches may flatter "
                    "the engine"},
    {"near_ceiling", "the harness alone reaches {harness.ceiling_qps} queries/s, so it is over a "
                     "tenth of this time"},
    {"cpu_mismatch", "{summary.cpu_util} cores were busy, but {threads} x {engine_threads} threads "
                     "were claimed"},
    {"overloaded", "the engine fell behind the offered rate, so latency grows with a round's length"},
    {"errors", "{summary.errors} requests failed: they count in the latency, but not in QPS or recall"},
    {"writes_behind", "only {lifecycle.mixed.achieved_write_rate} writes a second were taken"},
    {"over_limit", "p99 held in the search for the rate, but not in the timed rounds"},
};
/* clang-format on */

/* Three significant digits or more, and never an exponent. */
static void add_number(GString *text, double value)
{
    int decimals = value == floor(value) ? 0 : 2 - (int)floor(log10(fabs(value)));
    g_string_append_printf(text, "%.*f", CLAMP(decimals, 0, 9), value);
}

static void add_time(GString *text, double microseconds)
{
    double unit = microseconds >= 1e6 ? 1e6 : microseconds >= 1e3 ? 1e3 : 1;
    add_number(text, microseconds / unit);
    g_string_append(text, unit == 1e6 ? " s" : unit == 1e3 ? " ms" : " us");
}

static void add_size(GString *text, double bytes)
{
    g_autofree char *size = g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_string_append(text, size);
}

static void add_quantity(GString *text, double value, char unit)
{
    if (unit == 't' || unit == 's')
        add_time(text, unit == 's' ? value * 1e6 : value);
    else if (unit == 'b')
        add_size(text, value);
    else if (unit == 'r') /* down, so that only a perfect recall reads 1.0000 */
        g_string_append_printf(text, "%.4f", floor(value * 1e4 + 1e-7) / 1e4);
    else
        add_number(text, value);
}

static void add_exactly(GString *text, const json_t *value)
{
    char *spelled = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(15));
    g_string_append(text, json_is_string(value) ? json_string_value(value) : spelled);
    free(spelled);
}

static bool add_value(GString *text, json_t *value, char unit)
{
    if (!value || json_is_null(value) || (json_is_object(value) && !json_object_size(value)) ||
        (unit == 'n' && json_number_value(value) == 0))
        return false;
    if (json_is_number(value) && unit != 'x')
        add_quantity(text, json_number_value(value), unit);
    else if (!json_is_object(value))
        add_exactly(text, value);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        g_string_append_printf(text, "%s%s=", at == json_object_iter(value) ? "" : " ",
                               json_object_iter_key(at));
        add_exactly(text, json_object_iter_value(at));
    }
    return true;
}

static char *fill(const char *template, const json_t *record)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(GStrv) pieces = g_strsplit_set(template, "{}", -1);
    for (size_t i = 0; pieces[i]; i++) {
        g_auto(GStrv) field = g_strsplit(pieces[i], ":", 2);
        if (i % 2 == 0)
            g_string_append(text, pieces[i]);
        else if (!add_value(text, vb_json_find(record, field[0]), field[1] ? field[1][0] : '\0'))
            return NULL;
    }
    return g_strdup(text->str);
}

void vb_print_case(const json_t *record)
{
    vb_progress_clear();
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autofree char *first = fill(lines[i].parts[0], record);
        if (!first)
            continue;
        printf("%-9s%s", lines[i].title, first);
        for (const char *const *part = lines[i].parts + 1; *part; part++) {
            g_autofree char *more = fill(*part, record);
            fputs(more ? more : "", stdout);
        }
        putchar('\n');
    }
}

void vb_note_case_flags(const json_t *record)
{
    const json_t *raised = json_object_get(record, "flags");
    fflush(stdout);
    for (size_t i = 0; i < json_array_size(raised); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(flags); j++)
            if (g_strcmp0(json_string_value(json_array_get(raised, i)), flags[j].flag) == 0) {
                g_autofree char *note = fill(flags[j].note, record);
                vb_note("%s: %s", flags[j].flag, note ? note : "see docs/measuring.md");
            }
}
