/* Finding a row's largest values. Part of table_body.h. */

enum {
    MOST_COUNTED =
        12 * VF_LANES, /* above this, counting each value's place loses to a radix sort */
    SUM_BLOCK = 4096   /* terms added in float32 before they go to a double */
};

VB_INLINE double sum_exponentials_as(enum vb_element type, const void *x, size_t count, float top,
                                     float scale)
{
    double total = 0;
    for (size_t first = 0; first < count; first += SUM_BLOCK) {
        vf sum = {0};
        EACH_VECTOR(MIN(SUM_BLOCK, count - first),
                    sum +=
                    keep_lanes(vf_exp2((load(type, x, first + i, lanes) - top) * scale), lanes, 0));
        total += vf_sum(sum);
    }
    return total;
}

static float in_powers_of_two(float scale)
{
    return MIN(scale * (float)M_LOG2E, FLT_MAX);
}

static double sum_exponentials(const void *x, enum vb_element type, size_t count, float top,
                               float scale)
{
    return FOR_TYPE(type, sum_exponentials_as, x, count, top, in_powers_of_two(scale));
}

static void exponentials(float *values, size_t count, float top, float scale)
{
    for (size_t i = 0; i < count; i += VF_LANES)
        vf_store(values + i, vf_exp2((vf_load(values + i) - top) * in_powers_of_two(scale)));
}

/* Integers in the order of the floats. NaN gets a place too, so that sorting stays a permutation.
 */
VB_INLINE vi order_keys(vf values)
{
    vi bits = (vi)(values + 0.0F); /* which turns -0 into 0 */
    return bits ^ (bits >> 31 & INT32_MAX);
}

/* A value's place is the number of others that beat it. This has no branch to mispredict. */
static void sort_by_counting(const struct vb_selection *s, size_t count)
{
    int32_t keys[MOST_COUNTED], places[MOST_COUNTED];
    for (size_t i = 0; i < count; i += VF_LANES)
        vf_store(keys + i, (vf)order_keys(vf_load(s->spare_values + i)));
    for (size_t i = 0; i < count; i += VF_LANES) {
        vi mine = (vi)vf_load(keys + i), position = lane_numbers() + (int32_t)i, place = {0};
        for (size_t j = 0; j < count; j++)
            place -= (keys[j] > mine) | ((keys[j] == mine) & ((int32_t)j < position));
        vf_store(places + i, (vf)place);
    }
    for (size_t i = 0; i < count; i++) {
        s->values[places[i]] = s->spare_values[i];
        s->indices[places[i]] = s->spare_indices[i];
    }
}

static void radix_pass(const float *values, const int32_t *indices, size_t count, int shift,
                       float *sorted_values, int32_t *sorted_indices)
{
    enum {
        DIGITS = 1 << 11
    };
    uint32_t starts[DIGITS] = {0}, total = 0;
#define DIGIT(i) (((uint32_t)order_keys(vf_set(values[i]))[0] ^ INT32_MAX) >> shift & (DIGITS - 1))
    for (size_t i = 0; i < count; i++)
        starts[DIGIT(i)]++;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        total += starts[digit];
        starts[digit] = total - starts[digit];
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t place = starts[DIGIT(i)]++;
        sorted_values[place] = values[i];
        sorted_indices[place] = indices[i];
    }
}

/* From the spare arrays into the others, largest first. Equal values keep their order. */
static void sort_spare(const struct vb_selection *s, size_t count)
{
    if (count <= MOST_COUNTED) {
        sort_by_counting(s, count);
        return;
    }
    radix_pass(s->spare_values, s->spare_indices, count, 0, s->values, s->indices);
    radix_pass(s->values, s->indices, count, 11, s->spare_values, s->spare_indices);
    radix_pass(s->spare_values, s->spare_indices, count, 22, s->values, s->indices);
}

/* Deals the row into about twice `wanted` heaps. At least `wanted` values reach the wanted-th
 * largest of the heaps' maxima, and usually few more do. */
VB_INLINE float find_floor(enum vb_element type, const void *x, size_t count, size_t wanted,
                           const struct vb_selection *s)
{
    size_t heaps = (2 * wanted + VF_LANES - 1) / VF_LANES * VF_LANES;
    if (count < 2 * heaps)
        return -INFINITY;
    for (size_t heap = 0; heap < heaps; heap += VF_LANES) {
        vf even = load(type, x, heap, VF_LANES), odd = load(type, x, heap + heaps, VF_LANES);
        for (size_t i = heap + 2 * heaps; i + heaps + VF_LANES <= count; i += 2 * heaps) {
            even = vf_max(even, load(type, x, i, VF_LANES));
            odd = vf_max(odd, load(type, x, i + heaps, VF_LANES));
        }
        vf_store(s->spare_values + heap, vf_max(even, odd));
        vf_store(s->spare_indices + heap, (vf){0});
    }
    sort_spare(s, heaps);
    return s->values[wanted - 1];
}

VB_INLINE size_t collect(vf values, size_t first, size_t lanes, float floor,
                         const struct vb_selection *s, size_t found)
{
    for (unsigned hits = vf_not_above(vf_set(floor), values) & ((1U << lanes) - 1); hits;
         hits &= hits - 1) {
        s->spare_values[found] = values[__builtin_ctz(hits)];
        s->spare_indices[found++] = (int32_t)first + __builtin_ctz(hits);
    }
    return found;
}

VB_INLINE void select_as(enum vb_element type, const void *x, size_t count, size_t wanted,
                         const struct vb_selection *s)
{
    float floor = find_floor(type, x, count, wanted, s);
    size_t found = 0;
    EACH_VECTOR(count, found = collect(load(type, x, i, lanes), i, lanes, floor, s, found));
    sort_spare(s, found);
}

static void select_largest(const void *x, enum vb_element type, size_t count, size_t wanted,
                           const struct vb_selection *selection)
{
    FOR_TYPE(type, select_as, x, count, wanted, selection);
}

static float sum_of_best_two(const float *group)
{
    vf best = vf_load(group), second = vf_set(-INFINITY);
    VB_UNROLL
    for (size_t i = VF_LANES; i < VB_ROUTER_GROUP_SIZE; i += VF_LANES) {
        second = vf_max(second, vf_min(best, vf_load(group + i)));
        best = vf_max(best, vf_load(group + i));
    }
    float top = vf_largest(best);
    int lane = __builtin_ctz(vf_not_above(vf_set(top), best) | 1U << VF_LANES);
    return top + vf_largest(vf_select(lane_numbers() == lane, second, best));
}

VB_INLINE void gate_experts(enum vb_element type, const void *x, const float *bias, float *gates,
                            float *scores)
{
    for (size_t i = 0; i < VB_ROUTER_EXPERTS; i += VF_LANES) {
        vf gate = over_one_plus_exp_of_minus(vf_set(1), load(type, x, i, VF_LANES), false);
        vf_store(gates + i, gate);
        vf_store(scores + i, gate + vf_load(bias + i));
    }
}

static void score_experts(const void *x, enum vb_element type, const float *bias, float *gates,
                          float *scores)
{
    FOR_TYPE(type, gate_experts, x, bias, gates, scores);
    float groups[VB_ROUTER_GROUPS];
    for (size_t g = 0; g < VB_ROUTER_GROUPS; g++)
        groups[g] = sum_of_best_two(scores + g * VB_ROUTER_GROUP_SIZE);
    VB_UNROLL
    for (size_t g = 0; g < VB_ROUTER_GROUPS; g++) {
        int better = 0;
        VB_UNROLL
        for (size_t other = 0; other < VB_ROUTER_GROUPS; other++)
            better += other < g ? groups[other] >= groups[g] : groups[other] > groups[g];
        for (size_t i = 0; i < VB_ROUTER_GROUP_SIZE; i += VF_LANES) {
            float *at = scores + g * VB_ROUTER_GROUP_SIZE + i;
            vf_store(at, (vf)((vi)vf_load(at) & -(better < VB_ROUTER_KEPT_GROUPS)));
        }
    }
}
