/* vecbench's own CPU kernels. */
#include "kernels/kernels.h"
#include "kernels/matmul.h"
#include "ops/backend.h"
#include "ops/cpu/cpu.h"

static const struct vb_cpu_kernels *cpu_kernels(void)
{
    if (vb_isa() == VB_ISA_SCALAR)
        return &vb_cpu_scalar;
#ifdef __aarch64__
    return &vb_cpu_neon;
#else
    return vb_isa() == VB_ISA_AVX512 ? &vb_cpu_avx512 : &vb_cpu_avx2;
#endif
}

static bool prepare(struct vb_kernel *kernel, struct vb_error *error)
{
    const struct vb_operator *op = kernel->op;
    const struct vb_tensor *t = kernel->call.tensors;
    enum vb_element type = t[vb_first_input(op)].type;
    if (!(op->types >> type & 1))
        return VB_UNSUPPORTED(error, "the built-in %s does not take %s", op->name,
                              vb_elements[type].name);
    if (op->id == VB_OP_RMS_NORM && (type == VB_ELEMENT_F64) != (t[2].type == VB_ELEMENT_F64))
        return VB_UNSUPPORTED(error, "the built-in rms_norm does not mix F64 with other types");
    return true;
}

static struct vb_strided matrix_of(const struct vb_tensor *tensor)
{
    return (struct vb_strided){tensor->data, vb_cpu_real(tensor->type),
                               vb_size_from_end(tensor, 3) > 1 ? vb_stride_from_end(tensor, 3) : 0,
                               vb_stride_from_end(tensor, 2), vb_stride_from_end(tensor, 1)};
}

static bool multiply(const struct vb_cpu_call *call, struct vb_error *error)
{
    const struct vb_tensor *t = call->tensors;
    const struct vb_attribute *a = call->attributes;
    struct vb_matmul job = {.batch = (size_t)vb_size_from_end(&t[0], 3),
                            .m = (size_t)vb_size_from_end(&t[0], 2),
                            .n = (size_t)vb_size_from_end(&t[0], 1),
                            .k = (size_t)vb_size_from_end(&t[1], 1),
                            .a = matrix_of(&t[1]),
                            .b = matrix_of(&t[2]),
                            .out = matrix_of(&t[0]),
                            .threads = call->threads};
    return call->op->id == VB_OP_GEMM
               ? vb_gemm(&job, (float)a[VB_GEMM_ALPHA].value, (float)a[VB_GEMM_BETA].value, error)
               : vb_cdist(&job, a[0].value, error);
}

static bool run(const struct vb_kernel *kernel, struct vb_error *error)
{
    struct vb_cpu_call call = {cpu_kernels(), kernel->op, kernel->call.tensors,
                               kernel->call.attributes, kernel->call.threads};
    if (vb_tensor_count(&call.tensors[0]) == 0)
        return true;
    switch (call.op->id) {
    case VB_OP_GEMM:
    case VB_OP_CDIST:
        return multiply(&call, error);
    case VB_OP_RMS_NORM:
    case VB_OP_CAUSAL_SOFTMAX:
    case VB_OP_ROPE:
        return vb_cpu_by_rows(&call, error);
    case VB_OP_TOPKSOFTMAX:
    case VB_OP_TOPKROUTER:
        return vb_cpu_top_k(&call, error);
    case VB_OP_RANDOM_SAMPLE:
        return vb_cpu_sample(&call, error);
    default:
        vb_cpu_elementwise(&call);
        return true;
    }
}

const struct vb_backend_type vb_backend_builtin = {
    .name = "builtin", .is_ours = true, .prepare = prepare, .run = run};
