#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/error.h"
#include "base/matrix.h"
#include "formats/hdf5_library.h"

#if VB_HAVE_HDF5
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
    if (!vb_hdf5_start(error))
        return H5I_INVALID_HID;
    hid_t file = lseek(output->fd, 0, SEEK_END) > 0
                     ? H5Fopen(output->temporary, H5F_ACC_RDWR, H5P_DEFAULT)
                     : H5Fcreate(output->temporary, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    if (file < 0)
        vb_hdf5_fail(error, output->path, "write it as HDF5");
    return file;
}

static bool close_output(hid_t file, bool ok, const char *path, struct vb_error *error)
{
    bool closed = H5Fclose(file) >= 0;
    return ok && (closed || vb_hdf5_fail(error, path, "write"));
}

/* Distances that belonged to the old ids go too. */
static bool delete_dataset(hid_t file, const char *name, const char *path, struct vb_error *error)
{
    if (!vb_hdf5_exists(file, name))
        return true;
    VB_AUTO_HDF5 old = H5Dopen2(file, name, H5P_DEFAULT);
    if (old < 0)
        return VB_FAIL(error, "%s: '%s' is a group, not a dataset", path, name);
    g_autofree char *distances = vb_hdf5_distances_name(name);
    H5Ldelete(file, name, H5P_DEFAULT);
    H5Ldelete(file, distances, H5P_DEFAULT);
    return true;
}

static bool create_dataset(hid_t file, struct vb_writer *writer, struct vb_error *error)
{
    const char *name = writer->file.dataset;
    if (!delete_dataset(file, name, writer->file.path, error))
        return false;
    struct vb_layout *layout = &writer->layout;
    VB_AUTO_HDF5 type = vb_hdf5_type(layout->dtype);
    VB_AUTO_HDF5 space = H5Screate_simple(2, (hsize_t[]){layout->rows, layout->dim}, NULL);
    VB_AUTO_HDF5 links = H5Pcreate(H5P_LINK_CREATE);
    VB_AUTO_HDF5 creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false); /* equal data then gives equal files */
    VB_AUTO_HDF5 data = H5Dcreate2(file, name, type, space, links, creation, H5P_DEFAULT);
    if (data < 0)
        return vb_hdf5_fail(error, writer->file.path, "create the dataset");
    layout->offset = layout->rows ? H5Dget_offset(data) : 0;
    return true;
}

bool vb_hdf5_write_header(struct vb_writer *writer, struct vb_error *error)
{
    struct vb_output *output = &writer->sink.output;
    if (!output->temporary)
        return VB_FAIL(error, "%s: HDF5 needs a regular file", output->path);
    if (!vb_output_name(output, error))
        return false;
    if (!writer->file.dataset)
        writer->file.dataset = g_strdup(vb_hdf5_usual_names[writer->file.content][0]);
    if (lseek(output->fd, 0, SEEK_END) == 0 && !copy_old_file(output, error))
        return false;
    hid_t file = open_output(output, error);
    if (file < 0 || !close_output(file, create_dataset(file, writer, error), output->path, error))
        return false;
    return lseek(output->fd, (off_t)writer->layout.offset, SEEK_SET) >= 0 ||
           VB_FAIL_ERRNO(error, output->path, "seek");
}

/* Whether the rows just written have the values of `old`, in whatever type. */
static bool repeats(const struct vb_writer *writer, struct vb_reader *old)
{
    const struct vb_matrix *buffer = &writer->buffer;
    if (old->rows != writer->layout.rows || old->dim != buffer->dim)
        return false;
    struct vb_error ignored;
    struct vb_conversion conversion = {0};
    g_autofree char *written = g_malloc(buffer->rows * buffer->stride);
    while (old->position < old->rows) {
        off_t offset = (off_t)(writer->layout.offset + old->position * buffer->stride);
        struct vb_matrix block;
        if (!vb_reader_next(old, buffer->rows, &block, &ignored))
            return false;
        size_t size = block.rows * buffer->stride;
        if (!vb_convert_rows(&block, 0, buffer, &conversion, &ignored) || conversion.changed ||
            pread(writer->sink.output.fd, written, size, offset) != (ssize_t)size ||
            memcmp(written, buffer->data, size) != 0)
            return false;
    }
    return true;
}

bool vb_hdf5_drop_stale_truth(struct vb_writer *writer, struct vb_error *error)
{
    const struct vb_output *output = &writer->sink.output;
    const char *dataset = writer->file.dataset, *slash = strrchr(dataset, '/');
    const char *leaf = slash ? slash + 1 : dataset;
    g_autofree char *old_name = g_strconcat(writer->file.path, ":", dataset, NULL);
    VB_AUTO_READER old = {0};
    if ((!g_strv_contains(vb_hdf5_usual_names[VB_CONTENT_BASE], leaf) &&
         !g_strv_contains(vb_hdf5_usual_names[VB_CONTENT_QUERIES], leaf)) ||
        !vb_reader_open(&old, old_name, VB_CONTENT_ANY, 0, &(struct vb_error){0}) ||
        repeats(writer, &old))
        return true;

    hid_t file = open_output(output, error);
    bool ok = file >= 0;
    for (const char *const *ids = vb_hdf5_usual_names[VB_CONTENT_NEIGHBORS]; ok && *ids; ids++) {
        g_autofree char *name = g_strdup_printf("%.*s%s", (int)(leaf - dataset), dataset, *ids);
        writer->dropped_truth |= vb_hdf5_exists(file, name);
        ok = delete_dataset(file, name, output->path, error);
    }
    if (ok && leaf - dataset <= 1 && old.dim != writer->layout.dim)
        H5Adelete(file, "dimension"); /* ann-benchmarks trusts it over the shape */
    return file >= 0 && close_output(file, ok, output->path, error);
}

static bool replace_attribute(struct vb_writer *writer, const char *attribute, hid_t type,
                              const void *value, struct vb_error *error)
{
    const struct vb_output *output = &writer->sink.output;
    hid_t file = open_output(output, error);
    if (file < 0)
        return false;
    H5Adelete(file, attribute);
    VB_AUTO_HDF5 space = H5Screate(H5S_SCALAR);
    hid_t made = H5Acreate2(file, attribute, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = H5Awrite(made, type, value) >= 0 ||
              VB_FAIL(error, "%s: cannot write '%s'", output->path, attribute);
    vb_hdf5_release(&made);
    return close_output(file, ok, output->path, error);
}

bool vb_hdf5_set_attribute(struct vb_writer *writer, const char *attribute, const char *value,
                           struct vb_error *error)
{
    VB_AUTO_HDF5 type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return replace_attribute(writer, attribute, type, &value, error);
}

bool vb_hdf5_mark_dense(struct vb_writer *writer, struct vb_error *error)
{
    return vb_hdf5_set_attribute(writer, "type", "dense", error) &&
           vb_hdf5_set_attribute(writer, "point_type", "float", error) &&
           replace_attribute(writer, "dimension", H5T_STD_I64LE, &writer->layout.dim, error);
}
#endif
