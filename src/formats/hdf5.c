/* HDF5. The library handles the structure; contiguous values are plain bytes at an offset, so they
 * are mapped, read and written like those of any other format. */
#include "formats/hdf5.h"

#include <string.h>

#include "base/error.h"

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
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "formats/hdf5_ids.h"

/* ann-benchmarks' name first, then FLANN's. */
static const char *const usual_names[][4] = {
    [VB_CONTENT_BASE] = {"train", "dataset"},
    [VB_CONTENT_QUERIES] = {"test", "query"},
    [VB_CONTENT_NEIGHBORS] = {"neighbors", "indices", "match"},
    [VB_CONTENT_ANY] = {"train", "dataset", "neighbors"},
};

struct vb_dataset {
    hid_t data, memory_type;
};

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *text)
{
    if (depth == 0)
        g_string_assign(text, entry->desc ? entry->desc : "");
    return 0;
}

/* Call it straight after the library call that failed. */
static bool fail(struct vb_error *error, const char *name, const char *action)
{
    g_autoptr(GString) cause = g_string_new(NULL);
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, cause);
    return VB_FAIL(error, "%s: cannot %s: %s", name, action, g_strdelimit(cause->str, "\n", ' '));
}

static hid_t little_endian_type(enum vb_dtype dtype)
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

static bool find_dtype(hid_t type, enum vb_dtype *dtype)
{
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_FLOAT)
        return vb_dtype_from_kind('f', H5Tget_size(type), dtype);
    if (class == H5T_ENUM) /* h5py's booleans */
        return vb_dtype_from_kind('u', H5Tget_size(type), dtype);
    return class == H5T_INTEGER &&
           vb_dtype_from_kind(H5Tget_sign(type) == H5T_SGN_2 ? 'i' : 'u', H5Tget_size(type), dtype);
}

static bool exists(hid_t file, const char *name)
{
    return H5Lexists(file, name, H5P_DEFAULT) > 0;
}

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *names)
{
    (void)group, (void)link;
    g_ptr_array_add(names, g_strdup(name));
    return 0;
}

static bool pick_dataset(hid_t file, struct vb_file_name *name, struct vb_error *error)
{
    const char *const *usual = usual_names[name->content];
    for (size_t i = 0; !name->dataset && usual[i]; i++)
        if (exists(file, usual[i]))
            name->dataset = g_strdup(usual[i]);
    if (name->dataset && exists(file, name->dataset))
        return true;

    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, names);
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    return VB_FAIL(error, "%s: has no dataset '%s'; write %s:NAME with one of: %s", name->path,
                   name->dataset ? name->dataset : usual[0], name->path, list);
}

static bool read_shape(struct vb_reader *reader, hid_t data, struct vb_error *error)
{
    VB_AUTO_HDF5 space = H5Dget_space(data);
    hsize_t sizes[H5S_MAX_RANK];
    uint64_t extents[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(space, sizes, NULL);
    if (axes < 1)
        return VB_FAIL(error, "%s: the dataset is not an array", reader->name);
    for (int axis = 0; axis < axes; axis++)
        extents[axis] = sizes[axis];
    vb_layout_set_shape(&reader->layout, extents, axes);
    return true;
}

static void find_truth(struct vb_reader *reader, hid_t file)
{
    struct vb_layout *layout = &reader->layout;
    const char *name = reader->file.dataset;
    g_autofree char *distances = vb_hdf5_distances_name(name);
    layout->has_distances = vb_dtype_is_integer(layout->dtype) && exists(file, distances);
    layout->is_truth =
        layout->has_distances || g_strv_contains(usual_names[VB_CONTENT_NEIGHBORS], name);
}

/* Rows are read in small blocks, so the cache must hold every chunk that one row touches. */
static hid_t open_dataset(hid_t file, const char *name)
{
    const size_t cache_slots = 100003, cache_bytes = (size_t)256 << 20;
    VB_AUTO_HDF5 access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, cache_slots, cache_bytes, 1.0);
    return H5Dopen2(file, name, access);
}

/* HADDR_UNDEF if the values are in chunks, were never written, or lie in a linked file. */
static haddr_t find_offset(hid_t data, const char *path)
{
    char home[PATH_MAX] = "";
    H5Fget_name(data, home, sizeof home);
    return H5Dget_storage_size(data) && strcmp(home, path) == 0 ? H5Dget_offset(data) : HADDR_UNDEF;
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    vb_hdf5_start();
    VB_AUTO_HDF5 file = H5Fopen(reader->file.path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return fail(error, reader->file.path, "read it as HDF5");
    if (!pick_dataset(file, &reader->file, error))
        return false;
    VB_AUTO_HDF5 data = open_dataset(file, reader->file.dataset);
    if (data < 0)
        return VB_FAIL(error, "%s: '%s' is not a readable dataset", reader->file.path,
                       reader->file.dataset);
    VB_AUTO_HDF5 type = H5Dget_type(data);
    if (!find_dtype(type, &layout->dtype))
        return VB_FAIL(error, "%s: dataset '%s' does not hold integers or floats of 1 to 8 bytes",
                       reader->file.path, reader->file.dataset);
    if (!read_shape(reader, data, error))
        return false;
    find_truth(reader, file);
    layout->embedded = true;

    VB_AUTO_HDF5 memory_type = little_endian_type(layout->dtype);
    layout->offset = find_offset(data, reader->file.path);
    if (layout->offset == HADDR_UNDEF || H5Tequal(type, memory_type) <= 0) {
        layout->offset = 0;
        reader->dataset = g_new(struct vb_dataset, 1);
        *reader->dataset = (struct vb_dataset){data, memory_type};
        H5Iinc_ref(data);
        H5Iinc_ref(memory_type);
    }
    return true;
}

bool vb_hdf5_read(const struct vb_reader *reader, uint64_t first, uint64_t rows, void *values,
                  struct vb_error *error)
{
    const struct vb_dataset *dataset = reader->dataset;
    VB_AUTO_HDF5 in_file = H5Dget_space(dataset->data);
    hsize_t start[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(in_file, count, NULL);
    if (axes > 1)
        start[0] = first, count[0] = rows;
    VB_AUTO_HDF5 in_memory = H5Screate_simple(axes, count, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    if (H5Dread(dataset->data, dataset->memory_type, in_memory, in_file, H5P_DEFAULT, values) < 0)
        return fail(error, reader->name, "read");
    return true;
}

void vb_hdf5_close(struct vb_dataset *dataset)
{
    vb_hdf5_release(&dataset->data);
    vb_hdf5_release(&dataset->memory_type);
    g_free(dataset);
}

char *vb_hdf5_get_attribute(const char *path, const char *attribute)
{
    vb_hdf5_start();
    VB_AUTO_HDF5 file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    VB_AUTO_HDF5 value = H5Aopen(file, attribute, H5P_DEFAULT);
    VB_AUTO_HDF5 type = H5Aget_type(value);
    VB_AUTO_HDF5 space = H5Aget_space(value);
    if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1)
        return NULL;
    if (H5Tis_variable_str(type) <= 0) {
        g_autofree char *text = g_malloc0(H5Tget_size(type) + 1);
        return H5Aread(value, type, text) < 0 ? NULL : g_strdup(text);
    }
    char *text = NULL;
    H5Aread(value, type, &text);
    char *copy = g_strdup(text);
    H5free_memory(text);
    return copy;
}

/* The new file starts as a copy of the old one, whose other datasets must survive. */
static bool copy_old_file(const struct vb_output *output, struct vb_error *error)
{
    int old = open(output->target, O_RDONLY | O_CLOEXEC);
    if (old < 0)
        return errno == ENOENT || VB_FAIL_ERRNO(error, output->path, "read");
    ssize_t copied = 1;
    while (copied > 0)
        copied = sendfile(output->fd, old, NULL, INT32_MAX);
    bool ok = copied == 0 || VB_FAIL_ERRNO(error, output->path, "write");
    close(old);
    return ok;
}

static hid_t open_output(const struct vb_output *output, struct vb_error *error)
{
    vb_hdf5_start();
    hid_t file = lseek(output->fd, 0, SEEK_END) > 0
                     ? H5Fopen(output->temporary, H5F_ACC_RDWR, H5P_DEFAULT)
                     : H5Fcreate(output->temporary, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    if (file < 0)
        fail(error, output->path, "write it as HDF5");
    return file;
}

static bool close_output(hid_t file, bool ok, const char *path, struct vb_error *error)
{
    bool closed = H5Fclose(file) >= 0;
    return ok && (closed || fail(error, path, "write"));
}

/* Replaces the dataset, and drops distances that belonged to its old ids. */
static bool create_dataset(hid_t file, struct vb_writer *writer, struct vb_error *error)
{
    const char *name = writer->file.dataset;
    g_autofree char *distances = vb_hdf5_distances_name(name);
    VB_AUTO_HDF5 old = exists(file, name) ? H5Oopen(file, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (old >= 0 && H5Iget_type(old) != H5I_DATASET)
        return VB_FAIL(error, "%s: '%s' is a group, not a dataset", writer->file.path, name);
    if (old >= 0) {
        H5Oclose(old), old = H5I_INVALID_HID; /* so that its space is used again */
        H5Ldelete(file, name, H5P_DEFAULT);
        H5Ldelete(file, distances, H5P_DEFAULT);
    }
    struct vb_layout *layout = &writer->layout;
    VB_AUTO_HDF5 type = little_endian_type(layout->dtype);
    VB_AUTO_HDF5 space = H5Screate_simple(2, (hsize_t[]){layout->rows, layout->dim}, NULL);
    VB_AUTO_HDF5 links = H5Pcreate(H5P_LINK_CREATE);
    VB_AUTO_HDF5 creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false); /* equal data then gives equal files */
    VB_AUTO_HDF5 data = H5Dcreate2(file, name, type, space, links, creation, H5P_DEFAULT);
    if (data < 0)
        return fail(error, writer->file.path, "create the dataset");
    layout->offset = layout->rows ? H5Dget_offset(data) : 0;
    return true;
}

static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    const struct vb_output *output = &writer->sink.output;
    if (!output->temporary)
        return VB_FAIL(error, "%s: HDF5 needs a regular file", output->path);
    if (!writer->file.dataset)
        writer->file.dataset = g_strdup(usual_names[writer->file.content][0]);
    if (lseek(output->fd, 0, SEEK_END) == 0 && !copy_old_file(output, error))
        return false;
    hid_t file = open_output(output, error);
    if (file < 0 || !close_output(file, create_dataset(file, writer, error), output->path, error))
        return false;
    return lseek(output->fd, (off_t)writer->layout.offset, SEEK_SET) >= 0 ||
           VB_FAIL_ERRNO(error, output->path, "seek");
}

static bool replace_attribute(hid_t file, const char *attribute, const char *value)
{
    H5Adelete(file, attribute);
    VB_AUTO_HDF5 type = H5Tcopy(H5T_C_S1);
    VB_AUTO_HDF5 space = H5Screate(H5S_SCALAR);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    VB_AUTO_HDF5 made = H5Acreate2(file, attribute, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(made, type, &value) >= 0;
}

bool vb_hdf5_set_attribute(struct vb_writer *writer, const char *attribute, const char *value,
                           struct vb_error *error)
{
    const struct vb_output *output = &writer->sink.output;
    hid_t file = open_output(output, error);
    return file >= 0 &&
           close_output(file,
                        replace_attribute(file, attribute, value) ||
                            VB_FAIL(error, "%s: cannot write '%s'", output->path, attribute),
                        output->path, error);
}
#else
static bool refuse(const char *path, struct vb_error *error)
{
    return VB_UNSUPPORTED(error, "%s: this build has no HDF5; install libhdf5-dev and build again",
                          path);
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    return refuse(reader->name, error);
}

static bool write_header(struct vb_writer *writer, struct vb_error *error)
{
    return refuse(writer->file.path, error);
}

bool vb_hdf5_read(const struct vb_reader *reader, uint64_t first, uint64_t rows, void *values,
                  struct vb_error *error)
{
    (void)first, (void)rows, (void)values;
    return refuse(reader->name, error);
}

void vb_hdf5_close(struct vb_dataset *dataset)
{
    (void)dataset;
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

const struct vb_format vb_format_hdf5 = {"hdf5", read_header, write_header};
