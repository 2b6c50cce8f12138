/* The dispatch table. Each kernel is written once, over the vector layer of simd_*.h, and compiled
 * for every instruction set by the file of its name. No pointer needs alignment unless it says
 * so. */
#ifndef VB_KERNELS_KERNELS_H
#define VB_KERNELS_KERNELS_H

#include "vecbench/matrix.h"

/* A CPU that has one of these has those before it. */
enum vb_isa {
    VB_ISA_SCALAR, /* portable C */
#ifdef __aarch64__
    VB_ISA_NEON,
    VB_ISA_DOTPROD, /* NEON with SDOT and UDOT */
#else
    VB_ISA_AVX2,   /* with FMA and F16C */
    VB_ISA_AVX512, /* F, BW, DQ, VL and VNNI */
#endif
    VB_ISA_COUNT
};

/* A tile holds the sums between a strip of 6 rows and a panel of 64. A panel is transposed: the
 * first 32-bit word of each of its rows, then the second of each, and so on. */
enum {
    VB_STRIP = 6,
    VB_PANEL = 64
};

enum vb_sum {
    VB_SUM_PRODUCT,
    VB_SUM_SQUARED_DIFFERENCE,
    VB_SUM_ABSOLUTE_DIFFERENCE,
    VB_SUM_LARGEST_DIFFERENCE, /* float32 kernels only */
    VB_SUM_PAIR_PRODUCT,       /* likewise, if vb_has_pair_product: each word is two bfloat16 */
    VB_SUM_POWERED_DIFFERENCE, /* power_sums only */
    VB_SUM_DIFFERING_BITS,     /* byte_sum and row_sums only, where `dim` counts bytes */
};

/* The floats that kernels widen as they load them. */
enum vb_real {
    VB_REAL_F32,
    VB_REAL_F16,
    VB_REAL_BF16,
};

struct vb_row_list {
    const void *data;
    ptrdiff_t stride;      /* in bytes */
    const uint32_t *picks; /* NULL, or the stored row that stands in each place */
    size_t count, dim;
    enum vb_real type;
};

enum {
    VB_SCALED_LINES = 4
};

/* How sums go into an output with dense rows. */
struct vb_blend {
    float alpha, beta;
    enum vb_real type;
    ptrdiff_t row_stride; /* of out, in bytes */
};

/* Sums over one-byte codes. A panel's codes are unsigned, with zero at 128. */
enum vb_code_sum {
    VB_CODE_PRODUCT,        /* the strip's codes are signed, within 127 */
    VB_CODE_FAST_PRODUCT,   /* the same, within `fast_product_limit` */
    VB_CODE_MINIMUM,        /* the sum of the smaller codes, which gives L1; unsigned */
    VB_CODE_DIFFERING_BITS, /* raw bytes */
};

/* How to turn x * gain - centre into codes. */
struct vb_quantizer {
    const float *centre;
    float gain;
    float limit;                /* codes lie in [-limit, min(limit, 127)] */
    float min_scale, max_scale; /* the scale is the largest magnitude / limit, within these */
    uint8_t zero;               /* the byte that stands for 0 */
};

struct vb_quantized {
    float scale;
    float squared_norm;     /* of x * gain - centre */
    float squared_residual; /* of what the codes miss */
};

/* A tile's estimates are panel.bias - strip.scale * panel.scale * sum. One is a hit unless it is
 * above strip.limit + strip.norm * panel.max_residual + strip.residual * panel.max_norm. */
struct vb_panel_terms {
    float scale[VB_PANEL], bias[VB_PANEL];
    float max_norm, max_residual, max_slack;
};

struct vb_strip {
    const uint8_t *codes; /* VB_STRIP rows of `words` words, interleaved word by word */
    unsigned count;       /* rows in use */
    int32_t code_total[VB_STRIP];
    float scale[VB_STRIP], norm[VB_STRIP], residual[VB_STRIP], limit[VB_STRIP];
};

struct vb_panels {
    const uint8_t *codes; /* aligned to 64 bytes */
    const struct vb_panel_terms *terms;
    const uint64_t *allowed; /* a mask for each panel, or NULL */
    size_t words;            /* 32-bit words of codes in a row */
};

struct vb_hits {
    float estimate[VB_STRIP][VB_PANEL] __attribute__((aligned(64)));
    uint64_t mask[VB_STRIP];
};

/* Sketches are multiplied as codes are, and strip.tail * panel.tail comes off the estimate. */
struct vb_sketch_terms {
    float scale[VB_PANEL], bias[VB_PANEL], tail[VB_PANEL];
};

struct vb_sketch_strip {
    const uint8_t *codes;
    const uint8_t *whole_codes; /* of the same queries, which a sift fetches meanwhile */
    size_t whole_size;
    unsigned count;
    int32_t code_total[VB_STRIP];
    float scale[VB_STRIP], tail[VB_STRIP], limit[VB_STRIP];
};

struct vb_sketch_panels {
    const uint8_t *codes;
    const struct vb_sketch_terms *terms;
    const uint64_t *allowed; /* a mask for each panel */
    size_t words, count;
};

enum {
    VB_PAIR_PADDING = 16 /* valid pairs, and room for their sums, follow the last one */
};

struct vb_survivor {
    uint16_t row, query;
};

/* Queries and rows lie as unpack_panel leaves them, and queries are padded with zeros. */
struct vb_survivors {
    const struct vb_survivor *pairs;
    size_t count;
    const uint8_t *queries, *rows;
    const int32_t *code_total; /* of each query */
    size_t words;
};

/* A float32 tile's row passes unless sum * gain * weight - error * length is above `limit`. */
struct vb_gate {
    const float *weight, *length; /* VB_PANEL values each, or NULL for 1 and for 0 */
    float gain, error, limit;
};

/* Rows of 7-bit values, stored one after another. With `levels` a byte holds two 4-bit indexes
 * into it: of each 128 values, the first 64 are in low halves and the others in high halves. */
struct vb_code_query {
    const uint8_t *values; /* 7-bit, or signed for a product; as many as a row has room for */
    const uint8_t *codes;
    size_t stride;         /* a multiple of 64 */
    const uint8_t *levels; /* 16 values, or NULL */
    bool product;
};

struct vb_kernels {
    enum vb_isa isa;
    int fast_product_limit;

    /* Conversions round to nearest, ties to even, and check nothing. */
    void (*to_float32)(enum vb_dtype dtype, const void *from, float *to, size_t count);
    void (*to_float64)(enum vb_dtype dtype, const void *from, double *to, size_t count);
    void (*from_bfloat16)(const void *from, float *to, size_t count);
    void (*to_float16)(const float *from, void *to, size_t count);
    void (*to_bfloat16)(const float *from, void *to, size_t count);

    /* The sums that define truth: the same bits on every instruction set. Element i goes to
     * partial sum i % 32; those are then folded in halves. `dtype` is float32 or float64. */
    double (*float64_sum)(enum vb_sum sum, const void *a, const void *b, enum vb_dtype dtype,
                          size_t dim);
    /* Exact, for up to 65,536 bytes. */
    int64_t (*byte_sum)(enum vb_sum sum, const void *a, const void *b, bool is_signed, size_t dim);

    /* These sum in any order. */
    float (*float32_sum)(enum vb_sum sum, const float *a, const float *b, size_t dim);
    /* `a`, which is float32 or else bits, against each row. A product also gives the rows' squared
     * lengths, unless `squares` is NULL. */
    void (*row_sums)(enum vb_sum sum, const void *a, const struct vb_row_list *rows, float *sums,
                     float *squares);
    void (*power_sums)(float power, const float *a, const struct vb_row_list *rows, float *sums);
    /* to = sums^(1 / power), and to = alpha * sums + beta * old, where `old` may be NULL or `to`.
     */
    void (*root)(const float *sums, float power, float *to, size_t count);
    void (*blend)(const float *sums, float alpha, const float *old, float beta, float *to,
                  size_t count);
    /* The first rows and columns of a tile, onto `out`, which is not read if beta is 0. */
    void (*blend_tile)(const struct vb_blend *blend, const float *tile, size_t rows, size_t columns,
                       void *out);
    /* sums[j] += factors[i] * line i's element j, for VB_SCALED_LINES lines, `stride` bytes apart.
     * `sums` has room for whole vectors. */
    void (*add_scaled_lines)(const float *factors, const void *lines, ptrdiff_t stride,
                             enum vb_real type, size_t count, float *sums);
    /* Deals a line out as one word of each row of some panels, which lie `step` words apart, and
     * pads the last with zeros. A word is a float; or a 16-bit value of `low` and one of `high`,
     * which is NULL for zeros. */
    void (*pack_line)(enum vb_real type, const void *line, size_t count, float *to, size_t step);
    void (*pack_two_lines)(const void *low, const void *high, size_t count, float *to, size_t step);

    /* Transposes VB_PANEL rows of `words` 32-bit words into a panel. */
    void (*pack_panel)(const void *const *rows, size_t words, void *panel);
    /* The reverse: rows one after another, each at a multiple of 16 words. */
    void (*unpack_panel)(const void *panel, size_t words, void *rows);
    /* Fills, or with `resume` adds to, the first `count` rows of `tile`. */
    void (*float_tile)(enum vb_sum sum, const float *strip, size_t strip_stride, unsigned count,
                       const float *panel, size_t depth, bool resume, float *tile);
    uint64_t (*gate)(const float *sums, const struct vb_gate *gate);

    /* Writes `dim` codes, halves rounded away from zero. */
    struct vb_quantized (*quantize)(const struct vb_quantizer *quantizer, const float *x,
                                    size_t dim, uint8_t *codes);
    /* Returns the first panel in [first, end) that has a hit, and its hits; or else `end`.
     * The estimates are those of the last panel that it read. */
    size_t (*screen)(enum vb_code_sum sum, const struct vb_strip *strip,
                     const struct vb_panels *panels, size_t first, size_t end,
                     struct vb_hits *hits);
    /* Lists the pairs whose estimates are not above the limit, and returns how many there are. */
    size_t (*sift)(const struct vb_sketch_strip *strip, const struct vb_sketch_panels *panels,
                   struct vb_survivor *pairs);
    /* VB_CODE_FAST_PRODUCT for each pair. */
    void (*pair_products)(const struct vb_survivors *pairs, int32_t *sums);

    /* The squared distance to each of the rows named, or the negated product. */
    void (*code_keys)(const struct vb_code_query *query, const uint32_t *ids, size_t count,
                      float *keys);
    /* A row's 2 * stride values. */
    void (*expand_nibbles)(const uint8_t *row, size_t stride, const uint8_t *levels,
                           uint8_t *values);
    /* Adds a word to `count` ascending ones, and returns its position. */
    size_t (*insert_sorted)(uint64_t *words, size_t count, uint64_t word);

    bool (*all_whole)(const float *values, size_t count); /* and below 2^22 */
    size_t (*count_up_to)(const float *values, size_t count, float limit);
    /* Of `count` lines of VB_PANEL values, `stride` values apart. */
    void (*column_minima)(const float *lines, size_t stride, size_t count, float *minima);
    /* For a few values, as it compares every pair. Infinity if fewer than k are numbers. */
    float (*kth_least)(const float *values, size_t count, size_t k);
    size_t (*count_bits)(const uint64_t *words, size_t count);
};

/* The best that this CPU runs, capped by the environment variable VECBENCH_ISA. */
enum vb_isa vb_isa(void);
const struct vb_kernels *vb_kernels(void);

bool vb_has_pair_product(void);

/* Fails if VECBENCH_ISA names no instruction set; vb_isa() then sets no cap. */
bool vb_isa_check(struct vb_error *error);
const char *vb_isa_name(enum vb_isa isa);

/* One instruction set's table whatever the cap, or NULL if this CPU cannot run it. */
const struct vb_kernels *vb_kernels_for(enum vb_isa isa);

#endif
