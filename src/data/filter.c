#include "data/filter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "data/predicate.h"
#include "data/share.h"
#include "data/table.h"
#include "data/tags.h"
#include "formats/rows.h"
#include "probe/machine.h"

const char *const vb_filter_kind_names[] = {"none", "uniform", "skewed", "predicate", "tags", NULL};

struct parsed {
    enum vb_filter_kind kind;
    double share;
    uint64_t seed;
    char **files;
    struct vb_predicate *predicate;
};

static void parsed_free(struct parsed *parsed)
{
    g_strfreev(parsed->files);
    vb_predicate_free(parsed->predicate);
}

#define AUTO_PARSED __attribute__((cleanup(parsed_free))) struct parsed

static char **split_names(const char *text, const char *separator)
{
    char **names = g_strsplit(text, separator, -1);
    for (char **name = names; *name; name++)
        g_strstrip(*name);
    return names;
}

static bool parse_share(const char *text, struct parsed *parsed, struct vb_error *error)
{
    g_auto(GStrv) parts = split_names(text, ":");
    size_t count = g_strv_length(parts);
    bool is_percent = count && g_str_has_suffix(parts[0], "%");
    /* As an exponent, so that 0.1% is the very same number as 0.001. */
    g_autofree char *number =
        is_percent ? g_strconcat(g_strchomp(g_strdelimit(parts[0], "%", ' ')), "e-2", NULL)
                   : g_strdup(parts[0]);
    if (count < 1 || count > 2 || !vb_parse_real(number, &parsed->share) ||
        !(parsed->share > 0 && parsed->share <= 1))
        return VB_BAD_USAGE(error, "the share must be above 0 and at most 1, as in 0.01 or 1%%");
    return count == 1 || vb_parse_count(parts[1], &parsed->seed) ||
           VB_BAD_USAGE(error, "the seed after the share must be a whole number");
}

static bool parse_kind(const char *text, struct parsed *parsed, struct vb_error *error)
{
    static const char *const kinds[] = {"none", "uniform", "skewed", "tags", NULL};
    size_t length = strcspn(text, ": \t=<>!(\"'");
    if (text[length] && text[length] != ':') {
        parsed->kind = VB_FILTER_PREDICATE;
        return (parsed->predicate = vb_predicate_parse(text, error));
    }
    g_autofree char *word = g_ascii_strdown(text, (gssize)length);
    const char *rest = text[length] ? text + length + 1 : "";
    if (!g_strv_contains(kinds, word)) {
        vb_error_unknown_name(error, "kind", word, kinds);
        return false;
    }
    while (strcmp(vb_filter_kind_names[parsed->kind], word) != 0)
        parsed->kind++;
    if (parsed->kind == VB_FILTER_NONE)
        return !*rest || VB_BAD_USAGE(error, "nothing follows 'none'");
    if (parsed->kind != VB_FILTER_TAGS)
        return parse_share(rest, parsed, error);
    parsed->files = split_names(rest, ",");
    return g_strv_length(parsed->files) == 2 ||
           VB_BAD_USAGE(error, "two files are needed, as in tags:base.spmat,query.spmat");
}

static bool parse(const char *text, struct parsed *parsed, struct vb_error *error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text ? text : "none"));
    if (parse_kind(trimmed, parsed, error))
        return true;
    vb_error_prefix(error, "filter '%.200s'", trimmed);
    return false;
}

bool vb_filter_check(const char *text, enum vb_filter_kind *kind, struct vb_error *error)
{
    AUTO_PARSED parsed = {0};
    bool ok = parse(text, &parsed, error);
    if (kind)
        *kind = parsed.kind;
    return ok;
}

char **vb_filter_inputs(const struct vb_filter_spec *spec)
{
    AUTO_PARSED parsed = {0};
    struct vb_error ignored;
    if (parse(spec->text, &parsed, &ignored) && parsed.files)
        return g_steal_pointer(&parsed.files);
    char **files = g_new0(char *, 2);
    if (parsed.predicate && spec->attributes)
        files[0] = vb_file_path(spec->attributes);
    return files;
}

/* A table with rows to spare is out of step with the vectors, unless they are a file's prefix. */
static bool fits_base(const struct vb_matrix *base, uint64_t rows)
{
    if (rows <= base->rows || !base->name)
        return rows == base->rows;
    VB_AUTO_READER reader = {0};
    struct vb_error ignored;
    return vb_reader_open(&reader, base->name, VB_CONTENT_BASE, 0, &ignored) &&
           vb_reader_count(&reader, &ignored) && reader.rows == rows;
}

static bool refuse_length(const char *path, uint64_t rows, const struct vb_matrix *base,
                          struct vb_error *error)
{
    return VB_FAIL(error,
                   "%s: has %" PRIu64 " rows for %" PRIu64 " vectors; it needs one for each"
                   " vector of %s, in the same order",
                   path, rows, base->rows, base->name ? base->name : "the base");
}

struct scan {
    struct vb_predicate *predicate;
    struct vb_filter *filter;
    uint64_t rows;
};

static bool scan_header(void *context, const char *const *names, size_t count,
                        struct vb_error *error)
{
    return vb_predicate_bind(((struct scan *)context)->predicate, names, count, error);
}

static bool scan_row(void *context, const char *const *cells, struct vb_error *error)
{
    struct scan *scan = context;
    uint64_t row = scan->rows++;
    bool passes = false;
    if (row >= scan->filter->rows)
        return true;
    if (!vb_predicate_test(scan->predicate, cells, &passes, error))
        return false;
    scan->filter->bits[row / 8] |= passes << (row % 8);
    return true;
}

static char *attributes_beside(const struct vb_matrix *base)
{
    VB_AUTO_FILE_NAME file = {0};
    struct vb_error ignored;
    bool is_hdf5 = base->name &&
                   vb_file_name_parse(&file, base->name, VB_CONTENT_BASE, false, &ignored) &&
                   file.suffix->format == &vb_format_hdf5;
    return is_hdf5 ? g_strdup(file.path) : NULL;
}

static bool apply_predicate(struct vb_filter *filter, const struct vb_filter_spec *spec,
                            struct vb_predicate *predicate, const struct vb_matrix *base,
                            struct vb_error *error)
{
    g_autofree char *path = spec->attributes ? g_strdup(spec->attributes) : attributes_beside(base);
    if (!path)
        return VB_BAD_USAGE(error, "filter '%.200s' needs a table: give --attributes FILE",
                            spec->text);
    g_auto(GStrv) names = spec->columns ? split_names(spec->columns, ",") : NULL;
    uint64_t filled_rows = 0;
    /* A line of empty cells is a gap in the sheet or a row with nothing set: the count decides. */
    for (int keep_empty = 0; keep_empty <= 1; keep_empty++) {
        struct scan scan = {predicate, filter, 0};
        struct vb_table_visitor visitor = {scan_header, scan_row, &scan};
        memset(filter->bits, 0, filter->stride);
        if (!vb_table_read(path, names, keep_empty, &visitor, error))
            return false;
        if (fits_base(base, scan.rows))
            return vb_predicate_check_spelling(predicate, error);
        filled_rows = keep_empty ? filled_rows : scan.rows;
    }
    return refuse_length(path, filled_rows, base, error);
}

static bool make_bitset(struct vb_filter *filter, const struct vb_filter_spec *spec,
                        const struct parsed *parsed, const struct vb_matrix *base,
                        enum vb_metric metric, struct vb_error *error)
{
    filter->bits = vb_alloc(filter->stride, 1, error);
    if (!filter->bits)
        return false;
    memset(filter->bits, 0, filter->stride);
    uint64_t count = MIN(base->rows, (uint64_t)fmax(1, round(parsed->share * (double)base->rows)));
    if (parsed->predicate ? !apply_predicate(filter, spec, parsed->predicate, base, error)
        : parsed->kind == VB_FILTER_UNIFORM
            ? !vb_share_uniform(base, count, parsed->seed, filter->bits, error)
            : !vb_share_skewed(base, metric, count, parsed->seed, filter->bits, error))
        return false;
    uint64_t passing = 0;
    for (size_t i = 0; i < filter->stride; i++)
        passing += __builtin_popcount(filter->bits[i]);
    filter->selectivity = (double)passing / (double)base->rows;
    XXH128_hash_t hash = XXH3_128bits_withSeed(filter->bits, filter->stride, base->rows);
    g_snprintf(filter->identity, sizeof filter->identity, "%016" PRIx64 "%016" PRIx64, hash.high64,
               hash.low64);
    return passing || VB_FAIL(error, "filter '%.200s': no row passes", spec->text);
}

static bool make_tags(struct vb_filter *filter, char **files, const struct vb_matrix *base,
                      uint64_t queries, struct vb_error *error)
{
    uint64_t rows = 0;
    return vb_tags_load(filter, files[0], files[1], queries, &rows, error) &&
           (fits_base(base, rows) || refuse_length(files[0], rows, base, error));
}

bool vb_filter_make(struct vb_filter *filter, const struct vb_filter_spec *spec,
                    const struct vb_matrix *base, uint64_t queries, enum vb_metric metric,
                    struct vb_error *error)
{
    const size_t cache_line = 64;
    AUTO_PARSED parsed = {0};
    *filter = (struct vb_filter){.selectivity = 1, .rows = base->rows, .groups = 1};
    filter->stride = vb_round_up(vb_divide_up(base->rows, 8), cache_line);
    if (!parse(spec->text, &parsed, error))
        return false;
    filter->kind = parsed.kind;
    if (parsed.kind == VB_FILTER_NONE ||
        (parsed.files ? make_tags(filter, parsed.files, base, queries, error)
                      : make_bitset(filter, spec, &parsed, base, metric, error)))
        return true;
    vb_filter_free(filter);
    return false;
}

void vb_filter_free(struct vb_filter *filter)
{
    free(filter->group_of_query);
    free(filter->bits);
    vb_tags_free(filter->tags);
    *filter = (struct vb_filter){0};
}

void vb_filter_write_group(const struct vb_filter *filter, size_t group, uint8_t *bits)
{
    if (filter->bits) {
        memcpy(bits, filter->bits + group * filter->stride, filter->stride);
        return;
    }
    memset(bits, filter->tags ? 0 : 0xff, filter->stride);
    if (filter->tags)
        vb_tags_select(filter->tags, group, 0, filter->rows, bits);
}

uint64_t vb_filter_write_rows(const struct vb_filter *filter, size_t group, uint64_t first,
                              uint64_t count, uint8_t *bits)
{
    size_t size = vb_divide_up(count, 8), shift = first % 8;
    if (!filter->bits) {
        memset(bits, 0, size);
        return vb_tags_select(filter->tags, group, first, first + count, bits);
    }
    const uint8_t *from = filter->bits + group * filter->stride + first / 8;
    uint64_t passing = 0;
    for (size_t i = 0; i < size; i++) {
        uint64_t wanted = MIN(count - 8 * i, 8);
        unsigned pair = from[i] | (shift + wanted > 8 ? from[i + 1] << 8 : 0);
        bits[i] = pair >> shift & ((1U << wanted) - 1);
        passing += __builtin_popcount(bits[i]);
    }
    return passing;
}

bool vb_filter_expand(struct vb_filter *filter, struct vb_error *error)
{
    if (filter->bits || !filter->tags)
        return true;
    uint64_t size = filter->groups * filter->stride;
    if (size > vb_memory_available() / 2)
        return VB_UNSUPPORTED(error,
                              "the bitsets of %zu different tag sets need %" PRIu64
                              " MiB, over half of the free memory; use fewer queries",
                              filter->groups, size >> 20);
    uint8_t *bits = vb_alloc(size, 1, error);
    if (!bits)
        return false;
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t group = 0; group < filter->groups; group++)
        vb_filter_write_group(filter, group, bits + group * filter->stride);
    filter->bits = bits;
    return true;
}
