/* GGUF version 3: typed keys, a table of tensors, then the tensors' bytes. Little-endian. */
#ifndef VB_FORMATS_GGUF_H
#define VB_FORMATS_GGUF_H

#include <glib.h>
#include <stdint.h>

#include "base/output.h"

enum {
    VB_GGUF_VERSION = 3,
    VB_GGUF_ALIGNMENT = 32, /* unless the key general.alignment says otherwise */
    VB_GGUF_MAX_RANK = 8,
    VB_GGUF_MAX_NESTING = 8,
    VB_GGUF_MAX_TENSOR_NAME = 64,
    VB_GGUF_MAX_KEY_NAME = 65535,
    VB_GGUF_MAX_ENTRIES = 4000000 /* of keys, and of tensors */
};

/* The architecture whose files use tensor type 15 for one-byte booleans. */
#define VB_GGUF_TEST_ARCHITECTURE "infiniop-test"

enum vb_gguf_type {
    VB_GGUF_U8,
    VB_GGUF_I8,
    VB_GGUF_U16,
    VB_GGUF_I16,
    VB_GGUF_U32,
    VB_GGUF_I32,
    VB_GGUF_F32,
    VB_GGUF_BOOL,
    VB_GGUF_STRING,
    VB_GGUF_ARRAY,
    VB_GGUF_U64,
    VB_GGUF_I64,
    VB_GGUF_F64,
    VB_GGUF_TYPES
};

enum vb_gguf_tensor_type {
    VB_GGUF_TENSOR_F32 = 0,
    VB_GGUF_TENSOR_F16 = 1,
    VB_GGUF_TENSOR_BOOL = 15,
    VB_GGUF_TENSOR_I8 = 24,
    VB_GGUF_TENSOR_I16 = 25,
    VB_GGUF_TENSOR_I32 = 26,
    VB_GGUF_TENSOR_I64 = 27,
    VB_GGUF_TENSOR_F64 = 28,
    VB_GGUF_TENSOR_BF16 = 30
};

/* A value inside the file, already known to lie within it. */
struct vb_gguf_value {
    enum vb_gguf_type type, item_type; /* the second is for arrays */
    uint64_t count;                    /* a string's bytes or an array's items */
    const unsigned char *bytes, *end;  /* after any type and count */
};

struct vb_gguf_key {
    const char *name;
    struct vb_gguf_value value;
};

struct vb_gguf_tensor {
    const char *name;
    uint32_t type, rank;
    uint64_t shape[VB_GGUF_MAX_RANK]; /* outermost first: the file's order reversed */
    uint64_t offset;                  /* from the start of the data */
    const char *type_name;            /* NULL for a quantised or unknown type */
    const char *fault;                /* why its bytes cannot be read, or NULL */
    const void *data;                 /* NULL if there is a fault or no type_name */
    uint64_t size;
};

/* Names are UTF-8 without control characters, so they are safe to print. */
struct vb_gguf {
    uint64_t key_count, tensor_count, alignment, data_start;
    struct vb_gguf_key *keys;
    struct vb_gguf_tensor *tensors;
    GHashTable *key_index, *tensor_index;
    GStringChunk *texts;
    GMappedFile *mapping;
};

/* A damaged header is an error. Damage to one tensor's data is that tensor's `fault`. */
bool vb_gguf_open(struct vb_gguf *file, const char *path, struct vb_error *error);

/* The same for bytes in memory, which must outlive `file`. */
bool vb_gguf_parse(struct vb_gguf *file, const void *bytes, size_t size, struct vb_error *error);

void vb_gguf_close(struct vb_gguf *file);
#define VB_AUTO_GGUF __attribute__((cleanup(vb_gguf_close))) struct vb_gguf

/* NULL if absent. */
const struct vb_gguf_value *vb_gguf_find_key(const struct vb_gguf *file, const char *name);
const struct vb_gguf_tensor *vb_gguf_find_tensor(const struct vb_gguf *file, const char *name);

const char *vb_gguf_type_name(enum vb_gguf_type type);
size_t vb_gguf_type_size(enum vb_gguf_type type); /* 0 for strings and arrays */

/* Each is false if the value is of another kind. Integers and booleans count as numbers. */
bool vb_gguf_integer(const struct vb_gguf_value *value, int64_t *integer);
bool vb_gguf_number(const struct vb_gguf_value *value, double *number);

/* Takes the first item off a copy of an array. False when none is left. */
bool vb_gguf_next_item(struct vb_gguf_value *array, struct vb_gguf_value *item);

/* To write: add every key and tensor, call vb_gguf_write_header, write each tensor's bytes in the
 * order of adding, ending each with vb_gguf_end_tensor, and commit `output`. */
struct vb_gguf_writer {
    struct vb_output output;
    GString *keys, *tensors;
    uint64_t key_count, tensor_count, data_size;
};

bool vb_gguf_create(struct vb_gguf_writer *writer, const char *path, struct vb_error *error);
void vb_gguf_writer_free(struct vb_gguf_writer *writer);
#define VB_AUTO_GGUF_WRITER __attribute__((cleanup(vb_gguf_writer_free))) struct vb_gguf_writer

void vb_gguf_add_string(struct vb_gguf_writer *writer, const char *name, const char *text);
void vb_gguf_add_number(struct vb_gguf_writer *writer, const char *name, enum vb_gguf_type type,
                        double number);
void vb_gguf_add_integers(struct vb_gguf_writer *writer, const char *name, const int64_t *items,
                          size_t count);

/* Uses the name, type, rank, shape and size. */
void vb_gguf_add_tensor(struct vb_gguf_writer *writer, const struct vb_gguf_tensor *tensor);

bool vb_gguf_write_header(struct vb_gguf_writer *writer, struct vb_error *error);
bool vb_gguf_end_tensor(struct vb_gguf_writer *writer, uint64_t size, struct vb_error *error);

#endif
