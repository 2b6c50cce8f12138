/* The operators that work along a row. Part of table_body.h. */

enum {
    CHAINS = 4 /* sums kept apart, so that each addition need not wait for the last */
};

VB_INLINE void fetch_ahead(enum vb_element type, const struct vb_rows *rows, size_t element)
{
    __builtin_prefetch(rows->next + element * size_of(type));
}

VB_INLINE float sum_of_squares(enum vb_element type, const void *x, size_t width)
{
    vf sums[CHAINS] = {0};
    size_t done = 0, step = (size_t)CHAINS * VF_LANES;
    for (; done + step <= width; done += step) {
        VB_UNROLL
        for (size_t c = 0; c < CHAINS; c++) {
            vf value = load(type, x, done + c * VF_LANES, VF_LANES);
            sums[c] = vf_fma(value, value, sums[c]);
        }
    }
    EACH_VECTOR(width - done, vf value = load(type, x, done + i, lanes); sums[0] += value * value);
    return vf_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

VB_INLINE void scale_row(enum vb_element w_type, enum vb_element type, struct vb_rows row,
                         const void *w, float scale)
{
    EACH_VECTOR(row.width, fetch_ahead(type, &row, i);
                store(type, row.y.at, i, lanes,
                      load(type, row.x.at, i, lanes) * scale * load(w_type, w, i, lanes)));
}

VB_INLINE void normalize_row(enum vb_element type, const struct vb_rows *row, const void *w,
                             enum vb_element w_type, float epsilon)
{
    float mean = sum_of_squares(type, row->x.at, row->width) / (float)row->width;
    FOR_TYPE(w_type, scale_row, type, *row, w, 1 / sqrtf(mean + epsilon));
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

static void rms_norm(const struct vb_rows *row, const void *w, enum vb_element w_type,
                     float epsilon)
{
    if (row->type == VB_ELEMENT_F64)
        normalize_doubles((double *)row->y.at, (const double *)row->x.at, w, row->width, epsilon);
    else
        FOR_TYPE(row->type, normalize_row, row, w, w_type, epsilon);
}

VB_INLINE float largest_of(enum vb_element type, const void *x, size_t count)
{
    vf even = vf_set(-INFINITY), odd = even;
    size_t done = 0, step = (size_t)2 * VF_LANES;
    for (; done + step <= count; done += step) {
        even = vf_max(even, load(type, x, done, VF_LANES));
        odd = vf_max(odd, load(type, x, done + VF_LANES, VF_LANES));
    }
    EACH_VECTOR(count - done,
                even = vf_max(even, keep_lanes(load(type, x, done + i, lanes), lanes, -INFINITY)));
    return vf_largest(vf_max(even, odd));
}

VB_INLINE void softmax_row(enum vb_element type, struct vb_rows row, size_t visible)
{
    float top = largest_of(type, row.x.at, visible);
    vf sum = {0}, zero = {0};
    EACH_VECTOR(visible, fetch_ahead(type, &row, i);
                vf e = keep_lanes(vf_exp(load(type, row.x.at, i, lanes) - top), lanes, 0);
                vf_store(row.scratch + i, e); sum += e);
    float scale = 1 / vf_sum(sum);
    EACH_VECTOR(visible, store(type, row.y.at, i, lanes, vf_load(row.scratch + i) * scale));
    copy_bytes(row.y.at + visible * size_of(type), (const char *)&zero, 0,
               (row.width - visible) * size_of(type));
}

static void softmax(const struct vb_rows *row, size_t visible)
{
    FOR_TYPE(row->type, softmax_row, *row, visible);
}

/* y = x * (cos, cos) + swapped(x) * (-sin, sin), with the tables spread out once for all heads. */
VB_INLINE void rotate_neighbours(enum vb_element type, struct vb_rows heads, const void *sines,
                                 const void *cosines)
{
    vf *factors = (vf *)heads.scratch;
    EACH_VECTOR(heads.width / 2, vf sine = load(type, sines, i, lanes),
                cosine = load(type, cosines, i, lanes);
                vf *four = factors + i / VF_LANES * 4; vf_zip(cosine, cosine, &four[0], &four[2]);
                vf_zip(-sine, sine, &four[1], &four[3]));
    for (size_t head = 0; head < heads.count; head++) {
        const char *x = plane_from(heads.x, head, 0).at;
        char *y = plane_from(heads.y, head, 0).at;
        EACH_VECTOR(heads.width, vf value = load(type, x, i, lanes),
                    *two = factors + i / VF_LANES * 2;
                    vf swapped = (vf)((vq)value << 32 | (vq)value >> 32);
                    store(type, y, i, lanes, vf_fma(value, two[0], swapped * two[1])));
    }
}

VB_INLINE void rotate_halves(enum vb_element type, struct vb_rows heads, const void *sines,
                             const void *cosines)
{
    size_t pairs = heads.width / 2;
    for (size_t head = 0; head < heads.count; head++) {
        const char *x = plane_from(heads.x, head, 0).at;
        char *y = plane_from(heads.y, head, 0).at;
        EACH_VECTOR(pairs, vf sine = load(type, sines, i, lanes),
                    cosine = load(type, cosines, i, lanes);
                    vf u = load(type, x, i, lanes), v = load(type, x, pairs + i, lanes);
                    store(type, y, i, lanes, vf_fma(u, cosine, -v * sine));
                    store(type, y, pairs + i, lanes, vf_fma(u, sine, v * cosine)));
    }
}

/* Pair k is elements k * step and k * step + apart. */
VB_INLINE void rotate_doubles(struct vb_rows heads, const double *sines, const double *cosines,
                              size_t step, size_t apart)
{
    for (size_t head = 0; head < heads.count; head++) {
        const double *x = (const double *)plane_from(heads.x, head, 0).at;
        double *y = (double *)plane_from(heads.y, head, 0).at;
#pragma omp simd
        for (size_t k = 0; k < heads.width / 2; k++) {
            double u = x[k * step], v = x[k * step + apart];
            y[k * step] = u * cosines[k] - v * sines[k];
            y[k * step + apart] = u * sines[k] + v * cosines[k];
        }
    }
}

static void rope(const struct vb_rows *heads, const void *sines, const void *cosines, bool halves)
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
