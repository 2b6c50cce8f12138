#include <signal.h>

#include "base/threads.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "engines/registry.h"
#include "service/server.h"
#include "service/stack.h"

struct values {
    const char *engine, *data, *host;
    struct vb_text_list set;
    uint64_t port, build_threads, engine_threads, seed;
};

static const struct vb_option options[] = {
    {VB_FLAG("engine", TEXT, engine), .fallback = "flat", .placeholder = "E",
     .help = "indexes every collection"},
    {VB_FLAG("set", LIST, set), .placeholder = "NAME=VALUE",
     .help = "a parameter of the engine, or write_policy, concurrency or merge_share; repeat it"},
    {VB_FLAG("data", TEXT, data), .fallback = "vecbench-data", .placeholder = "DIR",
     .help = "where the collections are stored"},
    {VB_FLAG("host", TEXT, host), .fallback = "127.0.0.1", .placeholder = "ADDRESS",
     .help = "any but loopback needs a token in $VECBENCH_TOKEN"},
    {VB_FLAG("port", COUNT, port), .fallback = "5000", .max = 65535, .placeholder = "P",
     .help = "0 takes a free one"},
    {VB_FLAG("engine-threads", COUNT, engine_threads), .fallback = "1", .min = 1,
     .max = VB_MAX_THREADS, .help = "threads inside one search"},
    {VB_FLAG("build-threads", COUNT, build_threads), .min = 1, .max = VB_MAX_THREADS,
     .help = "threads for a build (default: every CPU)"},
    {VB_FLAG("seed", COUNT, seed), .fallback = "1", .help = "for the builds"},
    {0},
};

static const struct vb_engine *find_engine(const char *name, struct vb_error *error)
{
    const struct vb_engine *engine = vb_engine_find(name, error);
    if (engine && (engine->host || vb_engine_has_own_layers(engine))) {
        (void)VB_BAD_USAGE(error, "%s runs in a process of its own, so it cannot be served", name);
        return NULL;
    }
    return engine ? vb_engine_at_layer(engine, VB_LAYER_COLLECTION, error) : NULL;
}

static void warn(const char *message)
{
    vb_note("%s", message);
}

static bool run(char **arguments, void *parsed, struct vb_error *error)
{
    (void)arguments;
    const struct values *values = parsed;
    const struct vb_engine *engine = find_engine(values->engine, error);
    VB_AUTO_SETTINGS settings = {0};
    if (!engine || !vb_settings_init(&settings, engine, error) ||
        !vb_settings_put_all(&settings, &values->set, false, error) ||
        !vb_settings_check(&settings, error))
        return false;
    struct vb_server_spec spec = {.host = values->host,
                                  .port = (unsigned)values->port,
                                  .token = g_getenv("VECBENCH_TOKEN"),
                                  .folder = values->data,
                                  .settings = &settings,
                                  .warn = warn,
                                  .setup = {.build_threads = vb_thread_count(values->build_threads),
                                            .engine_threads = (unsigned)values->engine_threads,
                                            .seed = values->seed}};
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL); /* for the server's threads too */
    struct vb_server *server = vb_server_start(&spec, error);
    if (!server)
        return false;
    printf("serving %s from %s at %s\n", engine->name, values->data, vb_server_url(server));
    fflush(stdout);
    int received = 0;
    sigwait(&stops, &received);
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL); /* a second one need not wait for a merge */
    vb_server_stop(server);
    return true;
}

const struct vb_command vb_command_serve = {
    .name = "serve",
    .arguments = "",
    .summary = "Serve collections over HTTP, on the routes of OpenViking's vector service.",
    .groups = {{options, 0}},
    .values_size = sizeof(struct values),
    .run = run,
};
