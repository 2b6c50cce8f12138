/* The engines that a scoreboard compares, as typed: --engine "graph itopk_size=32 layer=service".
 */
#ifndef VB_QUALITY_CONTENDER_H
#define VB_QUALITY_CONTENDER_H

#include "measure/retrieve.h"

struct vb_contender_params {
    struct vb_text_list engines;
    int layer, metric;
    uint64_t build_threads;
    double timeout;
};

/* Fills a vb_contender_params: one option group of a command. */
extern const struct vb_option vb_contender_options[];

struct vb_contender {
    struct vb_case spec;
    enum vb_isolation isolation;
    char *label; /* "graph itopk_size=32", without secrets */
    char **words;
};

/* An array of struct vb_contender, each checked, in the order given; `flat` if none was. With
 * `with_exact`, `flat` at the index layer comes first, whether or not it was asked for. */
GArray *vb_contenders_parse(const struct vb_contender_params *params, uint64_t k, bool with_exact,
                            struct vb_error *error);

#endif
