/* HDF5. The library handles the structure; contiguous values are plain bytes at an offset, so they
 * are mapped, read and written like those of any other format. */
#include "formats/hdf5_library.h"

#include <stdlib.h>
#include <string.h>

char *vb_hdf5_distances_name(const char *ids)
{
    const char *slash = strrchr(ids, '/'), *leaf = slash ? slash + 1 : ids;
    const char *known = strcmp(leaf, "neighbors") == 0 ? "distances"
                        : strcmp(leaf, "indices") == 0 ? "dists"
                                                       : NULL;
    return known ? g_strdup_printf("%.*s%s", (int)(leaf - ids), ids, known)
                 : g_strconcat(ids, "_distances", NULL);
}

#if VB_HAVE_HDF5
/* ann-benchmarks' name first, then FLANN's. */
const char *const vb_hdf5_usual_names[][4] = {
    [VB_CONTENT_BASE] = {"train", "dataset"},
    [VB_CONTENT_QUERIES] = {"test", "query"},
    [VB_CONTENT_NEIGHBORS] = {"neighbors", "indices", "match"},
    [VB_CONTENT_ANY] = {"train", "dataset", "neighbors"},
};

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *text)
{
    if (depth == 0)
        g_string_assign(text, entry->desc ? entry->desc : "");
    return 0;
}

bool vb_hdf5_fail(struct vb_error *error, const char *name, const char *action)
{
    g_autoptr(GString) cause = g_string_new(NULL);
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, cause);
    /* A failed system call is told with addresses and descriptors, of which only errno helps. */
    const char *number = strstr(cause->str, "errno = ");
    if (number)
        g_string_assign(cause, g_strerror((int)strtol(number + strlen("errno = "), NULL, 10)));
    return VB_FAIL(error, "%s: cannot %s: %s", name, action, g_strdelimit(cause->str, "\n", ' '));
}

hid_t vb_hdf5_type(enum vb_dtype dtype)
{
    const hid_t types[] = {
        [VB_FLOAT32] = H5T_IEEE_F32LE, [VB_FLOAT16] = H5T_IEEE_F32LE, [VB_FLOAT64] = H5T_IEEE_F64LE,
        [VB_UINT8] = H5T_STD_U8LE,     [VB_INT8] = H5T_STD_I8LE,      [VB_UINT16] = H5T_STD_U16LE,
        [VB_INT16] = H5T_STD_I16LE,    [VB_UINT32] = H5T_STD_U32LE,   [VB_INT32] = H5T_STD_I32LE,
        [VB_UINT64] = H5T_STD_U64LE,   [VB_INT64] = H5T_STD_I64LE,
    };
    hid_t type = H5Tcopy(types[dtype]);
    if (dtype == VB_FLOAT16) { /* HDF5 before 1.14.4 has no name for it */
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_size(type, 2);
        H5Tset_ebias(type, 15);
    }
    return type;
}
#else
static bool refuse(const char *path, struct vb_error *error)
{
    return VB_UNSUPPORTED(error, "%s: this build has no HDF5; install libhdf5-dev and build again",
                          path);
}

bool vb_hdf5_read_header(struct vb_reader *reader, struct vb_error *error)
{
    return refuse(reader->name, error);
}

bool vb_hdf5_write_header(struct vb_writer *writer, struct vb_error *error)
{
    return refuse(writer->file.path, error);
}

bool vb_hdf5_mark_dense(struct vb_writer *writer, struct vb_error *error)
{
    return refuse(writer->file.path, error);
}

bool vb_hdf5_drop_stale_truth(struct vb_writer *writer, struct vb_error *error)
{
    return refuse(writer->file.path, error);
}

char **vb_hdf5_list(const char *path)
{
    (void)path;
    return g_new0(char *, 1);
}

char *vb_hdf5_get_attribute(const char *path, const char *attribute)
{
    (void)path, (void)attribute;
    return NULL;
}

bool vb_hdf5_set_attribute(struct vb_writer *writer, const char *attribute, const char *value,
                           struct vb_error *error)
{
    (void)attribute, (void)value;
    return refuse(writer->file.path, error);
}
#endif

const struct vb_format vb_format_hdf5 = {.name = "hdf5",
                                         .read_header = vb_hdf5_read_header,
                                         .write_header = vb_hdf5_write_header,
                                         .has_parts = true};
