#include "engines/graph/scan.h"

#include <glib.h>

#include "base/memory.h"
#include "exact/rank.h"

enum {
    SAMPLED_WORDS = 512,
    SCAN_WORDS = 256,
    SCAN_ROWS = 1024
};

/* The bits of 64 rows, from row 64 * word on. */
static uint64_t filter_word(const uint8_t *filter, uint64_t rows, uint64_t word)
{
    uint64_t bits = UINT64_MAX, left = rows - 64 * word;
    if (filter && left >= 64)
        memcpy(&bits, filter + 8 * word, sizeof bits);
    else if (filter)
        memcpy(&bits, filter + 8 * word, vb_divide_up(left, 8));
    return left >= 64 ? bits : bits & ((UINT64_C(1) << left) - 1);
}

double vb_filter_share(const uint8_t *filter, uint64_t rows)
{
    if (!filter || !rows)
        return 1;
    uint64_t words = vb_divide_up(rows, 64), sample[SAMPLED_WORDS];
    size_t count = MIN(words, SAMPLED_WORDS);
    for (size_t i = 0, step = words * 1024 / count; i < count; i++)
        sample[i] = filter_word(filter, rows, i * step / 1024);
    return (double)vb_kernels()->count_bits(sample, count) / (double)MIN(rows, 64 * count);
}

static void make_room(struct vb_graph_scanner *scanner, size_t rows)
{
    if (rows <= scanner->room)
        return;
    scanner->room = rows;
    scanner->keys = g_renew(float, scanner->keys, rows);
    scanner->rows = g_renew(uint32_t, scanner->rows, rows);
    scanner->scored = g_renew(struct vb_scored, scanner->scored, 2 * rows);
    scanner->tally = g_renew(uint32_t, scanner->tally, rows + 1);
}

void vb_graph_scanner_free(struct vb_graph_scanner *scanner)
{
    g_free(scanner->keys);
    g_free(scanner->rows);
    g_free(scanner->scored);
    g_free(scanner->tally);
}

/* The nearest `width` nodes of a scan so far, among others, in the scanner's keys and rows. */
struct nearest {
    struct vb_graph_scanner *scanner;
    struct vb_walker *walker;
    size_t width, count;
    float limit;
};

/* Of the entries from `first` on, keeps those within the limit. */
static void keep_within(struct nearest *nearest, size_t first)
{
    float *keys = nearest->scanner->keys, limit = nearest->limit;
    uint32_t *rows = nearest->scanner->rows;
    size_t kept = first;
    for (size_t i = first; i < nearest->count; i++) {
        float key = keys[kept] = keys[i];
        rows[kept] = rows[i];
        kept += key <= limit;
    }
    nearest->count = kept;
}

/* A copy stands for its node, as in a walk, or one row's copies could fill the beam. */
static void keep_nodes(struct nearest *nearest, size_t first)
{
    struct vb_graph_scanner *scanner = nearest->scanner;
    const struct vb_graph *graph = nearest->walker->graph;
    size_t kept = first;
    for (size_t i = first; i < nearest->count; i++) {
        uint32_t row = scanner->rows[i];
        if ((graph->state[row] & (VB_ROW_ZERO | VB_ROW_REMOVED)) ||
            (graph->copies && !vb_walker_meets(nearest->walker, row = graph->node_of[row])))
            continue;
        scanner->keys[kept] = scanner->keys[i];
        scanner->rows[kept++] = row;
    }
    nearest->count = kept;
}

/* Leaves `width` entries, and any more that tie. */
static void cut(struct nearest *nearest)
{
    if (nearest->count <= nearest->width)
        return;
    nearest->limit = vb_cut_for(nearest->scanner->keys, nearest->count, nearest->width);
    keep_within(nearest, 0);
}

static void sort_and_truncate(struct nearest *nearest)
{
    struct vb_graph_scanner *scanner = nearest->scanner;
    for (size_t i = 0; i < nearest->count; i++)
        scanner->scored[i] = (struct vb_scored){scanner->keys[i], .id = scanner->rows[i]};
    vb_rank(scanner->scored, nearest->count, scanner->scored + scanner->room, scanner->tally);
    nearest->count = MIN(nearest->count, nearest->width);
    for (size_t i = 0; i < nearest->count; i++) {
        scanner->keys[i] = (float)scanner->scored[i].distance;
        scanner->rows[i] = (uint32_t)scanner->scored[i].id;
    }
}

/* Measures the `listed` rows that follow the entries. At most twice `width` entries remain. */
static void scan_rows(struct nearest *nearest, size_t listed)
{
    struct vb_graph_scanner *scanner = nearest->scanner;
    const struct vb_graph *graph = nearest->walker->graph;
    size_t first = nearest->count;
    vb_point_keys(&nearest->walker->point, scanner->rows + first, listed, scanner->keys + first);
    nearest->count += listed;
    if (nearest->limit < INFINITY)
        keep_within(nearest, first);
    if (graph->copies || graph->removed || graph->first_zero != VB_NO_ROW)
        keep_nodes(nearest, first);
    if (nearest->count <= 2 * nearest->width)
        return;
    cut(nearest);
    if (nearest->count > nearest->width + nearest->width / 2)
        sort_and_truncate(nearest);
}

/* Taking one bit from each word in turn lists the rows with no branch to mispredict. */
void vb_graph_scan(struct vb_graph_scanner *scanner, struct vb_walker *walker,
                   const uint8_t *filter, size_t width)
{
    uint64_t total = walker->graph->rows.rows, word_count = vb_divide_up(total, 64);
    uint64_t words[SCAN_WORDS];
    uint32_t starts[SCAN_WORDS];
    size_t listed = 0;
    struct nearest nearest = {scanner, walker, width, 0, INFINITY};
    make_room(scanner, MIN(total, 2 * width + SCAN_ROWS + SCAN_WORDS));
    if (walker->graph->copies)
        vb_walker_forget(walker);
    for (uint64_t first = 0; first < word_count; first += SCAN_WORDS) {
        size_t left = 0;
        for (uint64_t word = first; word < MIN(first + SCAN_WORDS, word_count); word++) {
            uint64_t bits = words[left] = filter_word(filter, total, word);
            starts[left] = (uint32_t)(64 * word);
            left += bits != 0;
        }
        while (left) {
            uint32_t *rows = scanner->rows + nearest.count;
            size_t kept = 0;
            for (size_t i = 0; i < left; i++) {
                uint64_t bits = words[i];
                rows[listed++] = starts[i] + (uint32_t)__builtin_ctzll(bits);
                words[kept] = bits &= bits - 1;
                starts[kept] = starts[i];
                kept += bits != 0;
            }
            left = kept;
            if (listed >= SCAN_ROWS) {
                scan_rows(&nearest, listed);
                listed = 0;
            }
        }
    }
    scan_rows(&nearest, listed);
    cut(&nearest);
    sort_and_truncate(&nearest);
    vb_beam_start(walker, nearest.count);
    for (; walker->count < nearest.count; walker->count++)
        walker->beam[walker->count] =
            vb_entry_make(scanner->keys[walker->count], scanner->rows[walker->count]);
}
