/* The operators that work along a row. Part of table_body.h. */

VB_INLINE void next_row(struct vb_batch *rows)
{
    rows->x.at += rows->x.row_step;
    rows->y.at += rows->y.row_step;
    rows->count--;
}

VB_INLINE float sum_of_squares(enum vb_element type, const char *x, size_t bytes)
{
    vf sums[4] = {0}; /* taken in turn, so that each addition need not wait for the last */
    EACH_PAIR(type, 0, bytes, {
        struct pair value = load_pair(type, x + at, size);
        vf first = vf_fma(value.half[0], value.half[0], sums[0]);
        vf second = vf_fma(value.half[1], value.half[1], sums[1]);
        sums[0] = sums[2], sums[1] = sums[3], sums[2] = first, sums[3] = second;
    });
    return vf_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

VB_INLINE void scale_by_other_type(enum vb_element w_type, enum vb_element type,
                                   struct vb_batch row, const void *w, float scale)
{
    EACH_VECTOR(row.width,
                store(type, row.y.at, i, lanes,
                      load(type, row.x.at, i, lanes) * scale * load(w_type, w, i, lanes)));
}

VB_INLINE void normalize_row(enum vb_element type, struct vb_batch row, const char *w,
                             enum vb_element w_type, float epsilon)
{
    size_t bytes = row.width * size_of(type);
    float scale = 1 / sqrtf(sum_of_squares(type, row.x.at, bytes) / (float)row.width + epsilon);
    if (w_type != type) {
        FOR_TYPE(w_type, scale_by_other_type, type, row, w, scale);
        return;
    }
    EACH_PAIR(type, 0, bytes, {
        struct pair x = load_pair(type, row.x.at + at, size),
                    weight = load_pair(type, w + at, size);
        fetch_step(type, row.x.at + row.x.row_step + at);
        store_pair(type, row.y.at + at, size, x.half[0] * scale * weight.half[0],
                   x.half[1] * scale * weight.half[1], row.stream);
    });
}

static void normalize_doubles(double *y, const double *x, const double *w, size_t width,
                              double epsilon)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < width; i++)
        sum += x[i] * x[i];
    double scale = 1 / sqrt(sum / (double)width + epsilon);
#pragma omp simd
    for (size_t i = 0; i < width; i++)
        y[i] = x[i] * scale * w[i];
}

VB_INLINE void normalize_rows(enum vb_element type, struct vb_batch rows, const void *w,
                              enum vb_element w_type, float epsilon)
{
    if (rows.width >= VF_LANES)
        for (; rows.count; next_row(&rows))
            normalize_row(type, rows, w, w_type, epsilon);
    else /* in this copy the compiler drops the loops along a row, which would cost the most */
        for (rows.width %= VF_LANES; rows.count; next_row(&rows))
            normalize_row(type, rows, w, w_type, epsilon);
}

static void rms_norm(const struct vb_batch *rows, const void *w, enum vb_element w_type,
                     float epsilon)
{
    if (rows->type != VB_ELEMENT_F64)
        FOR_TYPE(rows->type, normalize_rows, *rows, w, w_type, epsilon);
    else
        for (struct vb_batch row = *rows; row.count; next_row(&row))
            normalize_doubles((double *)row.y.at, (const double *)row.x.at, w, row.width, epsilon);
}

VB_INLINE float largest_of(enum vb_element type, const char *x, size_t bytes)
{
    vf first = vf_set(-INFINITY), second = first;
    EACH_PAIR(type, 0, bytes, {
        struct pair value = keep_pair(type, load_pair(type, x + at, size), size, -INFINITY);
        first = vf_max(first, value.half[0]), second = vf_max(second, value.half[1]);
    });
    return vf_largest(vf_max(first, second));
}

VB_INLINE void softmax_row(enum vb_element type, struct vb_batch row, size_t visible)
{
    size_t bytes = visible * size_of(type), all = row.width * size_of(type);
    float top = largest_of(type, row.x.at, bytes);
    struct pair *powers = (struct pair *)row.scratch;
    vf sum = {0}, zero = {0};
    EACH_PAIR(type, 0, bytes, {
        struct pair e = load_pair(type, row.x.at + at, size);
        fetch_step(type, row.x.at + row.x.row_step + at);
        e.half[0] = vf_exp(e.half[0] - top, is_short(type));
        e.half[1] = vf_exp(e.half[1] - top, is_short(type));
        e = powers[at / step_bytes(type)] = keep_pair(type, e, size, 0);
        sum += e.half[0] + e.half[1];
    });
    float scale = 1 / vf_sum(sum);
    /* Writing the last step whole, with its zeros, keeps a streamed cache line in one piece. */
    if (isfinite(scale))
        bytes = MIN(all, vb_round_up(bytes, step_bytes(type)));
    EACH_PAIR(type, 0, bytes, {
        const struct pair *e = &powers[at / step_bytes(type)];
        store_pair(type, row.y.at + at, size, e->half[0] * scale, e->half[1] * scale, row.stream);
    });
    write_bytes(row.y.at + bytes, (const char *)&zero, 0, all - bytes, row.stream);
}

VB_INLINE void softmax_rows(enum vb_element type, struct vb_batch rows, size_t masked,
                            size_t height)
{
    for (; rows.count; next_row(&rows), masked = (masked ? masked : height) - 1)
        softmax_row(type, rows, rows.width - masked);
}

static void softmax(const struct vb_batch *rows, size_t masked, size_t height)
{
    FOR_TYPE(rows->type, softmax_rows, *rows, masked, height);
}

VB_INLINE struct pair swap_neighbours(enum vb_element type, struct pair x)
{
    if (type == VB_ELEMENT_BF16)
        return (struct pair){{x.half[1], x.half[0]}};
    for (int h = 0; h < 2; h++)
        x.half[h] = (vf)((vq)x.half[h] << 32 | (vq)x.half[h] >> 32);
    return x;
}

/* Each element of `even`, then the same of `odd`, in the order in which load_pair gives them. */
VB_INLINE struct pair interleave(enum vb_element type, vf even, vf odd)
{
    struct pair pair = {{even, odd}};
    if (type != VB_ELEMENT_BF16)
        vf_zip(even, odd, &pair.half[0], &pair.half[1]);
    return pair;
}

/* y = x * (cos, cos) + swapped(x) * (-sin, sin), with the tables spread out once for all heads. */
VB_INLINE void rotate_neighbours(enum vb_element type, struct vb_batch heads, const void *sines,
                                 const void *cosines)
{
    struct pair *factors = (struct pair *)heads.scratch;
    EACH_VECTOR(heads.width / 2, {
        vf sine = load(type, sines, i, lanes), cosine = load(type, cosines, i, lanes);
        factors[i / VF_LANES * 2] = interleave(type, cosine, cosine);
        factors[i / VF_LANES * 2 + 1] = interleave(type, -sine, sine);
    });
    for (; heads.count; next_row(&heads)) {
        const char *from = heads.x.at;
        char *to = heads.y.at;
        EACH_PAIR(type, 0, heads.width * size_of(type), {
            struct pair x = load_pair(type, from + at, size), swapped = swap_neighbours(type, x);
            const struct pair *c = factors + at / step_bytes(type) * 2, *s = c + 1;
            if (heads.stream)
                fetch_step(type, from + at + FETCH_AHEAD);
            store_pair(type, to + at, size,
                       vf_fma(x.half[0], c->half[0], swapped.half[0] * s->half[0]),
                       vf_fma(x.half[1], c->half[1], swapped.half[1] * s->half[1]), heads.stream);
        });
    }
}

VB_INLINE void rotate_halves(enum vb_element type, struct vb_batch heads, const char *sines,
                             const char *cosines)
{
    size_t half = heads.width / 2 * size_of(type);
    bool stream = heads.stream && half % CACHE_LINE == 0;
    for (; heads.count; next_row(&heads)) {
        const char *from = heads.x.at;
        char *to = heads.y.at;
        EACH_PAIR(type, 0, half, {
            struct pair s = load_pair(type, sines + at, size),
                        c = load_pair(type, cosines + at, size);
            struct pair u = load_pair(type, from + at, size);
            struct pair v = load_pair(type, from + half + at, size);
            if (stream) {
                fetch_step(type, from + at + FETCH_AHEAD);
                fetch_step(type, from + half + at + FETCH_AHEAD);
            }
            store_pair(type, to + at, size, vf_fma(u.half[0], c.half[0], -v.half[0] * s.half[0]),
                       vf_fma(u.half[1], c.half[1], -v.half[1] * s.half[1]), stream);
            store_pair(type, to + half + at, size,
                       vf_fma(u.half[0], s.half[0], v.half[0] * c.half[0]),
                       vf_fma(u.half[1], s.half[1], v.half[1] * c.half[1]), stream);
        });
    }
}

/* Pair k is elements k * step and k * step + apart. */
VB_INLINE void rotate_doubles(struct vb_batch heads, const double *sines, const double *cosines,
                              size_t step, size_t apart)
{
    for (; heads.count; next_row(&heads)) {
        const double *x = (const double *)heads.x.at;
        double *y = (double *)heads.y.at;
#pragma omp simd
        for (size_t k = 0; k < heads.width / 2; k++) {
            double u = x[k * step], v = x[k * step + apart];
            y[k * step] = u * cosines[k] - v * sines[k];
            y[k * step + apart] = u * sines[k] + v * cosines[k];
        }
    }
}

static void rope(const struct vb_batch *heads, const void *sines, const void *cosines, bool halves)
{
    if (heads->type == VB_ELEMENT_F64 && halves)
        rotate_doubles(*heads, sines, cosines, 1, heads->width / 2);
    else if (heads->type == VB_ELEMENT_F64)
        rotate_doubles(*heads, sines, cosines, 2, 1);
    else if (halves)
        FOR_TYPE(heads->type, rotate_halves, *heads, sines, cosines);
    else
        FOR_TYPE(heads->type, rotate_neighbours, *heads, sines, cosines);
}
