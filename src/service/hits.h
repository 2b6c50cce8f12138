#ifndef VB_SERVICE_HITS_H
#define VB_SERVICE_HITS_H

#include <glib.h>

#include "vecbench/engine.h"

/* Reads the reply to a search in one pass: the first k hits' ids less one, padded with -1, and the
 * server's times, which it adds to `parts` unless that is NULL. False for any other reply. */
bool vb_hits_read(const GString *reply, size_t k, int64_t *ids, struct vb_time_parts *parts);

#endif
