#include "measure/dataset.h"

#include <inttypes.h>

#include "formats/values.h"
#include "results/record.h"
#include "vecbench/files.h"

static json_t *hash_of(const struct vb_matrix *matrix)
{
    return json_sprintf("%016" PRIx64, vb_matrix_hash(matrix));
}

static json_t *describe(const struct vb_vectors *vectors, const struct vb_case *spec)
{
    g_autofree char *name = g_path_get_basename(spec->base);
    const struct vb_matrix *base = &vectors->base, *queries = &vectors->queries;
    return json_pack("{so ss so sI sI ss sb so so sI}", "name", vb_json_text(name), "kind", "file",
                     "hash", hash_of(base), "rows", (json_int_t)base->rows, "dim",
                     (json_int_t)base->dim, "dtype", vb_dtype_name(base->dtype), "normalized",
                     spec->normalize, "path", vb_json_text(spec->base), "query_hash",
                     hash_of(queries), "query_rows", (json_int_t)queries->rows);
}

static bool normalize(struct vb_matrix *matrix, struct vb_error *error)
{
    if (matrix->dtype != VB_FLOAT32 && matrix->dtype != VB_FLOAT64) {
        struct vb_matrix floats;
        if (!vb_matrix_convert(matrix, VB_FLOAT32, &floats, error))
            return false;
        vb_matrix_free(matrix);
        *matrix = floats;
    }
    vb_matrix_normalize(matrix);
    return true;
}

static bool feed(const struct vb_matrix *from, enum vb_dtype dtype, struct vb_matrix *fed,
                 bool *rounded, struct vb_error *error)
{
    if (from->dtype == dtype) {
        *fed = vb_matrix_slice(from, 0, from->rows);
        return true;
    }
    struct vb_conversion conversion = {.cut = !vb_dtype_is_integer(dtype)};
    if (!vb_matrix_alloc(fed, from->rows, from->dim, dtype, error) ||
        !vb_convert_rows(from, 0, fed, &conversion, error))
        return false;
    fed->name = from->name;
    *rounded = *rounded || conversion.changed;
    return true;
}

static enum vb_dtype choose_dtype(const struct vb_vectors *vectors, const struct vb_case *spec,
                                  const struct vb_engine *engine)
{
    if (spec->dtype)
        return spec->dtype - 1;
    enum vb_dtype stored = vectors->base.dtype;
    return stored == vectors->queries.dtype ? vb_engine_dtype(engine, stored) : VB_FLOAT32;
}

bool vb_vectors_load(struct vb_vectors *vectors, const struct vb_case *spec,
                     const struct vb_engine *engine, struct vb_error *error)
{
    *vectors = (struct vb_vectors){0};
    struct vb_matrix *base = &vectors->base, *queries = &vectors->queries;
    if (!vb_matrix_load(queries, spec->query, VB_ROLE_QUERIES, 0, error) ||
        !vb_matrix_load(base, spec->base, VB_ROLE_BASE, spec->rows, error))
        return false;
    if (base->rows < spec->rows)
        return VB_FAIL(error, "%s: has %" PRIu64 " rows, not the %" PRIu64 " asked for", spec->base,
                       base->rows, spec->rows);
    if (base->dim != queries->dim)
        return VB_FAIL(error, "%s: has %zu dimensions, but %s has %zu", spec->query, queries->dim,
                       spec->base, base->dim);
    vectors->facts = describe(vectors, spec);
    if (spec->normalize && !(normalize(base, error) && normalize(queries, error)))
        return false;
    enum vb_dtype dtype = choose_dtype(vectors, spec, engine);
    return feed(base, dtype, &vectors->fed_base, &vectors->rounded, error) &&
           feed(queries, dtype, &vectors->fed_queries, &vectors->rounded, error);
}

json_t *vb_vectors_identity(const struct vb_vectors *vectors)
{
    return json_pack("[OO]", json_object_get(vectors->facts, "hash"),
                     json_object_get(vectors->facts, "normalized"));
}

void vb_vectors_free(struct vb_vectors *vectors)
{
    vb_matrix_free(&vectors->base);
    vb_matrix_free(&vectors->queries);
    vb_matrix_free(&vectors->fed_base);
    vb_matrix_free(&vectors->fed_queries);
    json_decref(vectors->facts);
    *vectors = (struct vb_vectors){0};
}
