/* Writes and restarts. They follow a case's steady rounds and are kept apart from them, in the
 * record's "lifecycle". docs/layers.md gives the method. */
#ifndef VB_MEASURE_LIFECYCLE_H
#define VB_MEASURE_LIFECYCLE_H

#include "measure/ledger.h"
#include "measure/session.h"

/* Single writes, or a mixed load; then recall on the changed data. */
bool vb_lifecycle_write(struct vb_session *session, struct vb_error *error);

/* In the new process, on an index that took `reload_seconds` to reopen. */
bool vb_lifecycle_restart(struct vb_session *session, double reload_seconds,
                          struct vb_error *error);

/* The two ways to write. Each adds to `figures`. */
bool vb_time_single_writes(const struct vb_session *session, struct vb_ledger *ledger,
                           json_t *figures, struct vb_error *error);
bool vb_time_mixed_load(const struct vb_session *session, struct vb_ledger *ledger, json_t *figures,
                        struct vb_error *error);

/* The peak since vb_session_reset_peak, once any merge that the writes set off has ended. */
bool vb_record_write_peak(const struct vb_session *session, bool was_reset, uint64_t own_bytes,
                          json_t *figures, struct vb_error *error);

/* One replacement, made up and ready to be sent. */
struct vb_change {
    struct vb_matrix rows;
    int64_t *removed;
    int64_t first_id; /* of `rows` */
};

#define VB_AUTO_CHANGE __attribute__((cleanup(vb_change_free))) struct vb_change

bool vb_change_make(struct vb_change *change, const struct vb_session *session,
                    struct vb_ledger *ledger, int64_t marker, struct vb_error *error);
void vb_change_free(struct vb_change *change);

/* Each sets the seconds that it took. */
bool vb_change_insert(const struct vb_change *change, const struct vb_index *index, double *seconds,
                      struct vb_error *error);
bool vb_change_remove(const struct vb_change *change, const struct vb_index *index, double *seconds,
                      struct vb_error *error);

#endif
