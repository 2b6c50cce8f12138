/* The operator plug-in for NVIDIA's GPUs. */
#include <string_view>

#include "cuda/operators/operators.h"

namespace gpu
{
namespace
{

struct Operator {
    std::string_view name;
    void (*queue)(const Job &job);
    vb_element last_type = VB_ELEMENT_F64; /* it takes a first input of any type up to this */
    int first_input = 1;
};

template <Formula FORMULA> void map_by(const Job &job)
{
    map(FORMULA, job);
}

constexpr Operator operators[] = {
    {"add", map_by<Formula::ADD>, VB_ELEMENT_I64},
    {"sub", map_by<Formula::SUB>},
    {"mul", map_by<Formula::MUL>},
    {"swiglu", map_by<Formula::SWIGLU>},
    {"sigmoid", map_by<Formula::SIGMOID>},
    {"silu", map_by<Formula::SILU>},
    {"atanh", map_by<Formula::ATANH>},
    {"reciprocal", map_by<Formula::RECIPROCAL>},
    {"addcmul", map_by<Formula::ADDCMUL>},
    {"clip", map_by<Formula::CLIP>},
    {"ones", map_by<Formula::ONES>, VB_ELEMENT_BOOL},
    {"zeros", map_by<Formula::ZEROS>, VB_ELEMENT_BOOL},
    {"rearrange", map_by<Formula::COPY>, VB_ELEMENT_BOOL},
    {"binary_cross_entropy_with_logits", map_by<Formula::CROSS_ENTROPY>, VB_ELEMENT_BF16},
    {"gemm", gemm, VB_ELEMENT_BF16},
    {"cdist", cdist, VB_ELEMENT_BF16},
    {"rms_norm", rms_norm},
    {"causal_softmax", causal_softmax, VB_ELEMENT_BF16},
    {"rope", rope},
    {"random_sample", random_sample},
    {"topksoftmax", topksoftmax, VB_ELEMENT_BF16, 2},
    {"topkrouter", topkrouter, VB_ELEMENT_BF16, 2},
};

struct State {
    Stream stream;
    Array<char> scratch;
};

/* Never destroyed, as the runtime may be gone by the time that statics are. */
State &state()
{
    static State *made = new State;
    return *made;
}

bool allocate_tensor(void **pointer, size_t size, vb_error *error)
{
    return shim::guarded(error, [&] { *pointer = allocate(Place::DEVICE, size); });
}

void release_tensor(void *pointer)
{
    cudaFree(pointer);
}

template <cudaMemcpyKind KIND> bool copy(void *to, const void *from, size_t size, vb_error *error)
{
    return shim::guarded(error, [&] {
        state().stream.copy(to, from, size, KIND);
        state().stream.wait();
    });
}

} // namespace
} // namespace gpu

using namespace gpu;

bool vb_operator_device_v1(const char *kind, int id, vb_device_memory *memory, vb_error *error)
{
    if (std::string_view(kind) != "nvidia")
        return VB_UNSUPPORTED(error, "these kernels are for --nvidia");
    *memory = {allocate_tensor, release_tensor, copy<cudaMemcpyHostToDevice>,
               copy<cudaMemcpyDeviceToHost>};
    return shim::guarded(error, [&] { device(id); });
}

bool vb_operator_kernel_v1(const vb_operator_call *call, vb_error *error)
{
    const Operator *op = std::ranges::find(operators, call->op, &Operator::name);
    if (op == std::end(operators) || call->tensors[op->first_input].type > op->last_type)
        return VB_UNSUPPORTED(error, "there is no CUDA kernel for %s of this type", call->op);
    return shim::guarded(error, [&] {
        if (element_count(call->tensors[0]))
            op->queue({call->tensors, call->attributes, state().stream, state().scratch});
        state().stream.wait();
    });
}
