/* Servers that never outlive their owner. Needs GLib alone, so a plug-in can compile it in. */
#ifndef VB_BASE_DAEMON_H
#define VB_BASE_DAEMON_H

#include "base/guard.h"

struct vb_daemon {
    pid_t pid; /* 0 once stopped. It leads its own process group */
    int port;  /* on 127.0.0.1 */
    int log;   /* all that it has printed */
    int stop_signal;
    struct vb_guard guard;
};

struct vb_daemon_spec {
    const char *const *command;     /* "{port}" in a word stands for the port */
    const char *const *environment; /* NULL, or NAME=VALUE to add */
    const char *folder;             /* NULL, or where it runs */
    int port;                       /* 0: a free one */
    int stop_signal;                /* 0: SIGTERM. SIGKILL follows for what is slow to go */
    uid_t user;                     /* 0: this process's */
    gid_t group;

    /* Optional. Asked again and again once the port takes connections. */
    bool (*is_ready)(const struct vb_daemon *daemon, void *context);
    void *context;
};

/* For g_spawn's child set-up, with a vb_daemon_spec: takes its user and group. */
void vb_daemon_become_user(void *argument);

/* A port that was free just now, for a server that needs it in a file; or 0. */
int vb_free_port(void);

/* Returns when the server is ready, or has exited. The case's timeout limits the wait. */
bool vb_daemon_start(struct vb_daemon *daemon, const struct vb_daemon_spec *spec,
                     struct vb_error *error);

/* After a failed request: if the server has died, replaces `error` by how, with its last words. */
bool vb_daemon_has_died(const struct vb_daemon *daemon, struct vb_error *error);

/* Does nothing to a daemon that is zeroed or stopped. */
void vb_daemon_stop(struct vb_daemon *daemon);

#endif
