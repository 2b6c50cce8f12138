#include "formats/names.h"

#include <string.h>

#include "base/error.h"
#include "formats/format.h"

static const struct vb_suffix suffixes[] = {
    {".fvecs", &vb_format_vecs, VB_FLOAT32, true},
    {".ivecs", &vb_format_vecs, VB_INT32, true},
    {".bvecs", &vb_format_vecs, VB_UINT8, true},
    {".cvecs", &vb_format_vecs, VB_INT8, true},
    {".fbin", &vb_format_bin, VB_FLOAT32, true},
    {".u8bin", &vb_format_bin, VB_UINT8, true},
    {".i8bin", &vb_format_bin, VB_INT8, true},
    {".ibin", &vb_format_bin, VB_INT32, true},
    {".f16bin", &vb_format_bin, VB_FLOAT16, true},
    {".hbin", &vb_format_bin, VB_FLOAT16, true},
    {".u64bin", &vb_format_bin, VB_UINT64, true},
    {".npy", &vb_format_npy, VB_FLOAT32, false},
    {".hdf5", &vb_format_hdf5, VB_FLOAT32, false},
    {".h5", &vb_format_hdf5, VB_FLOAT32, false},
    {".idx", &vb_format_idx, VB_FLOAT32, false},
    {"-ubyte", &vb_format_idx, VB_UINT8, true},
    {".npz", &vb_format_npz, VB_FLOAT32, false},
    {".safetensors", &vb_format_safetensors, VB_FLOAT32, false},
    {".csv", &vb_format_text, VB_FLOAT32, false},
    {".tsv", &vb_format_text, VB_FLOAT32, false},
    {".txt", &vb_format_text, VB_FLOAT32, false},
    {".vec", &vb_format_text, VB_FLOAT32, false},
    {".jsonl", &vb_format_jsonl, VB_FLOAT32, false},
    {".ndjson", &vb_format_jsonl, VB_FLOAT32, false},
    {".parquet", &vb_format_parquet, VB_FLOAT32, false},
    {".bin", &vb_format_bin, VB_INT32, false}, /* big-ann truth; it must stay last */
};

static const struct vb_suffix *const bare_bin = &suffixes[G_N_ELEMENTS(suffixes) - 1];

/* Letter case does not count, nor the mark that big-ann's downloader puts on a cropped file. */
static const struct vb_suffix *find_suffix(const char *path, size_t length, bool *gzip)
{
    g_autofree char *name = g_ascii_strdown(path, (gssize)length);
    *gzip = g_str_has_suffix(name, ".gz");
    if (*gzip)
        name[length - strlen(".gz")] = '\0';
    char *last_dot = strrchr(name, '.');
    if (last_dot && g_str_has_prefix(last_dot, ".crop_nb_") && !strchr(last_dot, '/'))
        *last_dot = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(name, suffixes[i].text))
            return &suffixes[i];
    return NULL;
}

static size_t path_length(const char *name)
{
    for (const char *colon = strchr(name, ':'); colon; colon = strchr(colon + 1, ':')) {
        bool gzip = false;
        const struct vb_suffix *suffix = find_suffix(name, colon - name, &gzip);
        if (suffix && suffix->format->has_parts)
            return colon - name;
    }
    return strlen(name);
}

char *vb_file_path(const char *name)
{
    return g_strndup(name, path_length(name));
}

static bool refuse_suffix(const char *name, bool for_writing, struct vb_error *error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (!for_writing || suffixes[i].format->write_header)
            g_string_append_printf(known, "%s ", suffixes[i].text);
    return VB_BAD_USAGE(error, "%s: unknown format%s; the name must end with one of %s(then .gz)",
                        name, for_writing ? " for an output" : "", known->str);
}

static bool check_fit(const struct vb_file_name *file, const char *name, struct vb_error *error)
{
    const struct vb_suffix *suffix = file->suffix;
    if (file->gzip && suffix->format == &vb_format_hdf5)
        return VB_BAD_USAGE(error, "%s: an HDF5 file cannot be used through gzip", name);
    if (file->gzip &&
        (suffix->format == &vb_format_npz || suffix->format == &vb_format_safetensors ||
         suffix->format == &vb_format_parquet))
        return VB_BAD_USAGE(error, "%s: %s files cannot be used through gzip", name, suffix->text);
    if (file->dataset && !*file->dataset)
        return VB_BAD_USAGE(error, "%s: a dataset's name must follow the colon", name);
    if (suffix == bare_bin && file->content < VB_CONTENT_ANY)
        return VB_BAD_USAGE(error,
                            "%s: .bin is for truth and names no element type; vectors need .fbin, "
                            ".u8bin, .i8bin or .f16bin (a link will do)",
                            name);
    if (file->content == VB_CONTENT_NEIGHBORS && suffix->typed &&
        (!vb_dtype_is_integer(suffix->dtype) || vb_dtype_size(suffix->dtype) == 1))
        return VB_BAD_USAGE(error,
                            "%s: %s holds %s values, not ids; neighbours go in .ivecs, .ibin, "
                            ".bin, .npy or .hdf5",
                            name, suffix->text, vb_dtype_name(suffix->dtype));
    return true;
}

/* big-ann publishes truth under names like deep-10M. */
static bool may_be_unsuffixed_truth(const struct vb_file_name *file)
{
    g_autofree char *base_name = g_path_get_basename(file->path);
    return file->content >= VB_CONTENT_ANY && !strchr(base_name, '.');
}

bool vb_file_name_parse(struct vb_file_name *file, const char *name, enum vb_content content,
                        bool for_writing, struct vb_error *error)
{
    size_t length = path_length(name);
    *file = (struct vb_file_name){.path = g_strndup(name, length),
                                  .dataset = name[length] ? g_strdup(name + length + 1) : NULL,
                                  .content = content};
    file->suffix = find_suffix(name, length, &file->gzip);
    if (!file->suffix && !for_writing && may_be_unsuffixed_truth(file))
        file->suffix = bare_bin;
    if (!file->suffix || (for_writing && !file->suffix->format->write_header))
        return refuse_suffix(name, for_writing, error);
    return check_fit(file, name, error);
}

void vb_file_name_free(struct vb_file_name *file)
{
    g_free(file->path);
    g_free(file->dataset);
    *file = (struct vb_file_name){0};
}

bool vb_file_is_stream(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS) &&
           !g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR);
}

bool vb_file_is_set(const char *name)
{
    VB_AUTO_FILE_NAME file = {0};
    return g_file_test(name, G_FILE_TEST_IS_DIR) ||
           (vb_file_name_parse(&file, name, VB_CONTENT_ANY, false, &(struct vb_error){0}) &&
            file.suffix->format == &vb_format_hdf5 && !file.dataset &&
            !vb_file_is_stream(file.path));
}

bool vb_file_check_distinct(const char *output, const char *input, struct vb_error *error)
{
    g_autofree char *output_path = vb_file_path(output);
    g_auto(GStrv) paths = vb_file_paths(input, VB_CONTENT_ANY);
    for (char **path = paths; *path; path++)
        if (!vb_output_check_distinct(output_path, *path, error))
            return false;
    return true;
}

bool vb_file_check_output(const char *output, enum vb_content content, const char *const *inputs,
                          struct vb_error *error)
{
    for (; inputs && *inputs; inputs++)
        if (!vb_file_check_distinct(output, *inputs, error))
            return false;
    VB_AUTO_FILE_NAME file = {0};
    return vb_file_name_parse(&file, output, content, true, error) &&
           vb_output_check(file.path, error);
}
