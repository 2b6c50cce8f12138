#include "exact/scan.h"

#include <glib.h>
#include <math.h>

#include "base/memory.h"
#include "exact/codes.h"
#include "exact/sift.h"

enum {
    BLOCK_BYTES = 192 << 10, /* codes that stay in cache while every strip passes over them */
    OPENING_PANELS = 16,
    MAX_OPENING_RANK = VB_PANEL * 3 / 4
};

/* The panels at the start of a scan, whose estimates give the first limits. */
struct opening {
    size_t panels, rank;
    struct vb_row_error error; /* the largest among their rows */
};

struct scan {
    const struct vb_workbench *bench;
    const struct vb_scan_range *range;
    struct vb_panels panels;
    float doubt;        /* a guess is the estimate plus this share of its error bound */
    float share_of_row; /* of the range, if rows lie in no order; otherwise 1 */
    struct opening opening;
};

/* A strip of queries on its way through the rows. */
struct lane {
    struct vb_strip strip;
    struct vb_shortlist **lists;
    size_t sift_from; /* the panel before which its limits are too high for sketches to pay */
};

static size_t strip_bytes(const struct vb_exact_index *index)
{
    return index->words * sizeof(uint32_t[VB_STRIP]);
}

size_t vb_scan_codes_scratch(const struct vb_exact_index *index, size_t count, bool sketched)
{
    return vb_divide_up(count, VB_STRIP) * (sizeof(struct lane) + strip_bytes(index)) +
           (sketched ? vb_sieve_scratch(index, count) : 4 * index->words);
}

static float strip_limit(const struct vb_shortlist *list)
{
    return list->gave_up ? -INFINITY : list->limit + list->bound.slack;
}

/* Each query's codes are also left in `row_codes`, `row_stride` apart. */
static void make_lane(struct lane *lane, struct vb_shortlist **lists, size_t count,
                      const struct vb_workbench *bench, uint8_t *codes, uint8_t *row_codes,
                      size_t row_stride)
{
    const struct vb_exact_index *index = bench->index;
    struct vb_strip *strip = &lane->strip;
    *lane = (struct lane){.strip = {.codes = codes, .count = count}, .lists = lists};
    memset(codes, 0, strip_bytes(index));
    for (size_t r = count; r < VB_STRIP; r++)
        strip->limit[r] = -INFINITY;
    for (size_t r = 0; r < count; r++, row_codes += row_stride) {
        struct vb_shortlist *list = lists[r];
        struct vb_bound bound = vb_codes_encode_query(index, &list->probe, list->floats, row_codes);
        vb_shortlist_start(list, bench, bound, index->errors != NULL);
        strip->code_total[r] = vb_strip_put(codes, r, row_codes, index->words);
        strip->scale[r] = bound.scale;
        strip->norm[r] = bound.norm;
        strip->residual[r] = bound.residual;
        strip->limit[r] = strip_limit(list);
    }
}

static float code_error(struct vb_bound bound, struct vb_row_error of_row)
{
    return bound.norm * of_row.residual + bound.residual * of_row.norm;
}

/* The row's slack is already taken off its estimate. */
static float guess_for(const struct scan *scan, struct vb_bound bound, struct vb_row_error of_row,
                       float estimate)
{
    return estimate + scan->doubt * code_error(bound, of_row) + (2 * of_row.slack + bound.slack);
}

static inline void add_hit(const struct scan *scan, struct vb_shortlist *list,
                           struct vb_bound bound, uint32_t row, float estimate)
{
    const struct vb_row_error *errors = scan->bench->index->errors;
    struct vb_row_error of_row = errors ? errors[row] : (struct vb_row_error){0};
    vb_shortlist_add(list, row, estimate - code_error(bound, of_row) - bound.slack,
                     guess_for(scan, bound, of_row, estimate));
}

/* No row from `end` on has been seen yet. */
static float share_seen(const struct scan *scan, uint64_t end)
{
    return MIN(1, (float)(end - scan->range->first) * scan->share_of_row);
}

static void prune_if_full(const struct scan *scan, struct lane *lane, size_t r, uint64_t end)
{
    struct vb_shortlist *list = lane->lists[r];
    if (list->count >= list->prune_at) {
        vb_shortlist_prune(list, scan->bench, end - scan->range->first, share_seen(scan, end));
        lane->strip.limit[r] = strip_limit(list);
    }
}

static uint64_t real_rows(const struct vb_scan_range *range, size_t panel)
{
    uint64_t left = range->end - panel * VB_PANEL;
    return left < VB_PANEL ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
}

static inline void add_hits(const struct scan *scan, struct lane *lane, size_t r, size_t panel,
                            uint64_t mask, const float *estimates)
{
    struct vb_shortlist *list = lane->lists[r];
    struct vb_bound bound = list->bound;
    for (mask &= real_rows(scan->range, panel); mask; mask &= mask - 1) {
        int i = __builtin_ctzll(mask);
        add_hit(scan, list, bound, panel * VB_PANEL + i, estimates[i]);
    }
    prune_if_full(scan, lane, r, (panel + 1) * VB_PANEL);
}

/* A list that starts with no limit takes in many rows, only to drop them. So the opening panels are
 * estimated first, under a limit that no row meets. The columns' least estimates belong to distinct
 * rows, so the one at the opening's rank gives a limit without a sort of all the estimates. */
static void scan_opening(const struct scan *scan, struct lane *lane, size_t first)
{
    const struct vb_kernels *kernels = vb_kernels();
    enum vb_code_sum sum = vb_codes_sum(scan->bench->index);
    const struct opening *opening = &scan->opening;
    struct vb_hits tiles[OPENING_PANELS];
    for (size_t r = 0; r < lane->strip.count; r++)
        lane->strip.limit[r] = -INFINITY;
    for (size_t p = 0; p < opening->panels; p++)
        kernels->screen(sum, &lane->strip, &scan->panels, first + p, first + p + 1, &tiles[p]);
    for (size_t r = 0; r < lane->strip.count; r++) {
        struct vb_shortlist *list = lane->lists[r];
        float minima[VB_PANEL];
        kernels->column_minima(tiles->estimate[r], sizeof *tiles / sizeof(float), opening->panels,
                               minima);
        float guess = guess_for(scan, list->bound, opening->error,
                                kernels->kth_least(minima, VB_PANEL, opening->rank));
        list->limit = guess < list->limit ? guess : list->limit;
        lane->strip.limit[r] = strip_limit(list);
        const struct vb_gate gate = {
            .gain = 1, .limit = lane->strip.limit[r] + code_error(list->bound, opening->error)};
        unsigned with_hits = 0;
        for (size_t p = 0; p < opening->panels; p++) {
            tiles[p].mask[r] = kernels->gate(tiles[p].estimate[r], &gate);
            with_hits |= (unsigned)(tiles[p].mask[r] != 0) << p;
        }
        for (; with_hits && !list->gave_up; with_hits &= with_hits - 1) {
            int p = __builtin_ctz(with_hits);
            add_hits(scan, lane, r, first + p, tiles[p].mask[r], tiles[p].estimate[r]);
        }
    }
}

static void scan_tiles(const struct scan *scan, struct lane *lane, size_t first, size_t end)
{
    const struct vb_kernels *kernels = vb_kernels();
    const struct vb_strip *strip = &lane->strip;
    enum vb_code_sum sum = vb_codes_sum(scan->bench->index);
    if (scan->opening.panels && first * VB_PANEL == scan->range->first) {
        scan_opening(scan, lane, first);
        first += scan->opening.panels;
    }
    struct vb_hits hits;
    for (size_t p = first; (p = kernels->screen(sum, strip, &scan->panels, p, end, &hits)) < end;
         p++) {
        unsigned with_hits = 0;
        for (unsigned r = 0; r < strip->count; r++)
            with_hits |= (unsigned)(hits.mask[r] != 0) << r;
        for (; with_hits; with_hits &= with_hits - 1) {
            int r = __builtin_ctz(with_hits);
            add_hits(scan, lane, r, p, hits.mask[r], hits.estimate[r]);
        }
    }
}

/* The test that the screen kernel makes of a tile, for the pairs that a sieve has left. */
static void add_survivors(const struct scan *scan, struct lane *lane, const struct vb_sieve *sieve,
                          size_t count)
{
    const struct vb_strip *strip = &lane->strip;
    float limit[VB_STRIP];
    for (size_t r = 0; r < VB_STRIP; r++)
        limit[r] = strip->limit[r] +
                   (strip->norm[r] * sieve->max_residual + strip->residual[r] * sieve->max_norm);
    for (size_t i = 0; i < count; i++) {
        size_t row = sieve->pairs[i].row, r = sieve->pairs[i].query;
        float estimate =
            sieve->bias[row] - (float)sieve->sums[i] * sieve->scale[row] * strip->scale[r];
        if (G_LIKELY(estimate > limit[r]))
            continue;
        add_hit(scan, lane->lists[r], lane->lists[r]->bound, sieve->first * VB_PANEL + row,
                estimate);
        prune_if_full(scan, lane, r, (sieve->first + sieve->panels) * VB_PANEL);
    }
}

static bool all_gave_up(const struct lane *lane)
{
    for (size_t r = 0; r < lane->strip.count; r++)
        if (!lane->lists[r]->gave_up)
            return false;
    return true;
}

/* Between visits, a list falls out of cache: asks for this lane's ends and the next one's heads. */
static void fetch_lists(const struct lane *lane, const struct lane *next)
{
    for (size_t r = 0; r < lane->strip.count; r++) {
        const struct vb_shortlist *list = lane->lists[r];
        __builtin_prefetch(list->lower + list->count);
        __builtin_prefetch(list->guess + list->count);
        __builtin_prefetch(list->row + list->count);
    }
    for (size_t r = 0; r < next->strip.count; r++)
        vb_prefetch_part(next->lists[r], sizeof *next->lists[r], 0, 1);
}

static void sift_block(const struct scan *scan, struct lane *lanes, size_t count,
                       struct vb_sieve *sieve, size_t first, size_t end)
{
    const struct vb_scan_range *range = scan->range;
    vb_sieve_move(sieve, first, end - first);
    for (size_t p = first; p < end; p++)
        sieve->allowed[p - first] =
            real_rows(range, p) & (range->allowed ? range->allowed[p] : UINT64_MAX);
    for (size_t s = 0; s < count; s++) {
        struct lane *lane = &lanes[s];
        size_t survivors = 0;
        vb_sieve_fetch_next(sieve, s, count);
        fetch_lists(lane, &lanes[MIN(s + 1, count - 1)]);
        if (all_gave_up(lane))
            continue;
        if (first < lane->sift_from) {
            scan_tiles(scan, lane, first, end);
        } else if (vb_sieve_sift(sieve, s, &lane->strip, &survivors)) {
            add_survivors(scan, lane, sieve, survivors);
        } else {
            lane->sift_from = end + (end - range->first / VB_PANEL) / 4;
            scan_tiles(scan, lane, first, end);
        }
    }
}

static struct opening plan_opening(const struct scan *scan, const struct vb_shortlist *list,
                                   size_t block)
{
    const struct vb_scan_range *range = scan->range;
    const struct vb_panel_terms *terms = scan->panels.terms;
    uint64_t end = MIN(range->first + MIN(block, OPENING_PANELS) * VB_PANEL, range->end);
    struct opening opening = {.rank =
                                  vb_shortlist_rank(list, scan->bench->k, share_seen(scan, end))};
    if (range->allowed || list->limit < INFINITY || opening.rank > MAX_OPENING_RANK)
        return opening;
    for (size_t p = range->first / VB_PANEL; p * VB_PANEL < end; p++, opening.panels++) {
        opening.error.norm = MAX(opening.error.norm, terms[p].max_norm);
        opening.error.residual = MAX(opening.error.residual, terms[p].max_residual);
        opening.error.slack = MAX(opening.error.slack, terms[p].max_slack);
    }
    return opening;
}

void vb_scan_codes(struct vb_shortlist **lists, size_t count, const struct vb_scan_range *range,
                   const struct vb_workbench *bench, void *scratch)
{
    const struct vb_exact_index *index = bench->index;
    size_t lane_count = vb_divide_up(count, VB_STRIP), row_stride = 0;
    struct vb_sieve sieve = {0};
    if (range->sketches) {
        sieve = vb_sieve_lay_out(index, range->sketches, count, scratch);
        scratch = (char *)scratch + vb_sieve_scratch(index, count);
        row_stride = vb_code_stride(index);
        memset(sieve.queries, 0, count * row_stride);
    }
    struct lane *lanes = scratch;
    uint8_t *codes = (uint8_t *)(lanes + lane_count);
    uint8_t *row_codes = range->sketches ? sieve.queries : codes + lane_count * strip_bytes(index);
    for (size_t s = 0, q = 0; s < lane_count; s++, q += VB_STRIP)
        make_lane(&lanes[s], lists + q, MIN(VB_STRIP, count - q), bench,
                  codes + s * strip_bytes(index), row_codes + q * row_stride, row_stride);
    if (range->sketches)
        vb_sieve_sketch_queries(&sieve, lists, count);

    /* The bound is the worst case, in which residuals line up with the vectors. They seldom do:
     * a real error is about 1 / sqrt(2 dim) of it. */
    struct scan scan = {
        bench, range, .panels = {index->codes, index->terms, range->allowed, index->words},
        .doubt = fminf(1, 3.5F / sqrtf((float)index->base.dim)),
        .share_of_row = range->shuffled ? 1 / (float)(range->end - range->first) : 1};
    size_t block = range->sketches ? sieve.block : vb_divide_up(BLOCK_BYTES, vb_panel_bytes(index));
    size_t end = vb_divide_up(range->end, VB_PANEL);
    scan.opening = plan_opening(&scan, *lists, block);
    for (size_t first = range->first / VB_PANEL; first < end; first += block) {
        if (range->sketches)
            sift_block(&scan, lanes, lane_count, &sieve, first, MIN(first + block, end));
        for (size_t s = 0; !range->sketches && s < lane_count; s++)
            if (!all_gave_up(&lanes[s]))
                scan_tiles(&scan, &lanes[s], first, MIN(first + block, end));
    }
}
