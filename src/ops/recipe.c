#include "ops/recipe.h"

#include <math.h>

#include "base/error.h"
#include "base/options.h"
#include "base/quantity.h"

const char *const vb_recipe_keys[] = {"shape", "strides", "type", "range", "set", NULL};

const char *const vb_layout_names[] = {"dense",          "padded",   "permuted", "flipped",
                                       "transposed",     "reversed", "spaced",   "broadcast",
                                       "broadcast-last", "scalar",   NULL};

enum {
    PADDING = 3
};

void vb_recipe_init(struct vb_recipe *recipe, const struct vb_operator *op)
{
    *recipe = (struct vb_recipe){.test = {.op = op, .call.op = op->name}};
    for (int i = 0; op->operands[i].name; i++) {
        const struct vb_operand_info *info = &op->operands[i];
        recipe->test.call.tensors[i].name = info->flags & VB_OPERAND_OPTIONAL ? NULL : info->name;
        recipe->test.call.tensors[i].rank = -1;
        recipe->test.answers[i].name = info->answer;
        recipe->operands[i] = (struct vb_operand_recipe){.low = info->low, .high = info->high};
    }
    struct vb_error unused;
    for (int i = 0; op->attributes[i].name; i++)
        vb_case_set_attribute(&recipe->test, i, op->attributes[i].fallback, &unused);
}

/* The words of "13x4", "13, 4" or "(13 4)". Release with g_strfreev. */
static char **split_list(const char *text, bool at_times)
{
    g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(text), "()[]", ' '));
    if (g_str_has_suffix(bare, ",")) /* as Python prints (5,) */
        bare[strlen(bare) - 1] = '\0';
    char **words =
        g_regex_split_simple(at_times ? "\\s*(?:[,xX*]|×)\\s*|\\s+" : "\\s*,\\s*|\\s+", bare, 0, 0);
    if (!words) /* which must not pass for an empty list */
        g_error("PCRE is out of memory");
    return words;
}

static bool parse_integers(const char *text, int64_t *items, int *count, struct vb_error *error)
{
    g_auto(GStrv) words = split_list(text, true);
    *count = (int)g_strv_length(words);
    if (*count > VB_MAX_RANK)
        return VB_FAIL(error, "has %d axes; the limit is %d", *count, VB_MAX_RANK);
    for (int i = 0; i < *count; i++) {
        bool negative = words[i][0] == '-';
        uint64_t size = 0;
        /* "4K" could be 4000 or 4096, and "4,096" one size or two. */
        bool plain = g_regex_match_simple("^-?(0|[1-9][0-9_]*)$", words[i], 0, 0);
        if (!plain || !vb_parse_count(words[i] + negative, &size) || size > INT64_MAX)
            return VB_FAIL(error, "'%.200s' is not a list of whole numbers such as 16x4096", text);
        items[i] = negative ? -(int64_t)size : (int64_t)size;
    }
    return true;
}

static bool parse_choice(const char *text, const char *const *choices, int *choice,
                         struct vb_error *error)
{
    return vb_option_set(&(struct vb_option){.type = VB_OPTION_CHOICE, .choices = choices}, choice,
                         text, error);
}

static bool parse_type(const char *text, enum vb_element *type, struct vb_error *error)
{
    const char *names[VB_ELEMENTS] = {0};
    for (int i = 1; i < VB_ELEMENTS; i++) {
        names[i - 1] = vb_elements[i].name;
        if (g_ascii_strcasecmp(text, vb_elements[i].long_name) == 0)
            text = vb_elements[i].name;
    }
    int choice = 0;
    bool ok = parse_choice(text, names, &choice, error);
    *type = choice + 1;
    return ok;
}

static bool add_types(struct vb_recipe *recipe, const char *text, struct vb_error *error)
{
    g_auto(GStrv) words = split_list(text, false);
    for (char **word = words; *word; word++) {
        enum vb_element type;
        if (!parse_type(*word, &type, error))
            return false;
        recipe->types |= 1U << type;
    }
    return *words || VB_FAIL(error, "names no type");
}

static bool set_strides(struct vb_recipe *recipe, int place, const char *text,
                        struct vb_error *error)
{
    struct vb_operand_recipe *operand = &recipe->operands[place];
    int layout = VB_LAYOUT_GIVEN;
    bool ok = g_ascii_isalpha(*text)
                  ? parse_choice(text, vb_layout_names, &layout, error)
                  : parse_integers(text, recipe->test.call.tensors[place].strides,
                                   &operand->stride_count, error);
    operand->layout = layout;
    return ok;
}

/* A layout's name goes to every tensor that has not been given one and can take it. */
static bool set_all_layouts(struct vb_recipe *recipe, const char *text, struct vb_error *error)
{
    int layout = 0;
    if (!parse_choice(text, vb_layout_names, &layout, error))
        return false;
    for (int i = 0; recipe->test.op->operands[i].name; i++)
        if (!recipe->operands[i].layout &&
            !(recipe->test.op->operands[i].flags & VB_OPERAND_DENSE) &&
            !(layout >= VB_LAYOUT_BROADCAST && vb_is_output(&recipe->test, i)))
            recipe->operands[i].layout = layout;
    return true;
}

static bool set_range(struct vb_operand_recipe *operand, const char *text, struct vb_error *error)
{
    g_auto(GStrv) words = split_list(text, false);
    operand->has_range = true;
    return (g_strv_length(words) == 2 && vb_parse_real(words[0], &operand->low) &&
            vb_parse_real(words[1], &operand->high) && operand->low <= operand->high) ||
           VB_FAIL(error, "'%.200s' is not a range such as -2,2", text);
}

static bool set_attribute(struct vb_recipe *recipe, const char *name, const char *text,
                          struct vb_error *error)
{
    if (!name)
        return VB_FAIL(error, "'%.200s' is not NAME=VALUE", text);
    int place = vb_attribute_place(recipe->test.op, name, error);
    if (place < 0)
        return false;
    double value = INFINITY;
    if (recipe->test.op->attributes[place].type == VB_GGUF_BOOL) {
        bool on = false;
        if (!vb_option_set(&(struct vb_option){.type = VB_OPTION_SWITCH}, &on, text, error))
            return false;
        value = on;
    } else if (!g_regex_match_simple("^\\.?inf(inity)?$", text, G_REGEX_CASELESS, 0) &&
               !vb_parse_real(text, &value)) {
        return VB_FAIL(error, "%s: '%.200s' is not a number", name, text);
    }
    return vb_case_set_attribute(&recipe->test, place, value, error);
}

static bool set_operand(struct vb_recipe *recipe, enum vb_recipe_key key, int place,
                        const char *text, struct vb_error *error)
{
    struct vb_tensor *tensor = &recipe->test.call.tensors[place];
    tensor->name = recipe->test.op->operands[place].name; /* which brings in an optional one */
    switch (key) {
    case VB_RECIPE_SHAPE:
        return g_ascii_strcasecmp(text, "auto") == 0 ||
               (parse_integers(text, tensor->shape, &tensor->rank, error) &&
                vb_tensor_check_shape(tensor, error));
    case VB_RECIPE_STRIDES:
        return set_strides(recipe, place, text, error);
    case VB_RECIPE_TYPE:
        return place == vb_first_input(recipe->test.op) ? add_types(recipe, text, error)
                                                        : parse_type(text, &tensor->type, error);
    default:
        return set_range(&recipe->operands[place], text, error);
    }
}

bool vb_recipe_set(struct vb_recipe *recipe, enum vb_recipe_key key, const char *text,
                   struct vb_error *error)
{
    const struct vb_operator *op = recipe->test.op;
    const char *equals = strchr(text, '=');
    g_autofree char *name = equals ? g_strstrip(g_strndup(text, (size_t)(equals - text))) : NULL;
    g_autofree char *value = g_strstrip(g_strdup(equals ? equals + 1 : text));
    if (!g_utf8_validate(text, -1, NULL))
        return VB_FAIL(error, "is not UTF-8");
    if (!*value)
        return VB_FAIL(error, "needs a value");
    if (key == VB_RECIPE_SET)
        return set_attribute(recipe, name, value, error);
    if (key == VB_RECIPE_STRIDES && !name && g_ascii_isalpha(*value))
        return set_all_layouts(recipe, value, error);

    int place = name ? vb_operand_place(op, name, error) : vb_first_input(op);
    while (!name && key == VB_RECIPE_SHAPE && op->operands[place].name &&
           recipe->test.call.tensors[place].rank >= 0)
        place++;
    if (place >= 0 && !op->operands[place].name)
        return VB_FAIL(error, "there are more shapes than %s has inputs", op->name);
    return place >= 0 && set_operand(recipe, key, place, value, error);
}

/* The axis that lies `step` places out from the innermost. */
static int axis_in_memory(enum vb_layout layout, int rank, int step)
{
    if (layout == VB_LAYOUT_TRANSPOSED && rank >= 2 && step < 2)
        return rank - 2 + step;
    if (layout == VB_LAYOUT_PERMUTED && step > 0)
        return step - 1;
    return rank - 1 - step;
}

static void lay_out(struct vb_tensor *tensor, enum vb_layout layout)
{
    int64_t stride = layout == VB_LAYOUT_SPACED ? 2 : 1;
    for (int step = 0; step < tensor->rank; step++) {
        int axis = axis_in_memory(layout, tensor->rank, step);
        bool negative = layout == VB_LAYOUT_REVERSED || (layout == VB_LAYOUT_FLIPPED && step > 0);
        bool zero = layout == VB_LAYOUT_SCALAR || (layout == VB_LAYOUT_BROADCAST && axis == 0) ||
                    (layout == VB_LAYOUT_BROADCAST_LAST && step == 0);
        tensor->strides[axis] = zero ? 0 : negative ? -stride : stride;
        if (!zero)
            stride =
                stride * MAX(tensor->shape[axis], 1) + (layout == VB_LAYOUT_PADDED ? PADDING : 0);
    }
}

static bool complete_operand(struct vb_recipe *recipe, int place, struct vb_error *error)
{
    const struct vb_operand_recipe *operand = &recipe->operands[place];
    struct vb_tensor *tensor = &recipe->test.call.tensors[place];
    struct vb_tensor *answer = &recipe->test.answers[place];
    if (!vb_tensor_check_shape(tensor, error))
        return false;
    if (operand->layout != VB_LAYOUT_GIVEN)
        lay_out(tensor, operand->layout);
    else if (operand->stride_count != tensor->rank)
        return VB_FAIL(error, "has %d strides for its shape, %s", operand->stride_count,
                       vb_list_text(tensor->shape, tensor->rank).text);
    if (!answer->name)
        return true;
    answer->rank = tensor->rank;
    answer->type = recipe->test.op->id == VB_OP_REARRANGE ? tensor->type : VB_ELEMENT_F64;
    memcpy(answer->shape, tensor->shape, sizeof answer->shape);
    vb_tensor_set_dense_strides(answer);
    return vb_tensor_check_shape(answer, error);
}

static bool complete(struct vb_recipe *recipe, enum vb_element type, struct vb_error *error)
{
    const struct vb_operator *op = recipe->test.op;
    struct vb_operator_call *call = &recipe->test.call;
    /* Any float type will do, for a kernel that takes more than ours. */
    if (!vb_elements[type].is_float && !(op->types >> type & 1))
        return VB_FAIL(error, "is not defined for %s", vb_elements[type].name);
    call->tensors[vb_first_input(op)].type = type;
    if (!vb_operator_settle_types(op, call, error) || !vb_operator_settle_shapes(op, call, error))
        return false;
    for (int i = 0; op->operands[i].name; i++)
        if (call->tensors[i].name && !complete_operand(recipe, i, error)) {
            vb_error_prefix(error, "%s", call->tensors[i].name);
            return false;
        }
    return vb_case_check_layout(&recipe->test, error);
}

bool vb_recipe_expand(const struct vb_recipe *recipe, GArray *recipes, struct vb_error *error)
{
    /* Booleans cannot be read by the Python gguf package, so they come only when asked for. */
    unsigned types =
        recipe->types ? recipe->types : recipe->test.op->types & ~(1U << VB_ELEMENT_BOOL);
    for (int type = 1; type < VB_ELEMENTS; type++) {
        if (!(types >> type & 1))
            continue;
        if (recipes->len == VB_MAX_GENERATED_CASES)
            return VB_FAIL(error, "more than %d cases", VB_MAX_GENERATED_CASES);
        struct vb_recipe one = *recipe;
        if (!complete(&one, type, error)) {
            vb_error_prefix(error, "%s", recipe->test.op->name);
            return false;
        }
        g_array_append_val(recipes, one);
    }
    return true;
}
