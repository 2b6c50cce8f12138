#include <inttypes.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "formats/gguf.h"

enum {
    SHOWN_ITEMS = 16,
    SHOWN_BYTES = 200
};

static void print_string(const struct vb_gguf_value *value)
{
    g_autofree char *valid =
        g_utf8_make_valid((const char *)value->bytes, (gssize)MIN(value->count, SHOWN_BYTES));
    json_auto_t *text = json_string(valid);
    g_autofree char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    printf("%s%s", quoted, value->count > SHOWN_BYTES ? "..." : "");
}

static void print_value(const struct vb_gguf_value *value)
{
    int64_t integer = 0;
    double number = 0;
    if (value->type == VB_GGUF_STRING) {
        print_string(value);
    } else if (vb_gguf_integer(value, &integer) || value->type == VB_GGUF_U64) {
        printf(value->type == VB_GGUF_U64 ? "%" PRIu64 : "%" PRId64, integer);
    } else if (vb_gguf_number(value, &number)) {
        printf("%.*g", value->type == VB_GGUF_F32 ? 7 : 16, number);
    } else {
        struct vb_gguf_value rest = *value, item;
        putchar('[');
        for (int i = 0; i < SHOWN_ITEMS && vb_gguf_next_item(&rest, &item); i++) {
            fputs(i ? ", " : "", stdout);
            print_value(&item);
        }
        fputs(rest.count ? ", ...]" : "]", stdout);
    }
}

static void print_key(const struct vb_gguf_key *key)
{
    if (key->value.type == VB_GGUF_ARRAY)
        printf("  %s: %s[%" PRIu64 "] = ", key->name, vb_gguf_type_name(key->value.item_type),
               key->value.count);
    else
        printf("  %s: %s = ", key->name, vb_gguf_type_name(key->value.type));
    print_value(&key->value);
    putchar('\n');
}

static void print_tensor(const struct vb_gguf_tensor *tensor)
{
    if (tensor->type_name)
        printf("  %s: %s [", tensor->name, tensor->type_name);
    else
        printf("  %s: type %u [", tensor->name, tensor->type);
    for (uint32_t d = 0; d < tensor->rank; d++)
        printf("%s%" PRIu64, d ? ", " : "", tensor->shape[d]);
    printf("], offset %" PRIu64, tensor->offset);
    if (tensor->data)
        printf(", %" PRIu64 " bytes", tensor->size);
    putchar('\n');
}

static bool run(char **arguments, void *values, struct vb_error *error)
{
    (void)values;
    VB_AUTO_GGUF file = {0};
    if (!vb_gguf_open(&file, arguments[0], error))
        return false;
    printf("%s: GGUF version %d, alignment %" PRIu64 ", data from byte %" PRIu64 "\n", arguments[0],
           VB_GGUF_VERSION, file.alignment, file.data_start);
    printf("%" PRIu64 " keys\n", file.key_count);
    for (uint64_t i = 0; i < file.key_count; i++)
        print_key(&file.keys[i]);
    printf("%" PRIu64 " tensors, with shapes outermost first\n", file.tensor_count);
    bool sound = true;
    for (uint64_t i = 0; i < file.tensor_count; i++) {
        print_tensor(&file.tensors[i]);
        if (file.tensors[i].fault)
            vb_note("%s: tensor %s: %s", arguments[0], file.tensors[i].name, file.tensors[i].fault);
        sound = sound && !file.tensors[i].fault;
    }
    return sound;
}

const struct vb_command vb_command_ops_inspect = {
    .name = "ops inspect",
    .arguments = "FILE",
    .summary = "List the keys and tensors of a GGUF file.",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
