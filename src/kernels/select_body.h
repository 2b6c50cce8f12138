/* Picking out the small ones among float32 values. Part of table_body.h. */

static uint64_t gate(const float *sums, const struct vb_gate *test)
{
    uint64_t mask = 0;
    VB_UNROLL
    for (size_t at = 0; at < VB_PANEL; at += VF_LANES) {
        vf lower = vf_load(sums + at) * test->gain;
        if (test->weight)
            lower *= vf_load(test->weight + at);
        if (test->length)
            lower -= test->error * vf_load(test->length + at);
        mask |= (uint64_t)vf_not_above(lower, vf_set(test->limit)) << at;
    }
    return mask;
}

static size_t count_up_to(const float *values, size_t count, float limit)
{
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i] <= limit;
    return total;
}

static void column_minima(const float *lines, size_t stride, size_t count, float *minima)
{
    for (size_t at = 0; at < VB_PANEL; at += VF_LANES) {
        vf least = vf_load(lines + at);
        for (size_t line = 1; line < count; line++)
            least = vf_min(least, vf_load(lines + line * stride + at));
        vf_store(minima + at, least);
    }
}

/* Comparing every pair has no branch to mispredict. Negated, the least value is the largest. */
static float kth_least(const float *values, size_t count, size_t k)
{
    vf best = vf_set(-INFINITY);
    for (size_t at = 0; at < count; at += VF_LANES) {
        size_t lanes = count - at < VF_LANES ? count - at : VF_LANES;
        vf these = lanes == VF_LANES ? vf_load(values + at) : vf_load_first(values + at, lanes);
        vi up_to = {0};
        if (k == 1 && lanes == VF_LANES)
            up_to -= these <= vf_set(INFINITY);
        else
            for (size_t i = 0; i < count; i++)
                up_to -= vf_set(values[i]) <= these;
        best = vf_max(best, vf_select(up_to >= (int32_t)k, -these, best));
    }
    return -vf_largest(best);
}
