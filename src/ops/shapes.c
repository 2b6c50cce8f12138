/* Each operator's rules for shapes and types. One rule both infers, for the generator, and
 * checks, for files. */
#include <inttypes.h>

#include "ops/operators.h"

bool vb_operator_settle_types(const struct vb_operator *op, struct vb_operator_call *call,
                              struct vb_error *error)
{
    const struct vb_tensor *first = &call->tensors[vb_first_input(op)];
    for (int i = 0; op->operands[i].name; i++) {
        const struct vb_operand_info *info = &op->operands[i];
        struct vb_tensor *tensor = &call->tensors[i];
        enum vb_element usual = info->type ? info->type : first->type;
        if (!tensor->type)
            tensor->type = usual;
        bool same_kind = vb_elements[tensor->type].is_float == vb_elements[usual].is_float;
        if (tensor->type != usual && !(same_kind && (info->flags & VB_OPERAND_ANY_WIDTH)))
            return VB_FAIL(error, "%s: has type %s, but %s needs %s here", info->name,
                           vb_elements[tensor->type].name, op->name, vb_elements[usual].name);
    }
    return true;
}

static bool expect(struct vb_tensor *tensor, int rank, const int64_t *shape, struct vb_error *error)
{
    struct vb_tensor wanted = {.rank = rank};
    memcpy(wanted.shape, shape, (size_t)rank * sizeof *shape);
    if (tensor->rank < 0) {
        tensor->rank = rank;
        memcpy(tensor->shape, wanted.shape, sizeof wanted.shape);
    }
    return !tensor->name || vb_same_shape(tensor, &wanted) ||
           VB_FAIL(error, "%s: has shape %s, but the other tensors call for %s", tensor->name,
                   vb_list_text(tensor->shape, tensor->rank).text, vb_list_text(shape, rank).text);
}

static bool expect_like(struct vb_tensor *tensor, const struct vb_tensor *model,
                        struct vb_error *error)
{
    return tensor == model || expect(tensor, model->rank, model->shape, error);
}

static bool expect_row_of(struct vb_tensor *tensor, const struct vb_tensor *model,
                          struct vb_error *error)
{
    return expect(tensor, 1, (int64_t[]){vb_size_from_end(model, 1)}, error);
}

static bool require(bool holds, const struct vb_tensor *tensor, const char *form,
                    struct vb_error *error)
{
    if (tensor->rank < 0)
        return VB_FAIL(error, "%s: needs a shape, %s", tensor->name, form);
    return holds || VB_FAIL(error, "%s: has shape %s, but must be %s", tensor->name,
                            vb_list_text(tensor->shape, tensor->rank).text, form);
}

static bool is_matrix(const struct vb_tensor *tensor)
{
    return tensor->rank == 2 || tensor->rank == 3;
}

/* gemm's second matrix is [K, N] and cdist's is [N, K]. */
static bool settle_product(struct vb_tensor *t, bool is_gemm, struct vb_error *error)
{
    struct vb_tensor *out = &t[0], *a = &t[1], *b = &t[2];
    if (!require(is_matrix(a), a, "[M, K] or [B, M, K]", error) ||
        !require(is_matrix(b) && vb_size_from_end(b, is_gemm ? 2 : 1) == vb_size_from_end(a, 1), b,
                 is_gemm ? "[K, N] or [B, K, N], for a of [M, K]"
                         : "[N, K] or [B, N, K], for x1 of [M, K]",
                 error))
        return false;
    int64_t batch = vb_size_from_end(a, 3) != 1   ? vb_size_from_end(a, 3)
                    : vb_size_from_end(b, 3) != 1 ? vb_size_from_end(b, 3)
                                                  : vb_size_from_end(out, 3);
    int64_t shape[] = {batch, vb_size_from_end(a, 2), vb_size_from_end(b, is_gemm ? 1 : 2)};
    int rank =
        batch == 1 && is_matrix(out) ? out->rank : MAX(MAX(a->rank, b->rank), 2 + (batch != 1));
    return require(vb_size_from_end(b, 3) == batch || vb_size_from_end(b, 3) == 1, b,
                   "of the first input's batch size, or of batch size 1", error) &&
           expect(out, rank, shape + 3 - rank, error);
}

static bool settle_rope(struct vb_tensor *t, struct vb_error *error)
{
    struct vb_tensor *x = &t[1], *positions = &t[2], *sines = &t[3], *cosines = &t[4];
    int64_t width = vb_size_from_end(x, 1), tokens = vb_size_from_end(x, 3);
    const struct vb_tensor *table = sines->rank >= 0 ? sines : cosines;
    int64_t table_shape[] = {table->rank == 2 ? table->shape[0] : tokens + 7, width / 2};
    bool batched = positions->rank == 2 && x->rank == 4;
    return require((x->rank == 3 || x->rank == 4) && width % 2 == 0, x,
                   "[S, heads, D] or [B, S, heads, D], with D even", error) &&
           expect_like(&t[0], x, error) &&
           expect(positions, batched ? 2 : 1, batched ? x->shape : &tokens, error) &&
           expect(sines, 2, table_shape, error) && expect(cosines, 2, table_shape, error);
}

static bool settle_bce(struct vb_operator_call *call, struct vb_error *error)
{
    struct vb_tensor *t = call->tensors, *logits = &t[1];
    bool reduced = call->attributes[0].value != VB_REDUCE_NONE;
    return expect_like(&t[2], logits, error) && expect_like(&t[3], logits, error) &&
           expect_row_of(&t[4], logits, error) &&
           (reduced ? t[0].rank == 0 || expect(&t[0], 1, (int64_t[]){1}, error)
                    : expect_like(&t[0], logits, error));
}

static bool settle_sample(struct vb_operator_call *call, struct vb_error *error)
{
    struct vb_tensor *result = &call->tensors[0], *data = &call->tensors[1];
    double *voc = &call->attributes[VB_SAMPLE_VOC].value;
    if (!require(data->rank == 1 && data->shape[0] > 0 && data->shape[0] <= INT32_MAX, data,
                 "[voc], with voc from 1 to 2^31 - 1", error))
        return false;
    if (*voc != 0 && *voc != (double)data->shape[0])
        return VB_FAIL(error, "voc: is %.0f, but data has %" PRId64 " values", *voc,
                       data->shape[0]);
    *voc = (double)data->shape[0];
    return expect(result, result->rank == 1, (int64_t[]){1}, error);
}

static bool settle_top_k(struct vb_operator_call *call, bool is_router, struct vb_error *error)
{
    struct vb_tensor *t = call->tensors, *x = &t[2];
    int64_t shape[] = {x->shape[0], (int64_t)call->attributes[VB_TOPK_COUNT].value};
    if (!require(x->rank == 2 &&
                     (is_router ? x->shape[1] == VB_ROUTER_EXPERTS : x->shape[1] <= INT32_MAX),
                 x, is_router ? "[N, 256]" : "[N, E], with E below 2^31", error))
        return false;
    if (shape[1] > x->shape[1])
        return VB_FAIL(error, "topk: is %" PRId64 ", but a row of x has %" PRId64 " values",
                       shape[1], x->shape[1]);
    return expect(&t[0], 2, shape, error) && expect(&t[1], 2, shape, error) &&
           expect_row_of(&t[3], x, error);
}

bool vb_operator_settle_shapes(const struct vb_operator *op, struct vb_operator_call *call,
                               struct vb_error *error)
{
    struct vb_tensor *t = call->tensors, *x = &t[vb_first_input(op)];
    if (!require(true, x, "such as 16x5632", error))
        return false;
    switch (op->id) {
    case VB_OP_GEMM:
    case VB_OP_CDIST:
        return settle_product(t, op->id == VB_OP_GEMM, error);
    case VB_OP_RMS_NORM:
        return require(is_matrix(x), x, "[N, D] or [B, N, D]", error) &&
               expect_like(&t[0], x, error) && expect_row_of(&t[2], x, error);
    case VB_OP_CAUSAL_SOFTMAX:
        return require(is_matrix(x) && vb_size_from_end(x, 1) >= vb_size_from_end(x, 2), x,
                       "[M, N] or [B, M, N], with N at least M", error) &&
               expect_like(&t[0], x, error);
    case VB_OP_ROPE:
        return settle_rope(t, error);
    case VB_OP_BCE:
        return settle_bce(call, error);
    case VB_OP_RANDOM_SAMPLE:
        return settle_sample(call, error);
    case VB_OP_TOPKSOFTMAX:
    case VB_OP_TOPKROUTER:
        return settle_top_k(call, op->id == VB_OP_TOPKROUTER, error);
    default:
        for (int i = 0; op->operands[i].name; i++)
            if (!expect_like(&t[i], x, error))
                return false;
        return true;
    }
}
