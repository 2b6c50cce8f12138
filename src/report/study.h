/* Which cases may be compared. Each case is described by facets; findings and charts set cases
 * side by side only where all facets but the ones under study are equal. A facet's text is also
 * its name in the report, so what keeps two cases apart is always visible. */
#ifndef VB_REPORT_STUDY_H
#define VB_REPORT_STUDY_H

#include "results/cases.h"
#include "results/stats.h"

enum vb_facet {
    VB_FACET_SOURCE, /* data set, dimension, metric */
    VB_FACET_SIZE,
    VB_FACET_CALL, /* k, batch, threads */
    VB_FACET_FILTER,
    VB_FACET_ARRIVALS, /* empty in a closed loop */
    VB_FACET_RATE,
    VB_FACET_WRITES,
    VB_FACET_OPERATOR,
    VB_FACET_LAYER,
    VB_FACET_HARDWARE,
    VB_FACET_FAMILY,  /* an engine and algorithm, whatever its numeric parameters: "faiss IVF,PQ" */
    VB_FACET_SETTING, /* all its parameters */
    VB_FACET_COUNT
};

/* A set of facets: VB_BY(SIZE) | VB_BY(FAMILY). */
#define VB_BY(facet) (1U << VB_FACET_##facet)
#define VB_WORKLOAD (VB_BY(FAMILY) - 1)

/* Approximate engines are compared only at equal recall. */
enum vb_bucket {
    VB_BUCKET_EXACT,
    VB_BUCKET_95,
    VB_BUCKET_99,
    VB_BUCKET_BELOW, /* a family that reaches neither, by its best recall */
    VB_BUCKET_COUNT
};

extern const double vb_bucket_floors[VB_BUCKET_COUNT];

struct vb_point {
    const struct vb_result *c;
    size_t row;                         /* its position in the records */
    const char *facets[VB_FACET_COUNT]; /* equal texts share an address */
    const char *choice; /* the parameters in which the engine's cases differ: "M=16 ef=48" */
    const char *flags;  /* "noisy, short" */
    unsigned family_number;
    unsigned best_in; /* 1 << bucket, where it is its family's fastest for its workload */
};

/* Arrays of points are GPtrArrays that do not own them. */
struct vb_study {
    const struct vb_cases *cases;
    struct vb_point *points; /* one for each case, in order */
    GPtrArray *searches;     /* the timed searches, most telling first */
    GPtrArray *lifecycles;   /* with writes or a restart; in `searches` only if it has no others */
    size_t superseded;       /* searches left out because a later one repeated them */
    bool several_machines;
    GStringChunk *strings;
};

void vb_study_init(struct vb_study *study, const struct vb_cases *cases);
void vb_study_free(struct vb_study *study);

#define VB_AUTO_STUDY __attribute__((cleanup(vb_study_free))) struct vb_study

/* Fills in FAMILY, SETTING, `choice` and `family_number`; a step of vb_study_init. */
void vb_study_name_engines(struct vb_study *study);

static inline struct vb_point *vb_point_at(const GPtrArray *points, size_t i)
{
    return points->pdata[i];
}

static inline const char *vb_family(const struct vb_point *point)
{
    return point->facets[VB_FACET_FAMILY];
}

static inline const char *vb_base_name(const struct vb_result *c)
{
    return c->label ? c->label : c->engine;
}

/* The member at `offset`. */
static inline double vb_number_at(const struct vb_result *c, size_t offset)
{
    return G_STRUCT_MEMBER(const double, c, offset);
}

static inline bool vb_is_bare_index(const struct vb_point *point)
{
    return vb_text_is(point->c->layer, "index");
}

static inline bool vb_is_exact(const struct vb_point *point)
{
    return point->c->exact == 1;
}

static inline bool vb_is_closed_loop(const struct vb_point *point)
{
    return !*point->facets[VB_FACET_RATE];
}

static inline bool vb_is_unfiltered(const struct vb_point *point)
{
    return !*point->facets[VB_FACET_FILTER];
}

static inline bool vb_has_single_writes(const struct vb_point *point)
{
    return point->c->next_query.value > 0;
}

static inline bool vb_has_mixed_load(const struct vb_point *point)
{
    return point->c->mixed_qps > 0;
}

/* One point of each family and workload: the exact, the fastest at 0.95, or the nearest to that. */
static inline bool vb_stands_for_family(const struct vb_point *point)
{
    return point->best_in & ~(1U << VB_BUCKET_99);
}

/* Whether two objects of parameters are equal in those that both have. */
bool vb_params_agree(json_t *a, const json_t *b);

/* Uniform or Gaussian: approximate recall on it says little about real data. */
bool vb_has_structureless_data(const struct vb_point *point);

/* Such a build is several times slower than the Faiss that people use. */
bool vb_is_scalar_faiss(const struct vb_point *point);

GPtrArray *vb_points_where(const GPtrArray *points, bool (*wanted)(const struct vb_point *));

/* Arrays of the points that are equal in `facets`, in the order of their first members. */
GPtrArray *vb_points_group(const GPtrArray *points, unsigned facets);

/* By a number at `offset` in struct vb_result, rising, and otherwise in the order given. */
void vb_points_sort(GPtrArray *points, size_t offset);
GPtrArray *vb_points_by(const GPtrArray *points, size_t offset);

/* The facets' texts on one line. The machine is named only if there are several. */
char *vb_point_describe(const struct vb_study *study, const struct vb_point *point,
                        unsigned facets);

#endif
