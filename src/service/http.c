#include "service/http.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"

enum {
    LEAST_SECRET_BYTES = 5, /* what is shorter, such as "x", stands in for a key */
    LEAST_KEY_BYTES = 16    /* what is shorter, such as "ollama", may be a word of an answer */
};

static char *mask(const char *words, size_t least_bytes)
{
    const char *variables[] = {VB_SERVER_TOKEN, VB_EMBEDDING_KEY, VB_OWN_EMBEDDER_KEY,
                               VB_OWN_JUDGE_KEY};
    g_autofree char *line = g_strdup(words);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        g_autofree char *secret = g_strdup(g_getenv(variables[i]));
        if (!secret || strlen(g_strstrip(secret)) < least_bytes)
            continue;
        g_auto(GStrv) parts = g_strsplit(line, secret, -1);
        g_free(line);
        line = g_strjoinv("***", parts);
    }
    return g_steal_pointer(&line);
}

char *vb_http_quote(const char *words)
{
    return g_strdelimit(mask(words, LEAST_SECRET_BYTES), "\r\n", ' ');
}

char *vb_http_mask_keys(const char *reply)
{
    return mask(reply, LEAST_KEY_BYTES);
}

bool vb_http_check_url(const char *url, struct vb_error *error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    if (!uri || !g_uri_get_host(uri) ||
        !g_strv_contains((const char *[]){"http", "https", NULL}, g_uri_get_scheme(uri)))
        return VB_BAD_USAGE(error, "the address must begin with http:// or https:// and a host");
    return !(g_uri_get_userinfo(uri) || g_uri_get_query(uri)) ||
           VB_BAD_USAGE(error, "the address may hold no user, password or query");
}

#if VB_HAVE_CURL
#include "base/curl.h"

enum {
    MAX_REPLY_BYTES = 1 << 30,
    CONNECT_SECONDS = 30
};

struct vb_http {
    CURL *curl;
    struct curl_slist *headers;
    char *url, *path;
    GString *reply;
    CURLcode code;
    double retry_after, retry_after_ms; /* the last reply's headers, or -1 */
    char cause[CURL_ERROR_SIZE];
};

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    GString *reply = context;
    if (reply->len + size * count > MAX_REPLY_BYTES)
        return 0;
    g_string_append_len(reply, bytes, (gssize)(size * count));
    return size * count;
}

static void read_number(const char *line, size_t size, const char *name, double *number)
{
    size_t skip = strlen(name);
    if (size <= skip || g_ascii_strncasecmp(line, name, skip) != 0)
        return;
    g_autofree char *text = g_strstrip(g_strndup(line + skip, size - skip));
    if (!vb_parse_real(text, number))
        *number = -1;
}

static size_t receive_header(char *line, size_t size, size_t count, void *context)
{
    struct vb_http *http = context;
    read_number(line, size * count, "retry-after:", &http->retry_after);
    read_number(line, size * count, "retry-after-ms:", &http->retry_after_ms);
    return size * count;
}

static bool is_loopback(const char *url)
{
    g_autofree char *host = NULL;
    return g_uri_split_network(url, G_URI_FLAGS_PARSE_RELAXED, NULL, &host, NULL, NULL) &&
           (g_ascii_strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
            (g_hostname_is_ip_address(host) && g_str_has_prefix(host, "127.")));
}

struct vb_http *vb_http_open(const char *url, const char *token, struct vb_error *error)
{
    if (!vb_http_check_url(url, error) || !vb_curl_load(error))
        return NULL;
    CURL *curl = curl_easy_init();
    if (!curl) {
        (void)VB_FAIL(error, "libcurl cannot start");
        return NULL;
    }
    struct vb_http *http = g_new0(struct vb_http, 1);
    http->url = g_strndup(url, strlen(url) - g_str_has_suffix(url, "/"));
    http->reply = g_string_new(NULL);
    http->headers = curl_slist_append(NULL, "Content-Type: application/json");
    http->headers = curl_slist_append(http->headers, "Expect:");
    http->curl = curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, http->reply);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->cause);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    /* A proxy from the environment would be measured too, and cannot reach this loopback. */
    if (is_loopback(url))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (token && *token) {
        g_autofree char *bare = g_strstrip(g_strdup(token)); /* a file from Windows leaves a CR */
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, bare);
    }
    return http;
}

void vb_http_close(struct vb_http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->headers);
    g_string_free(http->reply, TRUE);
    g_free(http->url);
    g_free(http->path);
    g_free(http);
}

const GString *vb_http_send(struct vb_http *http, const char *path, const GString *body,
                            double timeout, struct vb_error *error)
{
    CURL *curl = http->curl;
    if (g_strcmp0(path, http->path) != 0) {
        g_autofree char *url = g_strconcat(http->url, path, NULL);
        curl_easy_setopt(curl, CURLOPT_URL, url);
        g_free(http->path);
        http->path = g_strdup(path);
    }
    if (body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body->str);
    } else {
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ceil(timeout * 1e3));
    g_string_truncate(http->reply, 0);
    http->retry_after = http->retry_after_ms = -1;
    CURLcode code = http->code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (code != CURLE_OK) {
        vb_error_set(error, code == CURLE_OPERATION_TIMEDOUT ? VB_ERROR_TIMED_OUT : VB_ERROR_FAILED,
                     "%s%s: %s", http->url, path,
                     *http->cause ? http->cause : curl_easy_strerror(code));
        return NULL;
    }
    if (status / 100 == 2)
        return http->reply;
    g_autofree char *words = vb_http_quote(http->reply->str);
    vb_error_set(error, VB_ERROR_REJECTED, "%s%s: HTTP %ld: %.400s", http->url, path, status,
                 words);
    return NULL;
}

static double retry_after(struct vb_http *http)
{
    if (http->retry_after_ms >= 0)
        return http->retry_after_ms / 1e3;
    curl_off_t whole = 0; /* libcurl reads a date too, but drops a fraction */
    curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &whole);
    return whole > 0 ? fmax((double)whole, http->retry_after) : http->retry_after;
}

struct vb_http_ending vb_http_ending(struct vb_http *http)
{
    struct vb_http_ending ending = {.retry_after = -1};
    curl_off_t connected_us = 0;
    if (http->code == CURLE_OK) {
        curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &ending.status);
        ending.retry_after = retry_after(http);
    } else {
        curl_easy_getinfo(http->curl, CURLINFO_PRETRANSFER_TIME_T, &connected_us);
        ending.unreachable = connected_us == 0;
    }
    return ending;
}
#else
struct vb_http *vb_http_open(const char *url, const char *token, struct vb_error *error)
{
    (void)url, (void)token;
    (void)VB_UNSUPPORTED(error, "this build has no libcurl; install libcurl4-openssl-dev and "
                                "build again");
    return NULL;
}

void vb_http_close(struct vb_http *http)
{
    (void)http;
}

const GString *vb_http_send(struct vb_http *http, const char *path, const GString *body,
                            double timeout, struct vb_error *error)
{
    (void)http, (void)body, (void)timeout;
    vb_http_open(path, NULL, error);
    return NULL;
}

struct vb_http_ending vb_http_ending(struct vb_http *http)
{
    (void)http;
    return (struct vb_http_ending){.unreachable = true};
}
#endif

json_t *vb_http_parse(const char *path, const GString *reply, struct vb_error *error)
{
    json_t *parsed = json_loadb(reply->str, reply->len, 0, NULL);
    if (parsed)
        return parsed;
    g_autofree char *words = vb_http_quote(reply->str);
    vb_error_set(error, VB_ERROR_REJECTED, "%s: the reply is not JSON: %.200s", path, words);
    return NULL;
}

json_t *vb_http_call(struct vb_http *http, const char *path, json_t *body, double timeout,
                     struct vb_error *error)
{
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    json_decref(body);
    GString request = {.str = text, .len = text ? strlen(text) : 0};
    const GString *reply = vb_http_send(http, path, text ? &request : NULL, timeout, error);
    free(text);
    return reply ? vb_http_parse(path, reply, error) : NULL;
}
