/* Recipes say which cases to generate. Flags, YAML files and the standard cases all write them
 * as settings such as shape "b=5x6" or strides "padded". */
#ifndef VB_OPS_RECIPE_H
#define VB_OPS_RECIPE_H

#include "ops/case.h"

enum {
    VB_MAX_GENERATED_CASES = 20000
};

/* In the order of vb_recipe_keys. */
enum vb_recipe_key {
    VB_RECIPE_SHAPE,
    VB_RECIPE_STRIDES,
    VB_RECIPE_TYPE,
    VB_RECIPE_RANGE,
    VB_RECIPE_SET,
    VB_RECIPE_KEYS
};

extern const char *const vb_recipe_keys[];

/* In the order of vb_layout_names. */
enum vb_layout {
    VB_LAYOUT_DENSE,
    VB_LAYOUT_PADDED,     /* a gap after each row, each matrix, and so on */
    VB_LAYOUT_PERMUTED,   /* the axes before the last lie in reverse order */
    VB_LAYOUT_FLIPPED,    /* those axes have negative strides */
    VB_LAYOUT_TRANSPOSED, /* the last two axes change places */
    VB_LAYOUT_REVERSED,   /* every stride is negative */
    VB_LAYOUT_SPACED,     /* a gap after each element */
    VB_LAYOUT_BROADCAST,  /* stride 0 on the first axis; this and the next two are for inputs */
    VB_LAYOUT_BROADCAST_LAST,
    VB_LAYOUT_SCALAR, /* stride 0 on every axis */
    VB_LAYOUT_GIVEN
};

extern const char *const vb_layout_names[];

struct vb_operand_recipe {
    enum vb_layout layout;
    int stride_count; /* for VB_LAYOUT_GIVEN */
    bool has_range;
    double low, high;
};

/* Until it is expanded, a rank of -1 or an unset type stands for what the operator implies. */
struct vb_recipe {
    struct vb_op_case test;
    struct vb_operand_recipe operands[VB_OPERATOR_OPERANDS];
    unsigned types; /* a bit for each; 0 for all that the built-in kernel takes */
};

void vb_recipe_init(struct vb_recipe *recipe, const struct vb_operator *op);

/* `text` is "NAME=VALUE" or "VALUE". */
bool vb_recipe_set(struct vb_recipe *recipe, enum vb_recipe_key key, const char *text,
                   struct vb_error *error);

/* Appends one complete recipe for each type to `recipes`, an array of struct vb_recipe. */
bool vb_recipe_expand(const struct vb_recipe *recipe, GArray *recipes, struct vb_error *error);

/* These append too: an operator's standard cases, and those of a YAML file. */
bool vb_recipes_standard(const struct vb_operator *op, unsigned types, GArray *recipes,
                         struct vb_error *error);
bool vb_recipes_load(const char *path, GArray *recipes, struct vb_error *error);

/* Writes the cases of `recipes` that are for `op`. The bytes do not depend on `threads`. */
bool vb_cases_generate(const char *path, const struct vb_operator *op, const GArray *recipes,
                       uint64_t seed, unsigned threads, struct vb_error *error);

#endif
