/* Errors. A function that can fail returns false or NULL and fills in the caller's vb_error. */
#ifndef VECBENCH_ERROR_H
#define VECBENCH_ERROR_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
#define VB_API extern "C" __attribute__((visibility("default")))
#else
#define VB_API __attribute__((visibility("default")))
#endif

enum vb_error_kind {
    VB_ERROR_NONE,
    VB_ERROR_FAILED,      /* bad data, or the job itself failed */
    VB_ERROR_USAGE,       /* a wrong argument or option */
    VB_ERROR_UNSUPPORTED, /* a fair request that this engine, build or machine cannot serve */
    VB_ERROR_REJECTED,    /* a server answered one request with an error */
    VB_ERROR_TIMED_OUT,   /* a server did not answer one request in time */
};

struct vb_error {
    enum vb_error_kind kind;
    char message[2048]; /* names the file, the place and the cause; no final newline */
};

/* Inline, so that a plug-in needs these headers and no library. */
__attribute__((format(printf, 3, 4))) static inline void
vb_error_set(struct vb_error *error, enum vb_error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

/* Each sets the error and is false: `return VB_FAIL(error, "%s: no rows", path);` */
#define VB_FAIL(error, ...) (vb_error_set(error, VB_ERROR_FAILED, __VA_ARGS__), false)
#define VB_BAD_USAGE(error, ...) (vb_error_set(error, VB_ERROR_USAGE, __VA_ARGS__), false)
#define VB_UNSUPPORTED(error, ...) (vb_error_set(error, VB_ERROR_UNSUPPORTED, __VA_ARGS__), false)

#endif
