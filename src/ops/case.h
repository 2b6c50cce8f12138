/* Test cases: checking that one makes sense, describing it, and its form in a GGUF file. */
#ifndef VB_OPS_CASE_H
#define VB_OPS_CASE_H

#include "ops/operators.h"

/* Unless `op` is NULL, for an operator that only a plug-in knows, the tensors and attributes are
 * in the table's order. Names and data are borrowed. */
struct vb_op_case {
    const struct vb_operator *op;
    struct vb_operator_call call;
    struct vb_tensor answers[VB_MAX_OPERANDS];
};

static inline bool vb_is_output(const struct vb_op_case *test, int place)
{
    return test->answers[place].name != NULL;
}

/* Whether the kernel needs the tensor's stored data: an input's, or an output's first values. */
bool vb_case_reads(const struct vb_op_case *test, int place);

/* Rounds the value to the attribute's type, and checks its range. */
bool vb_case_set_attribute(struct vb_op_case *test, int place, double value,
                           struct vb_error *error);

/* Fills in optional attributes and unset types, and checks the whole case. Messages start with
 * the name of a tensor or an attribute. */
bool vb_case_check_layout(struct vb_op_case *test, struct vb_error *error);
bool vb_case_check_data(const struct vb_op_case *test, struct vb_error *error);

/* The type of the first input. */
enum vb_element vb_case_type(const struct vb_op_case *test);

/* Fills `places` with the inputs' places and then the outputs', and returns how many. */
int vb_case_operands(const struct vb_op_case *test, int places[VB_MAX_OPERANDS]);

/* "alpha=1, beta=0", and "a [4, 5] strides [1, 4], b [5, 6], c [4, 6], alpha=1, beta=0". Release
 * with g_free. */
char *vb_case_attribute_text(const struct vb_op_case *test);
char *vb_case_shape_text(const struct vb_op_case *test);

/* The least traffic of one call, and its floating-point operations (NaN if not counted). */
double vb_case_bytes(const struct vb_op_case *test);
double vb_case_flops(const struct vb_op_case *test);

/* Of everything that the kernel is given. */
uint64_t vb_case_hash(const struct vb_op_case *test);

struct vb_case_file {
    struct vb_gguf gguf;
    GPtrArray *entries;    /* each case that the file holds, by rising number */
    struct vb_error fault; /* set if test_count disagrees; the cases can still be read */
};

bool vb_case_file_open(struct vb_case_file *file, const char *path, struct vb_error *error);
bool vb_case_file_parse(struct vb_case_file *file, const void *bytes, size_t size,
                        struct vb_error *error);
void vb_case_file_close(struct vb_case_file *file);
#define VB_AUTO_CASE_FILE __attribute__((cleanup(vb_case_file_close))) struct vb_case_file

/* The N of "test.N." for the case at `position` among the entries. */
uint64_t vb_case_number(const struct vb_case_file *file, size_t position);

/* Messages start with the key at fault. Even then, call.op is set if the file names one. */
bool vb_case_read(const struct vb_case_file *file, size_t position, bool allow_new_operators,
                  struct vb_op_case *test, struct vb_error *error);

/* To write: vb_case_file_begin; vb_case_declare for each case, whose data need not exist yet;
 * vb_gguf_write_header; vb_case_write_data for each; commit the writer's output. */
bool vb_case_file_begin(struct vb_gguf_writer *writer, const char *path, size_t count,
                        struct vb_error *error);
bool vb_case_declare(struct vb_gguf_writer *writer, size_t number, const struct vb_op_case *test,
                     struct vb_error *error);
bool vb_case_write_data(struct vb_gguf_writer *writer, const struct vb_op_case *test,
                        struct vb_error *error);

#endif
