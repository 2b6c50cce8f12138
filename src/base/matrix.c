#include "base/matrix.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/options.h"

const char *const vb_dtype_names[] = {"float32", "float16", "float64", "uint8",  "int8",  "uint16",
                                      "int16",   "uint32",  "int32",   "uint64", "int64", NULL};
const char *const vb_metric_names[] = {"l2", "ip", "cosine", "l1", "hamming", NULL};

size_t vb_dtype_size(enum vb_dtype dtype)
{
    static const uint8_t sizes[] = {
        [VB_FLOAT32] = 4, [VB_FLOAT16] = 2, [VB_FLOAT64] = 8, [VB_UINT8] = 1,
        [VB_INT8] = 1,    [VB_UINT16] = 2,  [VB_INT16] = 2,   [VB_UINT32] = 4,
        [VB_INT32] = 4,   [VB_UINT64] = 8,  [VB_INT64] = 8,
    };
    return sizes[dtype];
}

const char *vb_dtype_name(enum vb_dtype dtype)
{
    return vb_dtype_names[dtype];
}

const char *vb_metric_name(enum vb_metric metric)
{
    return vb_metric_names[metric];
}

bool vb_metric_parse(const char *text, enum vb_metric *metric, struct vb_error *error)
{
    static const struct vb_option option = {.type = VB_OPTION_CHOICE, .choices = vb_metric_names};
    if (vb_option_set(&option, metric, text, error))
        return true;
    vb_error_prefix(error, "metric");
    return false;
}

/* The heap can reuse its pages, and fresh ones cost more than a small file's reading. */
static void *zeroed_pages(size_t bytes)
{
    void *data = NULL;
    if (bytes < VB_LEAST_MAPPED_BYTES)
        return posix_memalign(&data, sysconf(_SC_PAGESIZE), bytes ? bytes : 1)
                   ? NULL
                   : memset(data, 0, bytes);
    data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    madvise(data, bytes, MADV_HUGEPAGE);
    return data;
}

bool vb_matrix_alloc(struct vb_matrix *matrix, uint64_t rows, size_t dim, enum vb_dtype dtype,
                     struct vb_error *error)
{
    size_t stride = 0, bytes = 0;
    void *data = NULL;
    if (__builtin_mul_overflow(dim, vb_dtype_size(dtype), &stride) ||
        __builtin_mul_overflow(rows, stride, &bytes) || !(data = zeroed_pages(bytes)))
        return VB_FAIL(error, "out of memory for %" PRIu64 " rows of %zu %s values", rows, dim,
                       vb_dtype_name(dtype));
    *matrix = (struct vb_matrix){.data = data,
                                 .rows = rows,
                                 .dim = dim,
                                 .stride = stride,
                                 .dtype = dtype,
                                 .mapping = data,
                                 .mapping_size = bytes < VB_LEAST_MAPPED_BYTES ? 0 : bytes};
    return true;
}

void vb_matrix_free(struct vb_matrix *matrix)
{
    if (matrix->mapping_size)
        munmap(matrix->mapping, matrix->mapping_size);
    else
        free(matrix->mapping);
    *matrix = (struct vb_matrix){0};
}

bool vb_neighbors_alloc(struct vb_neighbors *neighbors, uint64_t rows, size_t k,
                        bool with_distances, struct vb_error *error)
{
    uint64_t count = 0;
    if (__builtin_mul_overflow(rows, k, &count))
        return VB_FAIL(error, "out of memory for %" PRIu64 " lists of %zu neighbours", rows, k);
    *neighbors = (struct vb_neighbors){.rows = rows, .k = k};
    neighbors->ids = vb_alloc(count, sizeof(int64_t), error);
    if (neighbors->ids && with_distances)
        neighbors->distances = vb_alloc(count, sizeof(double), error);
    if (neighbors->ids && (neighbors->distances || !with_distances))
        return true;
    vb_neighbors_free(neighbors);
    return false;
}

void vb_neighbors_free(struct vb_neighbors *neighbors)
{
    free(neighbors->ids);
    free(neighbors->distances);
    *neighbors = (struct vb_neighbors){0};
}
