/* Copying between layouts. Part of table_body.h. */

enum {
    LONG_COPY = 4096 /* bytes from which the C library copies faster */
};

/* Apart, because without optimisation GCC warns of an overread on the path that repeats a vector.
 */
static void copy_long(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}

/* `from` advances by `step` for each byte: 1 to copy, or 0 to repeat one vector. */
VB_INLINE void copy_bytes(char *to, const char *from, size_t step, size_t size)
{
    if (step && size >= LONG_COPY) {
        copy_long(to, from, size);
        return;
    }
    size_t done = 0;
    vf repeated = step ? (vf){0} : vf_load(from);
#pragma GCC unroll 4
    for (; done + VECTOR_BYTES <= size; done += VECTOR_BYTES)
        vf_store(to + done, step ? vf_load(from + done) : repeated);
    if (done < size)
        vf_store_bytes(to + done, vf_load_bytes(from + done * step, size - done), size - done);
}

/* Only whole cache lines are streamed: a part of one would cost a trip to memory. */
VB_INLINE void write_bytes(char *to, const char *from, size_t step, size_t size, bool stream)
{
    size_t head = -(uintptr_t)to % CACHE_LINE, done = 0;
    if (stream && size >= head + CACHE_LINE) {
        copy_bytes(to, from, step, head);
        vf first = vf_load(from);
        for (done = head; done < size - (size - head) % CACHE_LINE; done += VECTOR_BYTES)
            vf_stream(to + done, step ? vf_load(from + done) : first);
    }
    copy_bytes(to + done, from + done * step, step, size - done);
}

VB_INLINE vq repeat_element(const char *from, size_t size)
{
    uint64_t element = 0;
    memcpy(&element, from, size);
    return element * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size))) + (vq){0};
}

VB_INLINE void copy_elements(char *restrict to, ptrdiff_t to_step, const char *restrict from,
                             ptrdiff_t from_step, size_t count, size_t size)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

VB_INLINE void move_rows(struct vb_plane to, struct vb_plane from, size_t rows, size_t columns,
                         size_t size, bool stream)
{
    const ptrdiff_t unit = (ptrdiff_t)size;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++) {
        char *target = to.at + row * to.row_step;
        const char *source = from.at + row * from.row_step;
        if (to.column_step != unit) {
            copy_elements(target, to.column_step, source, from.column_step, columns, size);
        } else if (from.column_step == unit) {
            write_bytes(target, source, 1, columns * size, stream);
        } else if (from.column_step == 0) {
            vq repeated = repeat_element(source, size);
            write_bytes(target, (const char *)&repeated, 0, columns * size, stream);
        } else if (from.column_step == -unit) { /* constant steps, which the compiler vectorises */
            copy_elements(target, unit, source, -unit, columns, size);
        } else if (from.column_step == 2 * unit) {
            copy_elements(target, unit, source, 2 * unit, columns, size);
        } else {
            copy_elements(target, unit, source, from.column_step, columns, size);
        }
    }
}

VB_INLINE struct vb_plane plane_from(struct vb_plane plane, size_t row, size_t column)
{
    plane.at += (ptrdiff_t)row * plane.row_step + (ptrdiff_t)column * plane.column_step;
    return plane;
}

/* A vector of rows by a vector of columns, from dense columns to dense rows. For 16-bit elements,
 * two neighbouring columns share each lane, which makes a square of twice as many columns. */
VB_INLINE void transpose_tile(struct vb_plane to, struct vb_plane from, size_t size)
{
    vf square[VF_LANES];
    VB_UNROLL
    for (ptrdiff_t i = 0; i < VF_LANES; i++)
        square[i] = size == 4
                        ? vf_load(from.at + i * from.column_step)
                        : (vf)((vu)vi_load_u16(from.at + 2 * i * from.column_step) |
                               (vu)vi_load_u16(from.at + (2 * i + 1) * from.column_step) << 16);
    transpose_square(square);
    VB_UNROLL
    for (ptrdiff_t i = 0; i < VF_LANES; i++)
        vf_store(to.at + i * to.row_step, square[i]);
}

/* A last tile that would stick out steps back over elements already copied. */
VB_INLINE void move_sized(struct vb_plane to, struct vb_plane from, size_t rows, size_t columns,
                          size_t size, bool stream)
{
    size_t across = VECTOR_BYTES / size;
    if ((size != 2 && size != 4) || to.column_step != (ptrdiff_t)size ||
        from.row_step != (ptrdiff_t)size || from.column_step == 0 || rows < VF_LANES ||
        columns < across) {
        move_rows(to, from, rows, columns, size, stream);
        return;
    }
    for (size_t column = 0; column < columns; column += across)
        for (size_t row = 0; row < rows; row += VF_LANES) {
            size_t top = MIN(row, rows - VF_LANES), left = MIN(column, columns - across);
            transpose_tile(plane_from(to, top, left), plane_from(from, top, left), size);
        }
}

static void move(struct vb_plane to, struct vb_plane from, size_t rows, size_t columns, size_t size,
                 bool stream)
{
    if (size == 1)
        move_sized(to, from, rows, columns, 1, stream);
    else if (size == 2)
        move_sized(to, from, rows, columns, 2, stream);
    else if (size == 4)
        move_sized(to, from, rows, columns, 4, stream);
    else
        move_sized(to, from, rows, columns, 8, stream);
}

static void end_stream(void)
{
    vf_stream_end();
}
