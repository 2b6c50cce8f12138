/* Whole matrices, through the row reader and writer. */
#include "vecbench/files.h"

#include "formats/rows.h"

typedef bool read_function(struct vb_reader *, struct vb_matrix *, struct vb_error *);

static bool read_matrix(read_function *read, struct vb_matrix *matrix, const char *path,
                        enum vb_role role, uint64_t max_rows, struct vb_error *error)
{
    VB_AUTO_READER reader = {0};
    if (!vb_reader_open(&reader, path, (enum vb_content)role, max_rows, error))
        return false;
    return reader.rows ? read(&reader, matrix, error) : VB_FAIL(error, "%s: has no rows", path);
}

bool vb_matrix_load(struct vb_matrix *matrix, const char *path, enum vb_role role,
                    uint64_t max_rows, struct vb_error *error)
{
    if (!read_matrix(vb_reader_load, matrix, path, role, max_rows, error))
        return false;
    if (vb_matrix_check_finite(matrix, 0, error))
        return true;
    vb_matrix_free(matrix);
    return false;
}

bool vb_matrix_map(struct vb_matrix *matrix, const char *path, enum vb_role role, uint64_t max_rows,
                   struct vb_error *error)
{
    return read_matrix(vb_reader_map, matrix, path, role, max_rows, error);
}

bool vb_matrix_save(const struct vb_matrix *matrix, const char *path, struct vb_error *error)
{
    VB_AUTO_WRITER writer = {0};
    return vb_writer_open(&writer, path, VB_CONTENT_BASE, matrix, error) &&
           vb_writer_put(&writer, matrix, 0, error) && vb_writer_commit(&writer, error);
}
