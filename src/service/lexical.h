/* An embedder that needs no model: texts are near if they share words. */
#ifndef VB_SERVICE_LEXICAL_H
#define VB_SERVICE_LEXICAL_H

#include "vecbench/matrix.h"

/* Fills each zeroed float32 row with the unit vector of its UTF-8 text. */
void vb_lexical_embed(const char *const *texts, struct vb_matrix *vectors);

#endif
