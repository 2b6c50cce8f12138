/* cuVS's C API: errors, resources, tensors, and the search that both engines share. */
#ifndef VB_PLUGINS_CUVS_LIBRARY_H
#define VB_PLUGINS_CUVS_LIBRARY_H

#include <cuvs/core/c_api.h>
#include <cuvs/distance/distance.h>
#include <cuvs/neighbors/common.h>
#include <optional>

#include "gpu/engine.h"

namespace gpu
{

void check(cuvsError_t status, const char *doing);

/* Owns what a cuvs...Create call returns. */
template <typename T, cuvsError_t (*DESTROY)(T)> class Owned
{
  public:
    Owned() = default;
    explicit Owned(cuvsError_t (*make)(T *))
    {
        check(make(&handle), "starting");
    }
    Owned(const Owned &) = delete;
    Owned &operator=(const Owned &) = delete;
    ~Owned()
    {
        if (handle)
            DESTROY(handle);
    }

    T handle = {};
};

/* One thread's handle. */
class Resources
{
  public:
    /* Puts its work on `stream`. */
    cuvsResources_t on(const Stream &stream);

  private:
    std::optional<Owned<cuvsResources_t, cuvsResourcesDestroy>> owned;
    cudaStream_t last = nullptr;
};

/* A view of dense GPU memory, with one axis or two. */
class Tensor
{
  public:
    Tensor(void *data, DLDataType type, uint64_t rows, uint64_t columns = 0);
    Tensor(const Tensor &) = delete;
    Tensor &operator=(const Tensor &) = delete;

    DLManagedTensor managed = {};

  private:
    int64_t shape[2];
};

/* Cosine is served as the inner product of unit vectors, which also gives a zero vector its due. */
class CuvsIndex : public Index
{
  public:
    CuvsIndex(const vb_engine_setup &given, const Sharing &chosen, Precision precision);

    std::unique_ptr<Client> make_client() override;
    void describe(vb_index_facts &facts) const override;

    virtual void search(cuvsResources_t resources, DLManagedTensor *queries, DLManagedTensor *ids,
                        DLManagedTensor *distances, cuvsFilter filter) const = 0;

    ConvertedRows rows;

  protected:
    cuvsDistanceType distance() const
    {
        return setup.metric == VB_L2 ? L2Expanded : InnerProduct;
    }

    /* The view, and the rows, must outlive whatever cuVS makes of them. */
    DLManagedTensor *upload_rows();

    std::string version; /* first, as reading it checks the library */
    Resources resources;

  private:
    std::unique_ptr<Tensor> view;
};

vb_engine brute_force_engine();
vb_engine cagra_engine();

} // namespace gpu

#endif
