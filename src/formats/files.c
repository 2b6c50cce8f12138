/* Whole matrices, through the row reader and writer. */
#include "vecbench/files.h"

#include "formats/rows.h"

static bool open_matrix(struct vb_reader *reader, const char *path, enum vb_role role,
                        uint64_t max_rows, struct vb_error *error)
{
    return vb_reader_open(reader, path, (enum vb_content)role, max_rows, error) &&
           (reader->rows || VB_FAIL(error, "%s: has no rows", path));
}

bool vb_matrix_load(struct vb_matrix *matrix, const char *path, enum vb_role role,
                    uint64_t max_rows, struct vb_error *error)
{
    VB_AUTO_READER reader = {0};
    if (!open_matrix(&reader, path, role, max_rows, error))
        return false;
    reader.finite_only = true;
    return vb_reader_load(&reader, matrix, error);
}

bool vb_matrix_map(struct vb_matrix *matrix, const char *path, enum vb_role role, uint64_t max_rows,
                   struct vb_error *error)
{
    VB_AUTO_READER reader = {0};
    return open_matrix(&reader, path, role, max_rows, error) &&
           vb_reader_map(&reader, matrix, error);
}

bool vb_matrix_save(const struct vb_matrix *matrix, const char *path, struct vb_error *error)
{
    VB_AUTO_WRITER writer = {0};
    return vb_writer_open(&writer, path, VB_CONTENT_BASE, matrix, error) &&
           vb_writer_put(&writer, matrix, 0, error) && vb_writer_commit(&writer, error);
}
