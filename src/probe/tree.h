/* What another process and its descendants are using: a server, with its workers. */
#ifndef VB_PROBE_TREE_H
#define VB_PROBE_TREE_H

#include "probe/usage.h"

/* Pages that they share count once. `peak` is the greatest of any one of them, or what all hold now
 * if that is more. */
struct vb_memory vb_tree_memory(int root);

bool vb_tree_reset_peak(int root);

/* To a clock tick, and with the children that have ended. */
double vb_tree_cpu_seconds(int root);

#endif
