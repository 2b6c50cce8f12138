/* The engine interface, which is also the plug-in ABI. Anything searchable is an engine, and one
 * loop measures them all. docs/engines.md has a complete example. */
#ifndef VECBENCH_ENGINE_H
#define VECBENCH_ENGINE_H

#include "vecbench/matrix.h"
#include "vecbench/option.h"

#define VB_ENGINE_ABI 1
#define VB_HOST_WORDS 16

enum vb_engine_flag {
    VB_ENGINE_FILTERS = 1,     /* honours vb_search.filter */
    VB_ENGINE_ANY_SETTING = 2, /* takes settings beyond its table, and checks them itself */
};

/* How much of a stack a call passes through. docs/layers.md describes them. */
enum vb_layer {
    VB_LAYER_INDEX,
    VB_LAYER_COLLECTION,
    VB_LAYER_SERVICE,
    VB_LAYER_COUNT
};

struct vb_setting {
    const char *name, *value;
    bool search_time; /* given with --search: it reaches `tune`, and neither `create` nor a build */
};

struct vb_engine_params {
    const void *values;             /* the engine's own struct, filled in from its option table */
    const struct vb_setting *extra; /* settings beyond the table, in the order given */
    size_t extra_count;
    const struct vb_settings *source; /* vecbench's own form of the above */
};

struct vb_engine_setup {
    enum vb_metric metric;
    size_t dim;
    enum vb_dtype dtype; /* of the base and the queries */
    unsigned build_threads;
    unsigned engine_threads; /* inside one search call */
    uint64_t seed;
    const char *isa; /* the widest instructions allowed: "scalar", "avx2" or "avx512" */

    uint64_t rows;                   /* that the base will have; 0 if unknown */
    const struct vb_matrix *queries; /* the query file, for an engine that asks by text; or NULL */

    enum vb_layer layer;

    /* Above the index layer. A folder for stored data, which is empty before `build` and is removed
     * however the case ends; and the case's filter, or NULL. Both outlive the index. */
    const char *folder;
    const uint8_t *filter;
};

/* Above the index layer a filter is a condition on a stored attribute, as it is for an application.
 * Each row is stored with this whole number, and a filtered search asks for `bucket = 0`. */
static inline int vb_row_bucket(const struct vb_engine_setup *setup, uint64_t row)
{
    return setup->filter && vb_filter_passes(setup->filter, row) ? 0 : 1 + (int)(row % 99);
}

/* Where the time of a client's calls went. An engine adds what it knows and leaves the rest. */
struct vb_time_parts {
    uint64_t embedding_ns; /* turning text into a vector */
    uint64_t server_ns;    /* handling the request, by the server's own account */
    uint64_t index_ns;     /* searching the index */
};

/* One call's work. The engine fills queries->rows * k ids, nearest first, padded with -1. */
struct vb_search {
    const struct vb_matrix *queries; /* dense */
    size_t k;
    const uint8_t *filter; /* NULL, or see vb_filter_passes */
    int64_t *ids;
    struct vb_time_parts *parts; /* may be NULL */
};

/* What an index on a GPU adds to its facts. */
struct vb_gpu_facts {
    const char *name, *driver, *libraries; /* NULL `name`: the index is on no GPU */
    double transfer_seconds;               /* the part of its build spent copying to the GPU */
    uint64_t peak_bytes;                   /* of GPU memory, in this process so far */
    uint64_t host_bytes;                   /* that a rebuild or a save needs on the host */
};

/* What a built index says of itself, for the record. Strings live as long as the index. */
struct vb_index_facts {
    bool exact;               /* recall under 1.0, beyond rounding, is then a wrong answer */
    uint64_t bytes;           /* all that the index needs in order to search; 0 if unknown */
    const char *scanned;      /* the element type that a search reads: "float32", "int8" */
    const char *version;      /* of the library behind the engine, or NULL */
    const char *instructions; /* the vector instructions in use: "avx512", "scalar", or NULL */
    const char *revision;     /* the library's git revision, or NULL */

    /* The whole-number search parameter that buys recall with time ("ef", "nprobe"), and the value
     * past which it buys no more (0: the row count). NULL: the table's first with a default. */
    const char *effort;
    uint64_t effort_max;

    const char *backend; /* what really ran, where an engine can choose or fall back; or NULL */
    const char *device;  /* "cpu", "cuda", or NULL */
    uint64_t rows;       /* for an index that was loaded without its base; 0 if unknown */
    const char *plan;    /* a database's account of how it runs a search, or NULL */
    int server;          /* at the service layer: its process id, or 0 if it is someone else's */

    struct vb_gpu_facts gpu;
};

struct vb_engine {
    uint32_t abi; /* VB_ENGINE_ABI */
    uint32_t flags;
    const char *name, *summary;
    unsigned metrics; /* 1 << metric, for each that it serves */
    unsigned dtypes;  /* 1 << dtype, for each that it takes; others arrive as float32 */
    const struct vb_option *options;
    size_t params_size;

    /* Checks the parameters and returns an empty index, quickly. `params` is valid for the call
     * only. */
    void *(*create)(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                    struct vb_error *error);

    /* Ids are row positions. The rows are dense and outlive the index, so it may borrow them. */
    bool (*build)(void *index, const struct vb_matrix *base, struct vb_error *error);

    /* Optional. Applies new search-time parameters while no search is running. */
    bool (*tune)(void *index, const struct vb_engine_params *params, struct vb_error *error);

    /* Optional. A client holds one thread's scratch space or connection, and is opened on that
     * thread. Without these two, `search` gets the index itself. */
    void *(*open_client)(void *index, struct vb_error *error);
    void (*close_client)(void *client);

    /* Called from several threads at once, each with its own client. A failure ends the case,
     * unless it is VB_ERROR_REJECTED or VB_ERROR_TIMED_OUT: those are counted. */
    bool (*search)(void *client, const struct vb_search *search, struct vb_error *error);

    /* Optional. `load` stands in for `build`; its `base` is NULL if only the file is at hand. */
    bool (*save)(void *index, const char *path, struct vb_error *error);
    bool (*load)(void *index, const char *path, const struct vb_matrix *base,
                 struct vb_error *error);

    void (*describe)(void *index, struct vb_index_facts *facts);
    void (*destroy)(void *index);

    /* Optional. Roughly the bytes that an index of `rows` rows allocates, beyond the rows it gets.
     */
    uint64_t (*estimate)(const struct vb_engine_setup *setup, const struct vb_engine_params *params,
                         uint64_t rows);

    /* Optional. Writes, made one at a time and, at the index layer, while no search is running. New
     * rows are copied, and take the ids that follow the last one ever given; an id that is removed
     * never returns. */
    bool (*insert)(void *index, const struct vb_matrix *rows, struct vb_error *error);
    bool (*remove)(void *index, const int64_t *ids, size_t count, struct vb_error *error);

    /* Instead of all the callbacks above, for an engine that lives in another runtime. Fills in the
     * command (fewer than VB_HOST_WORDS words, static or borrowed from `params`) of a program that
     * loads libvecbench and calls vb_child_main with the real callbacks. */
    bool (*host)(const struct vb_engine_params *params, const char **words, struct vb_error *error);

    /* Optional. Stands in for `build` in a new process: opens what an earlier one stored in
     * setup.folder, and leaves any rebuilding to the first search. No write follows. */
    bool (*reopen)(void *index, struct vb_error *error);

    /* A system with layers of its own names the engine for each, which may be this one, and leaves
     * out those that it lacks. With none named, the reference stack supplies the upper two. */
    const struct vb_engine *layers[VB_LAYER_COUNT];
};

/* The whole life of a measuring child process: reads its job from file descriptor 3 and answers on
 * 4. `engine` stands in for the one that the job names, and gets the same settings, parsed by its
 * own table; NULL looks the name up. Returns the exit status. */
VB_API int vb_child_main(const struct vb_engine *engine);

/* The one symbol that a plug-in exports: its engines, ending with NULL. */
VB_API const struct vb_engine *const *vb_plugin_engines(void);

#endif
