/* The standard cases. Each line is made in every type, in the syntax of `ops generate`'s flags.
 * An operator's first line is also made with each tensor in each layout that libinfiniop allows.
 * The planted bugs in tests/ops show what the lines catch. */
#include "ops/recipe.h"

/* clang-format off */
#define ELEMENTWISE \
    "shape:3x5x19", "shape:1", "shape:67", "shape:13x4", "shape:0x4", "shape:3x0", \
    "shape:5x1031", "shape:2x3x4x5 strides:permuted", "shape:37x70 strides:transposed", \
    "shape:2x1x3x2x1x7 strides:padded", "shape:33 strides:reversed", \
    "shape:37x70 strides:#1=transposed", "shape:2x1031 strides:#0=spaced"

static const char *const lines[VB_OPS][24] = {
    [VB_OP_ADD] = {ELEMENTWISE},
    [VB_OP_SUB] = {ELEMENTWISE},
    [VB_OP_MUL] = {ELEMENTWISE},
    [VB_OP_SWIGLU] = {ELEMENTWISE, "shape:7x33 range:b=-100,100"},
    [VB_OP_SIGMOID] = {ELEMENTWISE, "shape:7x33 range:x=-100,100"},
    [VB_OP_SILU] = {ELEMENTWISE, "shape:7x33 range:input=-100,100"},
    [VB_OP_ATANH] = {ELEMENTWISE, "shape:7x33 range:0.9,0.996"},
    [VB_OP_RECIPROCAL] = {ELEMENTWISE, "shape:7x33 range:0.001,0.1"},
    [VB_OP_ADDCMUL] = {ELEMENTWISE, "shape:7x33 set:value=0.5", "shape:7x33 set:value=-1.25"},
    [VB_OP_CLIP] = {ELEMENTWISE},
    [VB_OP_ONES] = {ELEMENTWISE},
    [VB_OP_ZEROS] = {ELEMENTWISE},
    [VB_OP_REARRANGE] = {ELEMENTWISE},
    [VB_OP_GEMM] = {
        "shape:3x7x19 shape:3x19x11 set:alpha=0.5 set:beta=-1.5",
        "shape:1x1 shape:1x1", "shape:4x5 shape:5x6", "shape:1x515 shape:515x67",
        "shape:67x33 shape:33x1 set:beta=1", "shape:37x130 shape:130x71 set:alpha=-2",
        "shape:13x70 shape:70x65 strides:transposed set:beta=0.5",
        "shape:2x5x9 shape:9x17", "shape:1x5x9 shape:3x9x17 set:beta=1",
        "shape:5x9 shape:9x17 strides:padded", "shape:5x9 shape:9x17 set:alpha=0 set:beta=2",
        "shape:0x5 shape:5x6", "shape:4x0 shape:0x6 set:beta=0.5"},
    [VB_OP_CDIST] = {
        "shape:3x7x19 shape:3x11x19", "shape:1x1 shape:1x1", "shape:37x130 shape:71x130",
        "shape:9x33 shape:17x33 set:p=1", "shape:9x33 shape:17x33 set:p=inf",
        "shape:9x33 shape:17x33 set:p=3", "shape:9x7 shape:17x7 set:p=0.5",
        "shape:9x33 shape:17x33 range:x1=20,21 range:x2=20,21", "shape:0x5 shape:6x5"},
    [VB_OP_RMS_NORM] = {
        "shape:3x5x19", "shape:1x1", "shape:4x64", "shape:3x4099", "shape:0x8",
        "shape:5x67 set:epsilon=0.5", "shape:5x67 range:-0.004,0.004",
        "shape:5x67 range:-400,400", "shape:5x67 strides:padded",
        "shape:5x67 type:F16,BF16 type:w=F32", "shape:5x67 type:F16 type:w=BF16",
        "shape:5x67 type:BF16 type:w=F16"},
    [VB_OP_CAUSAL_SOFTMAX] = {
        "shape:3x5x19", "shape:1x1", "shape:33x33", "shape:3x1031", "shape:2x20x67",
        "shape:0x3x5", "shape:5x19 range:90,98", "shape:5x19 range:-208,-200",
        "shape:5x19 strides:padded"},
    [VB_OP_ROPE] = {
        "shape:2x5x3x38 shape:pos_ids=2x5", "shape:1x1x2", "shape:7x4x128", "shape:0x2x8",
        "shape:7x4x128 set:algo=1", "shape:2x5x3x38 shape:pos_ids=2x5 set:algo=1 strides:padded",
        "shape:3x5x2x6 set:algo=1 strides:permuted", "shape:9x2x66 type:pos_ids=I64",
        "shape:9x2x10 shape:sin_table=300x5 strides:flipped set:algo=1"},
    [VB_OP_BCE] = {
        "shape:3x5x19 shape:weight=auto shape:pos_weight=auto set:reduction=0",
        "shape:1", "shape:13x4", "shape:5x1031 set:reduction=2", "shape:5x1031 set:reduction=0",
        "shape:3x5x19 shape:weight=auto", "shape:7x5 shape:pos_weight=auto set:reduction=2",
        "shape:3x7 strides:padded shape:weight=auto set:reduction=2",
        "shape:7x33 range:-100,100 set:reduction=0", "shape:0x4 set:reduction=0",
        "shape:0x4 set:reduction=2"},
    [VB_OP_RANDOM_SAMPLE] = {
        "shape:1031", "shape:1", "shape:7 set:topk=100 set:topp=1 set:random_val=0.999",
        "shape:67 set:topk=1", "shape:67 set:temperature=0", "shape:67 set:random_val=0",
        "shape:67 set:topp=0", "shape:515 set:topk=3 set:topp=1 set:temperature=8",
        "shape:515 set:topk=515 set:topp=0.3 set:temperature=2 set:random_val=0.9",
        "shape:515 set:temperature=0.5 set:random_val=0.95 set:topp=1",
        "shape:67 set:temperature=4 set:random_val=0.4", "shape:67 range:90,110",
        "shape:2 set:random_val=0.3", "shape:2 set:random_val=0.99 set:topp=1 set:temperature=4",
        "shape:3 set:temperature=8", "shape:3 set:topk=1", "shape:32003 set:temperature=2"},
    [VB_OP_TOPKSOFTMAX] = {
        "shape:13x67 set:topk=5", "shape:1x1 set:topk=1", "shape:9x256 set:norm=1",
        "shape:9x7 set:topk=7", "shape:5x19 set:topk=1 set:norm=1", "shape:3x1031 set:topk=40",
        "shape:5x19 set:topk=3 range:90,106", "shape:0x16"},
    [VB_OP_TOPKROUTER] = {
        "shape:13x256", "shape:1x256 set:topk=1", "shape:0x256",
        "shape:9x256 set:topk=40 set:routed_scaling_factor=1",
        "shape:67x256 set:topk=5 set:routed_scaling_factor=-0.5"},
};

/* The Python gguf package takes booleans for Q8_K, and opens the file only if rows are whole
 * blocks of 256. It then expects longer blocks, so these cases go first, with data after them. */
static const char *const boolean_lines[] = {
    "shape:3x256", "shape:3x256 strides:#0=padded", "shape:3x256 strides:#0=transposed",
    "shape:3x256 strides:#1=reversed", "shape:3x256 strides:#1=broadcast", NULL};
/* clang-format on */

/* "#N" in a line names the operator's Nth tensor. */
static bool follow_line(struct vb_recipe *recipe, const struct vb_operator *op, const char *line,
                        struct vb_error *error)
{
    vb_recipe_init(recipe, op);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    for (char **word = words; *word; word++) {
        int key = 0;
        while (!g_str_has_prefix(*word, vb_recipe_keys[key]))
            key++;
        const char *text = strchr(*word, ':') + 1;
        g_autofree char *named =
            *text == '#' ? g_strconcat(op->operands[text[1] - '0'].name, text + 2, NULL) : NULL;
        if (!vb_recipe_set(recipe, key, named ? named : text, error))
            return false;
    }
    return true;
}

static bool add(struct vb_recipe recipe, unsigned types, GArray *recipes, struct vb_error *error)
{
    recipe.types = recipe.types ? recipe.types & types : types;
    return !recipe.types || vb_recipe_expand(&recipe, recipes, error);
}

static enum vb_layout last_layout(const struct vb_operator *op, int place)
{
    unsigned flags = op->operands[place].flags;
    if (flags & VB_OPERAND_DENSE)
        return VB_LAYOUT_DENSE;
    if (flags & (VB_OPERAND_DENSE_ROWS | VB_OPERAND_DENSE_LINES))
        return flags & VB_OPERAND_DENSE_ROWS ? VB_LAYOUT_FLIPPED : VB_LAYOUT_TRANSPOSED;
    bool broadcasts = !op->operands[place].answer && (vb_is_elementwise(op) || op->id == VB_OP_BCE);
    return broadcasts ? VB_LAYOUT_SCALAR : VB_LAYOUT_SPACED;
}

static bool add_layouts(const struct vb_recipe *model, unsigned types, GArray *recipes,
                        struct vb_error *error)
{
    const struct vb_operator *op = model->test.op;
    for (int place = 0; op->operands[place].name; place++)
        for (enum vb_layout layout = VB_LAYOUT_PADDED; layout <= last_layout(op, place); layout++) {
            struct vb_recipe recipe = *model;
            recipe.operands[place].layout = layout;
            if (!add(recipe, types, recipes, error))
                return false;
        }
    return true;
}

bool vb_recipes_standard(const struct vb_operator *op, unsigned types, GArray *recipes,
                         struct vb_error *error)
{
    const unsigned booleans = 1U << VB_ELEMENT_BOOL;
    struct vb_recipe recipe;
    types = types ? types : op->types;
    for (const char *const *line = boolean_lines; *line && (types & booleans); line++)
        if (!follow_line(&recipe, op, *line, error) || !add(recipe, booleans, recipes, error))
            return false;
    types &= ~booleans;
    for (const char *const *line = lines[op->id]; *line; line++)
        if (!follow_line(&recipe, op, *line, error) || !add(recipe, types, recipes, error) ||
            (line == lines[op->id] && !add_layouts(&recipe, types, recipes, error)))
            return false;
    return true;
}
