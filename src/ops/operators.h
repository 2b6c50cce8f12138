/* The operator table: what reading, generating, checking and calling each operator go by. */
#ifndef VB_OPS_OPERATORS_H
#define VB_OPS_OPERATORS_H

#include "formats/gguf.h"
#include "ops/tensor.h"

enum vb_op {
    VB_OP_ADD,
    VB_OP_SUB,
    VB_OP_MUL,
    VB_OP_SWIGLU,
    VB_OP_SIGMOID,
    VB_OP_SILU,
    VB_OP_ATANH,
    VB_OP_RECIPROCAL,
    VB_OP_ADDCMUL,
    VB_OP_CLIP,
    VB_OP_ONES,
    VB_OP_ZEROS,
    VB_OP_REARRANGE, /* the last of the elementwise operators */
    VB_OP_GEMM,
    VB_OP_CDIST,
    VB_OP_RMS_NORM,
    VB_OP_CAUSAL_SOFTMAX,
    VB_OP_ROPE,
    VB_OP_BCE,
    VB_OP_RANDOM_SAMPLE,
    VB_OP_TOPKSOFTMAX,
    VB_OP_TOPKROUTER,
    VB_OPS
};

/* Places in a call's attributes. Each operator's first attribute, if it has only one, is at 0. */
enum {
    VB_GEMM_ALPHA = 0,
    VB_GEMM_BETA = 1,
    VB_SAMPLE_RANDOM = 0,
    VB_SAMPLE_TOPP = 1,
    VB_SAMPLE_TOPK = 2,
    VB_SAMPLE_TEMPERATURE = 3,
    VB_SAMPLE_VOC = 4,
    VB_TOPK_COUNT = 0,
    VB_TOPKSOFTMAX_NORM = 1,
    VB_TOPKROUTER_FACTOR = 1
};

enum vb_reduction {
    VB_REDUCE_NONE,
    VB_REDUCE_MEAN,
    VB_REDUCE_SUM
};

enum {
    VB_ROUTER_GROUPS = 8,
    VB_ROUTER_GROUP_SIZE = 32,
    VB_ROUTER_KEPT_GROUPS = 4,
    VB_ROUTER_EXPERTS = VB_ROUTER_GROUPS * VB_ROUTER_GROUP_SIZE,
    VB_OPERATOR_OPERANDS = 5,
    VB_OPERATOR_ATTRIBUTES = 5
};

enum vb_operand_flag {
    VB_OPERAND_OPTIONAL = 1,
    VB_OPERAND_STORED = 2,    /* an output that has data in the file */
    VB_OPERAND_ANY_WIDTH = 4, /* any type of the same kind, float or integer, will do */
    /* Layouts that libinfiniop needs, and that the standard cases therefore keep to. */
    VB_OPERAND_DENSE = 8,
    VB_OPERAND_DENSE_ROWS = 16,
    VB_OPERAND_DENSE_LINES = 32 /* rows or columns */
};

struct vb_operand_info {
    const char *name;
    double low, high; /* the range of generated values */
    unsigned flags;
    enum vb_element type; /* unset: that of the first input */
    const char *answer;   /* for an output: the answer's name in the file, and its type */
    enum vb_element answer_type;
};

struct vb_attribute_info {
    const char *name;
    enum vb_gguf_type type;
    double fallback; /* for generated cases; for files too if it is optional */
    double min, max;
    bool optional;
};

struct vb_operator {
    enum vb_op id;
    unsigned types; /* a bit for each type of first input that the built-in kernel takes */
    const char *name;
    const char *symbol; /* X in infiniopCreateXDescriptor */
    /* Outputs, then inputs, as in libinfiniop's calls. Both lists end with a row of zeros. */
    struct vb_operand_info operands[VB_OPERATOR_OPERANDS + 1];
    struct vb_attribute_info attributes[VB_OPERATOR_ATTRIBUTES + 1];
};

extern const struct vb_operator vb_operators[VB_OPS];

/* NULL if unknown. */
const struct vb_operator *vb_operator_find(const char *name);

/* The same in any letter case, with an error that suggests the nearest name. */
const struct vb_operator *vb_operator_require(const char *name, struct vb_error *error);

static inline bool vb_is_elementwise(const struct vb_operator *op)
{
    return op->id <= VB_OP_REARRANGE;
}

/* The place of the first input, whose type is the case's type. */
static inline int vb_first_input(const struct vb_operator *op)
{
    return op->operands[1].answer ? 2 : 1;
}

/* A tensor's or an attribute's place, or -1 and an error that lists the valid names. */
int vb_operand_place(const struct vb_operator *op, const char *name, struct vb_error *error);
int vb_attribute_place(const struct vb_operator *op, const char *name, struct vb_error *error);

/* Gives each tensor whose rank is -1 or whose type is unset what the operator implies, and checks
 * the others. The call is in the table's order. Messages start with the tensor's name. */
bool vb_operator_settle_types(const struct vb_operator *op, struct vb_operator_call *call,
                              struct vb_error *error);
bool vb_operator_settle_shapes(const struct vb_operator *op, struct vb_operator_call *call,
                               struct vb_error *error);

#endif
