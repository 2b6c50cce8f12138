#include <string.h>

#include "formats/hdf5_library.h"

#if VB_HAVE_HDF5
struct dataset {
    struct vb_decoder decoder;
    hid_t data, memory_type;
};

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

static herr_t add_name(hid_t group, const char *name, const H5L_info_t *link, void *names)
{
    (void)group, (void)link;
    g_ptr_array_add(names, g_strdup(name));
    return 0;
}

static char **list_root(hid_t file)
{
    GPtrArray *names = g_ptr_array_new();
    H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

char **vb_hdf5_list(const char *path)
{
    if (!vb_hdf5_start(&(struct vb_error){0}))
        return g_new0(char *, 1);
    VB_AUTO_HDF5 file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    return list_root(file);
}

static bool is_usual(const char *name)
{
    for (size_t content = 0; content <= VB_CONTENT_NEIGHBORS; content++)
        if (g_strv_contains(vb_hdf5_usual_names[content], name))
            return true;
    return false;
}

static bool pick_dataset(hid_t file, struct vb_file_name *name, struct vb_error *error)
{
    const char *const *usual = vb_hdf5_usual_names[name->content];
    for (size_t i = 0; !name->dataset && usual[i]; i++)
        if (vb_hdf5_exists(file, usual[i]))
            name->dataset = g_strdup(usual[i]);
    if (name->dataset && vb_hdf5_exists(file, name->dataset))
        return true;

    /* A file's only dataset is the one meant, unless its name says that it is something else. */
    g_auto(GStrv) names = list_root(file);
    if (!name->dataset && names[0] && !names[1] &&
        (name->content == VB_CONTENT_ANY || !is_usual(names[0]))) {
        name->dataset = g_strdup(names[0]);
        return true;
    }
    g_autofree char *list = g_strjoinv(", ", names);
    return VB_FAIL(error, "%s: has no dataset '%s'; write FILE:NAME with one of: %s", name->path,
                   name->dataset ? name->dataset : usual[0], list);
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
    layout->has_distances = vb_dtype_is_integer(layout->dtype) && vb_hdf5_exists(file, distances);
    layout->is_truth =
        layout->has_distances || g_strv_contains(vb_hdf5_usual_names[VB_CONTENT_NEIGHBORS], name);
}

/* Rows are read in small blocks, so the cache must hold every chunk that one row touches. */
static hid_t open_dataset(hid_t file, const char *name)
{
    const size_t cache_slots = 100003, cache_bytes = (size_t)256 << 20;
    VB_AUTO_HDF5 access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, cache_slots, cache_bytes, 1.0);
    return H5Dopen2(file, name, access);
}

/* HADDR_UNDEF if the values are in chunks, were never written, or lie in another file. */
static haddr_t find_offset(hid_t data, const char *path)
{
    char home[PATH_MAX] = "";
    H5Fget_name(data, home, sizeof home);
    VB_AUTO_HDF5 creation = H5Dget_create_plist(data);
    bool is_inside = H5Pget_external_count(creation) == 0 && strcmp(home, path) == 0;
    return H5Dget_storage_size(data) && is_inside ? H5Dget_offset(data) : HADDR_UNDEF;
}

static bool read_dataset(struct vb_reader *reader, void *values, uint64_t *rows,
                         struct vb_error *error)
{
    const struct dataset *dataset = (struct dataset *)reader->decoder;
    VB_AUTO_HDF5 in_file = H5Dget_space(dataset->data);
    hsize_t start[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK];
    int axes = H5Sget_simple_extent_dims(in_file, count, NULL);
    if (axes > 1)
        start[0] = reader->position, count[0] = *rows;
    VB_AUTO_HDF5 in_memory = H5Screate_simple(axes, count, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL);
    if (H5Dread(dataset->data, dataset->memory_type, in_memory, in_file, H5P_DEFAULT, values) < 0)
        return vb_hdf5_fail(error, reader->name, "read");
    return true;
}

static void close_dataset(struct vb_decoder *decoder)
{
    struct dataset *dataset = (struct dataset *)decoder;
    vb_hdf5_release(&dataset->data);
    vb_hdf5_release(&dataset->memory_type);
    g_free(dataset);
}

bool vb_hdf5_read_header(struct vb_reader *reader, struct vb_error *error)
{
    struct vb_layout *layout = &reader->layout;
    if (!vb_hdf5_start(error))
        return false;
    VB_AUTO_HDF5 file = H5Fopen(reader->file.path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return vb_hdf5_fail(error, reader->file.path, "read it as HDF5");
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

    VB_AUTO_HDF5 memory_type = vb_hdf5_type(layout->dtype);
    layout->offset = find_offset(data, reader->file.path);
    if (layout->offset == HADDR_UNDEF || H5Tequal(type, memory_type) <= 0) {
        layout->offset = 0;
        const struct dataset dataset = {
            {.read = read_dataset, .close = close_dataset}, data, memory_type};
        reader->decoder = g_memdup2(&dataset, sizeof dataset);
        H5Iinc_ref(data);
        H5Iinc_ref(memory_type);
    }
    return true;
}

char *vb_hdf5_get_attribute(const char *path, const char *attribute)
{
    if (!vb_hdf5_start(&(struct vb_error){0}))
        return NULL;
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
#endif
