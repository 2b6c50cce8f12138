/* The datasets that can be fetched by name: those of catalogue.yaml, and those of the file that
 * VECBENCH_CATALOGUE names. */
#ifndef VB_DATA_CATALOGUE_H
#define VB_DATA_CATALOGUE_H

#include "base/yaml.h"
#include "vecbench/matrix.h"

struct vb_remote_file {
    const char *url;
    const char *name; /* in the set's folder */
    const char *md5, *sha256;
    uint64_t bytes;              /* 0 if unknown */
    bool prefix;                 /* a big-ann file, of which only the set's rows are wanted */
    struct vb_text_list members; /* of a tar archive: the files to keep in its place */
};

struct vb_public_set {
    const char *name, *about;
    uint64_t rows, dim, query_rows;
    enum vb_dtype dtype;
    enum vb_metric metric;
    const char *base, *query, *truth; /* in the set's folder; `truth` may be NULL */
    struct vb_remote_file *files;
    size_t file_count;
};

struct vb_catalogue {
    GArray *sets;     /* of struct vb_public_set */
    GPtrArray *trees; /* which own the sets' text */
};

#define VB_AUTO_CATALOGUE __attribute__((cleanup(vb_catalogue_free))) struct vb_catalogue

bool vb_catalogue_load(struct vb_catalogue *catalogue, struct vb_error *error);
void vb_catalogue_free(struct vb_catalogue *catalogue);

/* In any letter case. NULL, with the nearest name suggested, if there is none. */
const struct vb_public_set *vb_catalogue_find(const struct vb_catalogue *catalogue,
                                              const char *name, struct vb_error *error);

/* Whether the first rows can be fetched without the rest. */
bool vb_public_set_has_prefixes(const struct vb_public_set *set);

/* Of the queries and `rows` rows of the base. */
uint64_t vb_public_set_bytes(const struct vb_public_set *set, uint64_t rows);

#endif
