/* PyPI's faiss-cpu holds the fastest libfaiss.so that can be installed, but no headers. These are
 * the few declarations that the plug-in needs, laid out as in the one release that
 * requirements/faiss.txt pins. docs/engines.md says how to move to another. */
#ifndef VB_PLUGINS_FAISS_WHEEL_H
#define VB_PLUGINS_FAISS_WHEEL_H

#include <cstdint>
#include <cstdio>
#include <string>

#define FAISS_VERSION_MAJOR 1
#define FAISS_VERSION_MINOR 16
#define FAISS_VERSION_PATCH 1

#pragma GCC visibility push(default)
namespace faiss
{

enum MetricType : int {
    METRIC_INNER_PRODUCT,
    METRIC_L2,
    METRIC_L1,
};

struct IDSelector {
    void *vtable;
};

struct IDSelectorBitmap : IDSelector {
    IDSelectorBitmap(size_t bytes, const uint8_t *bitmap);
    void *opaque[2];
};

struct SearchParameters {
    virtual ~SearchParameters() = default;
    IDSelector *sel = nullptr;
};

struct SearchParametersIVF : SearchParameters {
    size_t nprobe = 1, max_codes = 0;
    void *opaque[6] = {}; /* every default is zero */
};

struct IndexRefineSearchParameters : SearchParameters {
    float k_factor = 1;
    SearchParameters *base_index_params = nullptr;
};

/* Only the library makes indexes, so each lists its fields as far as the last one in use. */
struct Index {
    virtual ~Index();
    virtual void train(int64_t count, const float *rows);
    virtual void slot_3();
    virtual void slot_4();
    virtual void slot_5();
    virtual void add(int64_t count, const float *rows) = 0;
    virtual void slot_7();
    virtual void slot_8();
    virtual void add_with_ids(int64_t count, const float *rows, const int64_t *ids);
    virtual void slot_10();
    virtual void search(int64_t count, const float *queries, int64_t k, float *distances,
                        int64_t *ids, const SearchParameters *parameters) const = 0;
    int d;
    int64_t ntotal;
    bool verbose, is_trained;
    MetricType metric_type;
    float metric_arg;
};

struct IndexFlat : Index {
    ~IndexFlat() override;
};

struct IndexHNSW : Index {
    ~IndexHNSW() override;
};

struct IndexIVF : Index {
    ~IndexIVF() override;
    void *opaque[2];
    size_t nlist;
    void *training[10];
    size_t nprobe, max_codes;
};

struct IndexPreTransform : Index {
    ~IndexPreTransform() override;
    void *chain[3];
    Index *index;
};

struct IndexRefine : Index {
    ~IndexRefine() override;
    Index *base_index, *refine_index;
    bool own_fields, own_refine_index;
    float k_factor;
};

template <typename Base> struct IndexIDMapTemplate : Base {
    ~IndexIDMapTemplate() override;
    Base *index;
};
extern template struct IndexIDMapTemplate<Index>;
using IndexIDMap = IndexIDMapTemplate<Index>;

struct ParameterSpace {
    ParameterSpace();
    void set_index_parameter(Index *index, const std::string &name, double value) const;
    void *opaque[8];
};

enum class SIMDLevel {
    NONE,
    AVX2,
};

struct SIMDConfig {
    static std::string get_level_name();
    static void set_level(SIMDLevel level);
};

Index *index_factory(int dim, const char *key, MetricType metric, bool own_invlists = true);
Index *read_index(const char *path, int flags = 0);
void write_index(const Index *index, FILE *file, int flags = 0);
std::string get_compile_options();
std::string get_version();

} // namespace faiss
#pragma GCC visibility pop

#endif
