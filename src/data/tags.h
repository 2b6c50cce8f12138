/* The tag files of big-ann's filter track: a row passes if it has every tag of the query. */
#ifndef VB_DATA_TAGS_H
#define VB_DATA_TAGS_H

#include "data/filter.h"

/* Sets the filter's groups, tags, selectivity and identity for `filter->rows` rows.
 * `tagged_rows` gets the row count of the base's tag file. */
bool vb_tags_load(struct vb_filter *filter, const char *base_path, const char *query_path,
                  uint64_t queries, uint64_t *tagged_rows, struct vb_error *error);
void vb_tags_free(struct vb_tags *tags);

/* Counts a group's rows from `first` up to `end`, and sets their bits, counted from `first`, unless
 * `bits` is NULL. */
uint64_t vb_tags_select(const struct vb_tags *tags, size_t group, uint64_t first, uint64_t end,
                        uint8_t *bits);

#endif
