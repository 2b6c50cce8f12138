#include "service/server.h"

#include "base/error.h"

#if VB_HAVE_MICROHTTPD && VB_HAVE_LMDB
#include <lazy/microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <string.h>

#include "base/threads.h"
#include "service/routes.h"

enum {
    MAX_BODY_BYTES = 64 << 20,
    MAX_CONNECTIONS = 512,
    IDLE_SECONDS = 300,
    LEAST_TURNS = 8,
    CONTENT_TOO_LARGE = 413 /* whose name differs between releases of the library */
};

struct vb_server {
    struct vb_catalog catalog;
    struct vb_seats *seats;
    struct MHD_Daemon *daemon;
    char *url;
    char *token_digest; /* comparing digests leaks nothing of the token through timing */
    atomic_size_t bytes_in_hand;
    sem_t turns; /* for large requests, whose parsed form can be forty times their size */
};

struct upload {
    GString *body;
    struct vb_allowance allowance;
    unsigned refusal; /* 0, or the status: the rest of the body is then thrown away */
};

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* `path` is needed with 405 only. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, unsigned status,
                                  const char *path, GString *reply)
{
    size_t size = reply->len;
    char *text = g_string_free(reply, FALSE);
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(size, text, g_free);
    if (!response) {
        g_free(text);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    else if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, vb_route_methods(path));
    else if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status,
                              const char *message)
{
    GString *reply = g_string_new(NULL);
    return send_reply(connection, vb_route_refuse(status, message, reply), NULL, reply);
}

static void expect_bytes(struct upload *upload, uint64_t bytes)
{
    if (!upload->refusal && bytes > MAX_BODY_BYTES)
        upload->refusal = CONTENT_TOO_LARGE;
    else if (!upload->refusal && !vb_allowance_cover(&upload->allowance, bytes))
        upload->refusal = MHD_HTTP_SERVICE_UNAVAILABLE;
}

static enum MHD_Result refuse_upload(struct MHD_Connection *connection, const struct upload *upload)
{
    return refuse(connection, upload->refusal,
                  upload->refusal == CONTENT_TOO_LARGE ? "the body is over the limit of 64 MiB"
                                                       : VB_OVER_ALLOWANCE);
}

static bool has_token(const struct vb_server *server, struct MHD_Connection *connection)
{
    const char *given = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!given || g_ascii_strncasecmp(given, "Bearer ", 7) != 0)
        return false;
    given += 7 + strspn(given + 7, " ");
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, given, -1);
    return strcmp(digest, server->token_digest) == 0;
}

/* Any page in the user's browser can reach loopback. Its requests name their origin, or a host of
 * its own that has been made to resolve here. */
static bool is_from_a_web_page(struct MHD_Connection *connection)
{
    const char *host = header(connection, MHD_HTTP_HEADER_HOST);
    g_autofree char *name = host && *host != '[' ? g_strndup(host, strcspn(host, ":")) : NULL;
    return header(connection, "Origin") ||
           (name && !g_hostname_is_ip_address(name) && g_ascii_strcasecmp(name, "localhost") != 0);
}

/* On the headers alone, before any of the body is read. */
static enum MHD_Result admit(struct vb_server *server, struct MHD_Connection *connection,
                             void **state)
{
    if (server->token_digest && !has_token(server, connection))
        return refuse(connection, MHD_HTTP_UNAUTHORIZED, "the bearer token is missing or wrong");
    if (!server->token_digest && is_from_a_web_page(connection))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "with no token, ask for localhost or an IP address, and not from a web page");
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    struct upload *upload = *state = g_new(struct upload, 1);
    *upload =
        (struct upload){.body = g_string_new(NULL), .allowance.total = &server->bytes_in_hand};
    expect_bytes(upload, length ? g_ascii_strtoull(length, NULL, 10) : 0);
    /* An answer now ends the connection, and a client that is still sending would miss it. */
    bool listens =
        upload->refusal == CONTENT_TOO_LARGE || header(connection, MHD_HTTP_HEADER_EXPECT);
    return upload->refusal && listens ? refuse_upload(connection, upload) : MHD_YES;
}

static unsigned answer(struct vb_server *server, const struct vb_request *request, GString *reply)
{
    bool is_large = request->body->len > VB_SMALL_BYTES;
    if (is_large)
        TEMP_FAILURE_RETRY(sem_wait(&server->turns));
    unsigned status = vb_route(&server->catalog, request, reply);
    if (is_large)
        sem_post(&server->turns);
    return status;
}

/* Called with the headers, then with each part of the body, and then once more. */
static enum MHD_Result receive(void *context, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *part,
                               size_t *size, void **state)
{
    (void)version;
    struct vb_server *server = context;
    struct upload *upload = *state;
    if (!upload)
        return admit(server, connection, state);
    if (*size) {
        expect_bytes(upload, upload->body->len + *size);
        if (!upload->refusal)
            g_string_append_len(upload->body, part, (gssize)*size);
        *size = 0;
        return MHD_YES;
    }
    if (upload->refusal)
        return refuse_upload(connection, upload);
    struct vb_request request = {
        method,
        path,
        MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "CollectionName"),
        upload->body,
        &upload->allowance,
        server->seats,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
    GString *reply = g_string_sized_new(1000);
    return send_reply(connection, answer(server, &request, reply), path, reply);
}

static void forget(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why)
{
    (void)context, (void)connection, (void)why;
    struct upload *upload = g_steal_pointer(state);
    if (!upload)
        return;
    g_string_free(upload->body, TRUE);
    vb_allowance_return(&upload->allowance);
    g_free(upload);
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static struct addrinfo *find_address(const struct vb_server_spec *spec, struct vb_error *error)
{
    g_autofree char *port = g_strdup_printf("%u", spec->port);
    struct addrinfo *address = NULL;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    const char *host = g_ascii_strcasecmp(spec->host, "localhost") ? spec->host : "127.0.0.1";
    if (getaddrinfo(host, port, &hints, &address) != 0) {
        (void)VB_BAD_USAGE(error, "host: '%.200s' is no IP address", spec->host);
        return NULL;
    }
    if (is_loopback(address->ai_addr) || (spec->token && *spec->token))
        return address;
    freeaddrinfo(address);
    (void)VB_BAD_USAGE(error,
                       "%s can be reached from other machines, so it needs a token: set "
                       "VECBENCH_TOKEN, here and for the clients",
                       spec->host);
    return NULL;
}

static bool start_listening(struct vb_server *server, const struct vb_server_spec *spec,
                            const struct addrinfo *address, struct vb_error *error)
{
    bool is_six = address->ai_family == AF_INET6;
    errno = 0;
    server->daemon = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                                          MHD_USE_ITC | (is_six ? MHD_USE_IPv6 : 0),
                                      0, NULL, NULL, receive, server, MHD_OPTION_SOCK_ADDR,
                                      address->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
                                      MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                                      MHD_OPTION_NOTIFY_COMPLETED, forget, NULL, MHD_OPTION_END);
    if (!server->daemon)
        return VB_FAIL(error, "cannot listen on port %u of %s: %s", spec->port, spec->host,
                       g_strerror(errno));
    int port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    server->url = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, spec->host, port, "", NULL, NULL);
    return true;
}

struct vb_server *vb_server_start(const struct vb_server_spec *spec, struct vb_error *error)
{
    if (!vb_lazy_load(VB_LIBMICROHTTPD, error))
        return NULL;
    struct addrinfo *address = find_address(spec, error);
    if (!address)
        return NULL;
    struct vb_server *server = g_new(struct vb_server, 1);
    *server = (struct vb_server){.catalog = {.folder = spec->folder,
                                             .settings = spec->settings,
                                             .setup = spec->setup,
                                             .warn = spec->warn},
                                 .seats = vb_seats_new()};
    sem_init(&server->turns, 0, MAX(LEAST_TURNS, vb_thread_count(0)));
    if (spec->token && *spec->token)
        server->token_digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, spec->token, -1);
    bool ok =
        vb_catalog_open(&server->catalog, error) && start_listening(server, spec, address, error);
    freeaddrinfo(address);
    if (!ok)
        vb_server_stop(server);
    return ok ? server : NULL;
}

const char *vb_server_url(const struct vb_server *server)
{
    return server->url;
}

void vb_server_stop(struct vb_server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    vb_seats_free(server->seats);
    vb_catalog_close(&server->catalog);
    sem_destroy(&server->turns);
    g_free(server->token_digest);
    g_free(server->url);
    g_free(server);
}
#else
struct vb_server *vb_server_start(const struct vb_server_spec *spec, struct vb_error *error)
{
    (void)spec;
    (void)VB_UNSUPPORTED(error, VB_NO_SERVER);
    return NULL;
}

const char *vb_server_url(const struct vb_server *server)
{
    (void)server;
    return NULL;
}

void vb_server_stop(struct vb_server *server)
{
    (void)server;
}
#endif
