/* The writes of a lifecycle case: makes them up, and knows what the data is after them. */
#ifndef VB_MEASURE_LEDGER_H
#define VB_MEASURE_LEDGER_H

#include <glib.h>

#include "base/random.h"
#include "vecbench/matrix.h"

struct vb_ledger {
    uint64_t base_rows;
    GArray *origins; /* for each new row, the two rows of the base that it is made of */
    GArray *alive;   /* ids, in no order */
    struct vb_random random;
};

#define VB_AUTO_LEDGER __attribute__((cleanup(vb_ledger_free))) struct vb_ledger

struct vb_ledger vb_ledger_new(uint64_t base_rows, uint64_t seed);
void vb_ledger_free(struct vb_ledger *ledger);

/* Ever stored, which is also the next id. */
static inline uint64_t vb_ledger_rows(const struct vb_ledger *ledger)
{
    return ledger->base_rows + ledger->origins->len;
}

/* Replaces `count` rows, and lists them in `removed`. Each successor is the row with a sixteenth of
 * its values taken from another, so it lies near. The rest are chosen at random, but the first is
 * `marker`, if that is alive, and its successor is an exact copy. */
void vb_ledger_replace(struct vb_ledger *ledger, int64_t marker, size_t count, int64_t *removed);

/* Allocates `rows`, and fills it with those from the id `first` on, removed or not. */
bool vb_ledger_make_rows(const struct vb_ledger *ledger, const struct vb_matrix *base,
                         uint64_t first, struct vb_matrix *rows, struct vb_error *error);

/* A filter that the living pass. Release with g_free. */
uint8_t *vb_ledger_filter(const struct vb_ledger *ledger, size_t *bytes);

/* For the process that follows a restart. `load` takes a new ledger. */
bool vb_ledger_save(const struct vb_ledger *ledger, const char *folder, struct vb_error *error);
bool vb_ledger_load(struct vb_ledger *ledger, const char *folder, struct vb_error *error);

#endif
