/* One loader for each format. It adds haystacks, passages and questions in any order, and
 * benchmark.c links them up. A failure goes to the document. */
#ifndef VB_QUALITY_LOADERS_H
#define VB_QUALITY_LOADERS_H

#include "quality/benchmark.h"

struct vb_loader {
    struct vb_benchmark *benchmark;
    struct vb_document *document;
    GString *text;     /* for putting one together */
    GHashTable *known; /* for a loader's own use, keyed by interned text */
    GHashTable *interned;
};

/* Each takes one of the document's values. */
void vb_load_plain(struct vb_loader *loader, const struct vb_node *line);
void vb_load_locomo(struct vb_loader *loader, const struct vb_node *sample);
void vb_load_longmemeval(struct vb_loader *loader, const struct vb_node *item);
void vb_load_membench(struct vb_loader *loader, const struct vb_node *types);
void vb_load_longmemeval_v2(struct vb_loader *loader, const struct vb_node *haystacks);

const char *vb_loader_keep(struct vb_loader *loader, const char *text);
const char *vb_loader_format(struct vb_loader *loader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* NULL for NULL. */
const char *vb_loader_keep_node(struct vb_loader *loader, const struct vb_node *node);

/* A field that is text or a number. */
const char *vb_loader_need(struct vb_loader *loader, const struct vb_node *object, const char *key);
const char *vb_loader_optional(struct vb_loader *loader, const struct vb_node *object,
                               const char *key);

/* Returns its number. */
uint32_t vb_loader_add_haystack(struct vb_loader *loader, const char *name);

/* A range's words must be added with no others in between. */
void vb_loader_add_word(struct vb_loader *loader, struct vb_range *range, const char *word);

void vb_loader_count(struct vb_loader *loader, const char *irregularity);

#endif
