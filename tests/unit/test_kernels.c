/* Every instruction set's kernels, on odd lengths, against the portable ones or plain loops. */
#include "check.h"

#include <glib.h>

#include "base/memory.h"
#include "base/random.h"
#include "kernels/kernels.h"

static const size_t lengths[] = {1, 3, 7, 8, 15, 16, 17, 31, 33, 63, 100, 129, 769};
static const struct vb_kernels *kernels, *portable;
static struct vb_random generator;

/* Runs with `dim` as each length in turn, and `nth` as its position. */
#define FOR_EACH_LENGTH()                                               \
    for (size_t nth = 0, dim = lengths[0]; nth < G_N_ELEMENTS(lengths); \
         dim = lengths[++nth % G_N_ELEMENTS(lengths)])

/* Exactly sized, so that AddressSanitizer sees any overrun. */
static float *random_floats(size_t count)
{
    float *values = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(4 * vb_random_unit(&generator) - 2);
    return values;
}

static uint8_t *random_bytes(size_t count, int low, int high)
{
    uint8_t *bytes = g_malloc(count);
    for (size_t i = 0; i < count; i++) {
        int value = low - 20 + (int)vb_random_below(&generator, high - low + 41);
        bytes[i] = (uint8_t)CLAMP(value, low, high); /* the extremes come up often */
    }
    return bytes;
}

static int signed_value(uint8_t byte)
{
    return (byte ^ 128) - 128;
}

static long double add_term(enum vb_sum sum, long double total, long double a, long double b)
{
    switch (sum) {
    case VB_SUM_PRODUCT:
        return total + a * b;
    case VB_SUM_SQUARED_DIFFERENCE:
        return total + (a - b) * (a - b);
    case VB_SUM_ABSOLUTE_DIFFERENCE:
        return total + fabsl(a - b);
    default:
        return fmaxl(total, fabsl(a - b));
    }
}

static long double plain_sum(enum vb_sum sum, const float *a, const float *b, size_t dim)
{
    long double total = 0;
    for (size_t i = 0; i < dim; i++)
        total = add_term(sum, total, a[i], b[i]);
    return total;
}

TEST(every_half_converts_both_ways)
{
    for (uint32_t bits = 0; bits < 65536; bits++) {
        uint16_t half = (uint16_t)bits, back = 0;
        int exponent = (half >> 10) & 31, fraction = half & 1023;
        float value = 0;
        kernels->to_float32(VB_FLOAT16, &half, &value, 1);
        if (exponent == 31 && fraction) {
            assert_true(isnan(value));
            continue;
        }
        double size = exponent == 31 ? INFINITY
                      : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                     : ldexp(fraction, -24);
        assert_true(value == (half >> 15 ? -size : size));
        kernels->to_float16(&value, &back, 1);
        assert_int_equal(back, half);
    }
}

TEST(narrowing_rounds_ties_to_even)
{
    const float values[] = {1 + 0x1p-11F, 1 + 0x3p-11F, 65519.99F, 65520, 0x1p-25F, 0x3p-25F};
    const float wide[] = {1 + 0x1p-8F, 1 + 0x3p-8F, -INFINITY};
    uint16_t got[6];
    kernels->to_float16(values, got, 6);
    assert_memory_equal(got, ((uint16_t[]){0x3c00, 0x3c02, 0x7bff, 0x7c00, 0, 2}), 12);
    kernels->to_bfloat16(wide, got, 3);
    assert_memory_equal(got, ((uint16_t[]){0x3f80, 0x3f82, 0xff80}), 6);
    FOR_EACH_LENGTH () {
        g_autofree float *floats = random_floats(dim), *back = g_new(float, dim);
        g_autofree uint16_t *ours = g_new(uint16_t, dim), *theirs = g_new(uint16_t, dim);
        kernels->to_float16(floats, ours, dim);
        portable->to_float16(floats, theirs, dim);
        assert_memory_equal(ours, theirs, 2 * dim);
        kernels->to_bfloat16(floats, ours, dim);
        kernels->from_bfloat16(ours, back, dim);
        for (size_t i = 0; i < dim; i++)
            check_near(back[i], floats[i], fabsf(floats[i]) * 0x1p-8);
    }
}

TEST(float64_sums_have_the_same_bits_everywhere)
{
    FOR_EACH_LENGTH () {
        g_autofree float *a = random_floats(dim), *b = random_floats(dim);
        g_autofree double *wide_a = g_new(double, dim), *wide_b = g_new(double, dim);
        kernels->to_float64(VB_FLOAT32, a, wide_a, dim);
        kernels->to_float64(VB_FLOAT32, b, wide_b, dim);
        for (int sum = VB_SUM_PRODUCT; sum <= VB_SUM_ABSOLUTE_DIFFERENCE; sum++) {
            double got = kernels->float64_sum(sum, a, b, VB_FLOAT32, dim);
            check_near(got, plain_sum(sum, a, b, dim), 1e-11);
            assert_true(got == portable->float64_sum(sum, a, b, VB_FLOAT32, dim));
            assert_true(got == kernels->float64_sum(sum, wide_a, wide_b, VB_FLOAT64, dim));
        }
    }
}

TEST(byte_sums_are_exact)
{
    FOR_EACH_LENGTH () {
        g_autofree uint8_t *a = random_bytes(dim, 0, 255), *b = random_bytes(dim, 0, 255);
        for (int sum = VB_SUM_PRODUCT; sum <= VB_SUM_ABSOLUTE_DIFFERENCE; sum++) {
            long double plain = 0, with_signs = 0;
            for (size_t i = 0; i < dim; i++) {
                plain = add_term(sum, plain, a[i], b[i]);
                with_signs = add_term(sum, with_signs, signed_value(a[i]), signed_value(b[i]));
            }
            assert_true(kernels->byte_sum(sum, a, b, false, dim) == plain);
            assert_true(kernels->byte_sum(sum, a, b, true, dim) == with_signs);
        }
    }
    g_autofree uint8_t *full = g_malloc(65536);
    memset(full, 255, 65536);
    assert_int_equal(kernels->byte_sum(VB_SUM_PRODUCT, full, full, false, 65536),
                     65536L * 255 * 255);
}

TEST(tiles_match_plain_sums)
{
    FOR_EACH_LENGTH () {
        g_autofree float *a = random_floats(VB_STRIP * dim), *b = random_floats(VB_PANEL * dim);
        g_autofree float *panel = g_new(float, VB_PANEL *dim);
        const void *rows[VB_PANEL];
        for (size_t i = 0; i < VB_PANEL; i++)
            rows[i] = b + i * dim;
        kernels->pack_panel(rows, dim, panel);
        for (int sum = VB_SUM_PRODUCT; sum <= VB_SUM_LARGEST_DIFFERENCE; sum++) {
            unsigned count = 1 + (nth + sum) % VB_STRIP;
            size_t half = dim / 2;
            float tile[VB_STRIP][VB_PANEL];
            kernels->float_tile(sum, a, dim, count, panel, half, false, *tile);
            kernels->float_tile(sum, a + half, dim, count, panel + half * VB_PANEL, dim - half,
                                true, *tile);
            for (size_t r = 0; r < count; r++)
                for (size_t i = 0; i < VB_PANEL; i++)
                    check_near(tile[r][i], plain_sum(sum, a + r * dim, rows[i], dim), 1e-5 * dim);
        }
    }
}

TEST(row_lists_match_plain_sums)
{
    static const uint32_t picks[] = {30, 2, 2, 17, 0, 36, 9};
    FOR_EACH_LENGTH () {
        size_t count = 1 + nth * 3, stride = dim + nth % 2;
        g_autofree float *a = random_floats(dim), *b = random_floats(37 * stride);
        g_autofree uint16_t *halves = g_new(uint16_t, 37 * stride);
        for (int type = VB_REAL_F32; type <= VB_REAL_BF16; type++) {
            if (type == VB_REAL_F16) {
                portable->to_float16(b, halves, 37 * stride);
                portable->to_float32(VB_FLOAT16, halves, b, 37 * stride);
            } else if (type == VB_REAL_BF16) {
                portable->to_bfloat16(b, halves, 37 * stride);
                portable->from_bfloat16(halves, b, 37 * stride);
            }
            struct vb_row_list rows = {type ? (void *)halves : b,
                                       (ptrdiff_t)stride * (type ? 2 : 4),
                                       count <= G_N_ELEMENTS(picks) ? picks : NULL,
                                       count,
                                       dim,
                                       type};
            g_autofree float *sums = g_new(float, count), *squares = g_new(float, count);
            for (int sum = VB_SUM_PRODUCT; sum <= VB_SUM_LARGEST_DIFFERENCE; sum++) {
                kernels->row_sums(sum, a, &rows, sums, sum == VB_SUM_PRODUCT ? squares : NULL);
                for (size_t i = 0; i < count; i++) {
                    const float *row = b + (rows.picks ? picks[i] : i) * stride;
                    check_near(sums[i], plain_sum(sum, a, row, dim), 1e-5 * dim);
                    check_near(kernels->float32_sum(sum, a, row, dim), sums[i], 1e-5 * dim);
                    check_near(squares[i], plain_sum(VB_SUM_PRODUCT, row, row, dim), 1e-5 * dim);
                }
            }
        }
    }
}

TEST(rows_of_bits_are_exact)
{
    static const size_t sizes[] = {1, 5, 8, 16, 20, 32, 64, 99};
    for (size_t n = 0; n < G_N_ELEMENTS(sizes); n++)
        FOR_EACH_LENGTH () {
            size_t size = sizes[n], count = dim, stride = size + (nth % 3 == 0);
            g_autofree uint8_t *a = random_bytes(size, 0, 255);
            g_autofree uint8_t *b = random_bytes(count * stride, 0, 255);
            g_autofree float *sums = g_new(float, count);
            const struct vb_row_list rows = {b, (ptrdiff_t)stride, .count = count, .dim = size};
            kernels->row_sums(VB_SUM_DIFFERING_BITS, a, &rows, sums, NULL);
            for (size_t i = 0; i < count; i++) {
                int bits = 0;
                for (size_t j = 0; j < size; j++)
                    bits += __builtin_popcount(a[j] ^ b[i * stride + j]);
                check_near(sums[i], bits, 0);
            }
        }
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

TEST(the_kth_least_is_that_of_a_sort)
{
    for (size_t count = 1; count <= VB_PANEL; count++) {
        g_autofree float *values = random_floats(count), *sorted = g_new(float, count);
        for (size_t i = 0; i < count; i++)
            sorted[i] = values[i] = roundf(8 * values[i]) + (float)(count % 3) * 20 - 20;
        qsort(sorted, count, sizeof *sorted, compare_floats);
        for (size_t k = 1; k <= count; k++)
            check_near(kernels->kth_least(values, count, k), sorted[k - 1], 0);
        values[count / 2] = NAN;
        assert_true(kernels->kth_least(values, count, count) == INFINITY);
    }
}

TEST(codes_round_halves_away_and_report_what_they_miss)
{
    const float origin[5] = {0}, halves[] = {127, 0.5F, -0.5F, 2.5F, 0.49999997F};
    struct vb_quantizer quantizer = {origin, 1, 127, 1e-9F, 1e9F, 0};
    uint8_t few[5];
    kernels->quantize(&quantizer, halves, 5, few);
    assert_memory_equal(few, ((int8_t[]){127, 1, -1, 3, 0}), 5);
    FOR_EACH_LENGTH () {
        g_autofree float *x = random_floats(dim), *centre = random_floats(dim);
        g_autofree uint8_t *codes = g_malloc(dim), *portable_codes = g_malloc(dim);
        quantizer = (struct vb_quantizer){centre, 0.5F, 127, 1e-9F, 1e9F, 128};
        struct vb_quantized got = kernels->quantize(&quantizer, x, dim, codes);
        portable->quantize(&quantizer, x, dim, portable_codes);
        assert_memory_equal(codes, portable_codes, dim);
        double norm = 0, residual = 0;
        for (size_t i = 0; i < dim; i++) {
            double value = x[i] * 0.5F - centre[i], miss = value - (codes[i] - 128.0) * got.scale;
            check_near(miss, 0, got.scale * 0.5001);
            norm += value * value;
            residual += miss * miss;
        }
        check_near(got.squared_norm, norm, 1e-5 * norm);
        check_near(sqrtf(got.squared_residual), sqrt(residual), 1e-6 * sqrt(norm));
    }
}

static int code_term(enum vb_code_sum sum, uint8_t strip, uint8_t panel)
{
    if (sum == VB_CODE_DIFFERING_BITS)
        return __builtin_popcount(strip ^ panel);
    return sum == VB_CODE_MINIMUM ? MIN(strip, panel) : signed_value(strip) * (panel - 128);
}

/* The sums of VB_STRIP queries with a panel's rows, all of `words` words. */
struct products {
    size_t words;
    uint8_t *strip, *panel, *queries;
    int32_t code_total[VB_STRIP], want[VB_STRIP][VB_PANEL];
};

static struct products random_products(enum vb_code_sum sum, size_t words)
{
    int limit = sum == VB_CODE_FAST_PRODUCT ? kernels->fast_product_limit : 127;
    size_t stride = vb_round_up(4 * words, 64);
    struct products made = {.words = words,
                            .strip = random_bytes(4 * words * VB_STRIP, -limit, MIN(limit, 127)),
                            .panel = random_bytes(4 * words * VB_PANEL, 0, 255),
                            .queries = g_malloc0(VB_STRIP * stride)};
    for (size_t r = 0; r < VB_STRIP; r++)
        for (size_t at = 0; at < 4 * words; at++) {
            uint8_t code = made.strip[4 * (at / 4 * VB_STRIP + r) + at % 4];
            made.queries[r * stride + at] = code;
            made.code_total[r] += signed_value(code);
            for (size_t i = 0; i < VB_PANEL; i++)
                made.want[r][i] +=
                    code_term(sum, code, made.panel[4 * (at / 4 * VB_PANEL + i) + at % 4]);
        }
    return made;
}

static void free_products(struct products *products)
{
    g_free(products->strip);
    g_free(products->panel);
    g_free(products->queries);
}

static void check_screen(enum vb_code_sum sum, size_t words, unsigned count)
{
    struct products products = random_products(sum, words);
    struct vb_strip strip = {.codes = products.strip, .count = count};
    struct vb_panel_terms terms = {0};
    int32_t(*want)[VB_PANEL] = products.want;
    for (size_t r = 0; r < VB_STRIP; r++) {
        strip.code_total[r] = products.code_total[r];
        strip.scale[r] = -1;
        strip.limit[r] = r < count ? (float)want[r][5] : -INFINITY;
    }
    for (size_t i = 0; i < VB_PANEL; i++)
        terms.scale[i] = 1;
    const uint64_t allowed = ~UINT64_C(0xf00);
    const struct vb_panels panels = {products.panel, &terms, &allowed, words};
    struct vb_hits hits;
    assert_int_equal(kernels->screen(sum, &strip, &panels, 0, 1, &hits), 0);
    for (size_t r = 0; r < count; r++)
        for (size_t i = 0; i < VB_PANEL; i++) {
            assert_true(hits.estimate[r][i] == (float)want[r][i]);
            assert_int_equal(hits.mask[r] >> i & 1, want[r][i] <= want[r][5] && (allowed >> i & 1));
        }
    free_products(&products);
}

TEST(code_tiles_are_exact)
{
    FOR_EACH_LENGTH ()
        for (int sum = VB_CODE_PRODUCT; sum <= VB_CODE_DIFFERING_BITS; sum++)
            check_screen(sum, dim, 1 + (nth + sum) % VB_STRIP);
}

/* Lists the pairs whose product, less the row's number, is not above that of row 5. */
static size_t check_sift(const struct products *products, struct vb_survivor *pairs)
{
    const uint64_t allowed = ~UINT64_C(0xf00);
    struct vb_sketch_terms terms = {0};
    struct vb_sketch_strip strip = {
        .codes = products->strip, .whole_codes = products->queries, .count = VB_STRIP - 1};
    for (size_t i = 0; i < VB_PANEL; i++)
        terms.scale[i] = 1, terms.tail[i] = (float)i;
    for (size_t r = 0; r < VB_STRIP; r++) {
        strip.code_total[r] = products->code_total[r];
        strip.scale[r] = -1, strip.tail[r] = 1, strip.limit[r] = (float)(products->want[r][5] - 5);
    }
    const struct vb_sketch_panels panels = {products->panel, &terms, &allowed, products->words, 1};
    size_t count = kernels->sift(&strip, &panels, pairs), seen = 0;
    for (size_t r = 0; r < strip.count; r++)
        for (int i = 0; i < VB_PANEL; i++)
            if ((allowed >> i & 1) && products->want[r][i] - i <= products->want[r][5] - 5) {
                assert_true(pairs[seen].query == r && pairs[seen].row == i);
                seen++;
            }
    assert_int_equal(count, seen);
    return count;
}

TEST(sifted_pairs_and_their_products_are_exact)
{
    FOR_EACH_LENGTH () {
        struct products products = random_products(VB_CODE_FAST_PRODUCT, dim);
        struct vb_survivor pairs[VB_STRIP * VB_PANEL + VB_PAIR_PADDING];
        int32_t sums[G_N_ELEMENTS(pairs)];
        g_autofree uint8_t *rows = g_malloc(VB_PANEL * vb_round_up(4 * dim, 64));
        size_t count = check_sift(&products, pairs);
        kernels->unpack_panel(products.panel, dim, rows);
        kernels->pair_products(
            &(struct vb_survivors){pairs, count, products.queries, rows, products.code_total, dim},
            sums);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(sums[i], products.want[pairs[i].query][pairs[i].row]);
        free_products(&products);
    }
}

TEST(scattered_codes_are_exact)
{
    FOR_EACH_LENGTH () {
        size_t stride = 64 * (1 + dim % 5);
        g_autofree uint8_t *levels = random_bytes(16, 0, 127),
                           *values = random_bytes(2 * stride, 0, 127);
        g_autofree uint32_t *ids = g_new(uint32_t, dim);
        g_autofree float *keys = g_new(float, dim);
        for (size_t i = 0; i < dim; i++)
            ids[i] = (uint32_t)vb_random_below(&generator, 9);
        for (int kind = 0; kind < 4; kind++) {
            bool nibbles = kind & 1, product = kind & 2;
            g_autofree uint8_t *codes = random_bytes(9 * stride, 0, nibbles ? 255 : 127);
            const struct vb_code_query query = {values, codes, stride, nibbles ? levels : NULL,
                                                product};
            kernels->code_keys(&query, ids, dim, keys);
            for (size_t i = 0; i < dim; i++) {
                int want = 0;
                for (size_t j = 0; j < stride << nibbles; j++) {
                    const uint8_t *row = codes + ids[i] * stride;
                    int value = nibbles
                                    ? levels[row[j / 128 * 64 + j % 64] >> (j / 64 % 2 * 4) & 15]
                                    : row[j];
                    want +=
                        product ? -value * values[j] : (value - values[j]) * (value - values[j]);
                }
                assert_true(keys[i] == (float)want);
            }
        }
    }
}

TEST(powers_and_roots_match_libm)
{
    FOR_EACH_LENGTH () {
        g_autofree float *a = random_floats(dim), *b = random_floats(dim);
        float power = 0.5F + (float)nth / 3, sum = 0, root = 0;
        double want = 0;
        a[dim / 2] = dim > 1 ? b[dim / 2] : a[0];
        for (size_t i = 0; i < dim; i++)
            want += pow(fabs((double)a[i] - b[i]), (double)power);
        kernels->power_sums(power, a, &(struct vb_row_list){b, .count = 1, .dim = dim}, &sum);
        kernels->root(&sum, power, &root, 1);
        check_near(sum, want, 3e-6 * want);
        check_near(root, pow(want, 1.0 / power), 6e-6 * root);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_converts_both_ways),
        cmocka_unit_test(narrowing_rounds_ties_to_even),
        cmocka_unit_test(float64_sums_have_the_same_bits_everywhere),
        cmocka_unit_test(byte_sums_are_exact),
        cmocka_unit_test(tiles_match_plain_sums),
        cmocka_unit_test(row_lists_match_plain_sums),
        cmocka_unit_test(rows_of_bits_are_exact),
        cmocka_unit_test(the_kth_least_is_that_of_a_sort),
        cmocka_unit_test(codes_round_halves_away_and_report_what_they_miss),
        cmocka_unit_test(code_tiles_are_exact),
        cmocka_unit_test(sifted_pairs_and_their_products_are_exact),
        cmocka_unit_test(scattered_codes_are_exact),
        cmocka_unit_test(powers_and_roots_match_libm),
    };
    int failures = 0;
    portable = vb_kernels_for(VB_ISA_SCALAR);
    for (int isa = VB_ISA_SCALAR; isa < VB_ISA_COUNT; isa++) {
        generator = vb_random_stream(1, isa);
        kernels = vb_kernels_for(isa);
        if (kernels)
            failures += cmocka_run_group_tests_name(vb_isa_name(isa), tests, NULL, NULL);
        else
            printf("skipped: this CPU has no %s\n", vb_isa_name(isa));
    }
    return failures;
}
