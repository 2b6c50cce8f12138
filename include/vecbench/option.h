/* Option tables. One row parses, checks and documents a flag, an experiment key or an engine's
 * parameter, and says where in a struct its value goes. A table ends with a row of zeros. */
#ifndef VECBENCH_OPTION_H
#define VECBENCH_OPTION_H

#include <stddef.h>

enum vb_option_type {
    VB_OPTION_SWITCH,  /* bool: on, off, true, false, yes, no, 1, 0; a flag takes no value */
    VB_OPTION_COUNT,   /* uint64_t: 100, 100K, 1.5M, 1e6, 1_000_000 */
    VB_OPTION_BYTES,   /* uint64_t: 4096, 512M, 512MiB (powers of 1024), 2GB (powers of 1000) */
    VB_OPTION_REAL,    /* double, finite */
    VB_OPTION_SECONDS, /* double: 1.5, 200ms, 30s, 10m, 2h */
    VB_OPTION_CHOICE,  /* int or enum: the position in `choices`, in any letter case */
    VB_OPTION_TEXT,    /* const char *, borrowed from the caller */
    VB_OPTION_LIST,    /* struct vb_text_list: a flag that may be repeated */
};

enum vb_option_flag {
    VB_OPTION_REQUIRED = 1,
    VB_OPTION_SEARCH_TIME = 2, /* an engine parameter that can change without a new build */
};

enum {
    VB_TEXT_LIST_MAX = 64
};

struct vb_text_list {
    size_t count;
    const char *items[VB_TEXT_LIST_MAX];
};

struct vb_option {
    const char *name;
    enum vb_option_type type;
    unsigned flags;
    size_t offset;
    double min, max;            /* for numbers; a `max` of 0 sets no upper limit */
    const char *const *choices; /* ends with NULL */
    const char *fallback;       /* the default, as a user would type it; NULL leaves zero */
    const char *help;
    const char *placeholder; /* the value's name in help, if its type's will not do */
    char letter;             /* a flag's short form */
};

#endif
