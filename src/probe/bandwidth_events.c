/* Finds the memory controllers in sysfs, and encodes their events as each unit's format says. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "probe/bandwidth.h"
#include "probe/procfs.h"

enum {
    CACHE_LINE = 64,
    MAX_EVENTS = 4
};

/* An event is the name of a file under events/, or the terms that such a file would hold. */
struct event_name {
    const char *text;
    enum vb_traffic_direction direction;
};

struct family {
    const char *unit; /* alone, or followed by _<number> */
    struct event_name events[MAX_EVENTS];
};

/* clang-format off */
#define READ(text) {text, VB_TRAFFIC_READ}
#define WRITE(text) {text, VB_TRAFFIC_WRITE}
/* clang-format on */

/* The first that is present serves alone: a machine may count the same traffic in two of them. */
static const struct family families[] = {
    {.unit = "uncore_imc",
     .events = {READ("cas_count_read_sch0"), READ("cas_count_read_sch1"),
                WRITE("cas_count_write_sch0"), WRITE("cas_count_write_sch1")}},
    {.unit = "uncore_imc", .events = {READ("cas_count_read"), WRITE("cas_count_write")}},
    {.unit = "uncore_imc", .events = {READ("data_reads"), WRITE("data_writes")}},
    {.unit = "uncore_imc_free_running", .events = {READ("data_read"), WRITE("data_write")}},
    {.unit = "amd_umc", .events = {READ("event=0x0a,rdwrmask=1"), WRITE("event=0x0a,rdwrmask=2")}},
};

/* The text of unit/folder/name<suffix> without its newline, or NULL. */
static char *read_text(const char *unit, const char *folder, const char *name, const char *suffix)
{
    return vb_procfs_read("%s/%s/%s%s", unit, folder, name, suffix);
}

/* Spreads `value`, low bits first, over the positions of a format like "config:0-7,32-35". */
static bool place_bits(const char *format, uint64_t value, uint64_t config[3])
{
    static const char *const fields[] = {"config:", "config1:", "config2:"};
    for (size_t field = 0; field < G_N_ELEMENTS(fields); field++) {
        if (!g_str_has_prefix(format, fields[field]))
            continue;
        struct vb_number_list bits;
        if (!vb_procfs_list(format + strlen(fields[field]), &bits))
            return false;
        for (unsigned i = 0; i < bits.count; i++, value >>= 1) {
            if (bits.items[i] > 63)
                return false;
            config[field] |= (value & 1) << bits.items[i];
        }
        return value == 0;
    }
    return false;
}

static bool encode(const char *unit, const char *text, uint64_t config[3], struct vb_error *error)
{
    g_auto(GStrv) terms = g_strsplit(text, ",", -1);
    for (char **term = terms; *term; term++) {
        char *equals = strchr(*term, '='), *end = "";
        if (equals)
            *equals = '\0';
        uint64_t value = equals ? strtoull(equals + 1, &end, 0) : 1;
        g_autofree char *format = read_text(unit, "format", *term, "");
        if (*end || !format || !place_bits(format, value, config))
            return VB_UNSUPPORTED(error, "%s: cannot encode '%s' of the event '%s'", unit, *term,
                                  text);
    }
    return true;
}

static bool read_scale(const char *unit, const char *name, double *bytes, struct vb_error *error)
{
    g_autofree char *scale = read_text(unit, "events", name, ".scale");
    g_autofree char *measure = read_text(unit, "events", name, ".unit");
    *bytes = scale ? g_ascii_strtod(scale, NULL) * 0x1p20 : CACHE_LINE;
    if (scale && (!(*bytes > 0) || g_strcmp0(measure, "MiB") != 0))
        return VB_UNSUPPORTED(error, "%s: the event %s has the unknown scale '%s %s'", unit, name,
                              scale, measure ? measure : "");
    return true;
}

static char *event_terms(const char *unit, const struct event_name *name)
{
    return strchr(name->text, '=') ? g_strdup(name->text)
                                   : read_text(unit, "events", name->text, "");
}

static bool add_unit(GArray *events, const char *unit, const struct family *family,
                     struct vb_error *error)
{
    g_autofree char *type_text = read_text(unit, ".", "type", "");
    g_autofree char *cpumask = read_text(unit, ".", "cpumask", "");
    struct vb_number_list cpus;
    guint64 type;
    if (!vb_procfs_list(cpumask, &cpus) || !type_text ||
        !g_ascii_string_to_unsigned(type_text, 10, 0, UINT32_MAX, &type, NULL))
        return VB_UNSUPPORTED(error, "%s: cannot read its type and cpumask", unit);
    for (size_t i = 0; i < MAX_EVENTS && family->events[i].text; i++) {
        const struct event_name *name = &family->events[i];
        struct vb_traffic_event event = {.type = (uint32_t)type, .direction = name->direction};
        g_autofree char *terms = event_terms(unit, name);
        if (!terms)
            return VB_UNSUPPORTED(error, "%s: the event %s is missing", unit, name->text);
        if (!encode(unit, terms, event.config, error) ||
            !read_scale(unit, name->text, &event.bytes_per_count, error))
            return false;
        for (unsigned cpu = 0; cpu < cpus.count; cpu++) {
            event.cpu = cpus.items[cpu];
            g_array_append_val(events, event);
        }
    }
    return true;
}

static bool is_member(const char *unit, const char *name, const struct family *family)
{
    g_autofree char *pattern = g_strconcat("^", family->unit, "(_[0-9]+)?$", NULL);
    if (!g_regex_match_simple(pattern, name, 0, 0))
        return false;
    g_autofree char *terms = event_terms(unit, &family->events[0]);
    return terms != NULL;
}

GArray *vb_traffic_events(const char *pmus, const char **source, struct vb_error *error)
{
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct vb_traffic_event));
    g_autoptr(GDir) folder = g_dir_open(pmus, 0, NULL);
    for (size_t i = 0; folder && i < G_N_ELEMENTS(families); i++) {
        g_dir_rewind(folder);
        for (const char *name; (name = g_dir_read_name(folder));) {
            g_autofree char *unit = g_build_filename(pmus, name, NULL);
            if (is_member(unit, name, &families[i]) && !add_unit(events, unit, &families[i], error))
                return NULL;
        }
        if (events->len) {
            *source = families[i].unit;
            return g_steal_pointer(&events);
        }
    }
    vb_error_set(error, VB_ERROR_UNSUPPORTED,
                 "%s has no memory controller counters: virtual machines hide them, and AMD's "
                 "need Zen 4 or later, and Linux 6.8 with the amd_uncore module",
                 pmus);
    return NULL;
}
