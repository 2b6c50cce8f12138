#include "data/download.h"

#if VB_HAVE_CURL
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/curl.h"
#include "base/disk.h"
#include "base/error.h"
#include "base/output.h"
#include "base/secret.h"

struct transfer {
    const struct vb_download *download;
    struct vb_output file;
    char *version_path; /* keeps the server's name for the version that the file is a part of */
    struct vb_error *error;

    /* Of the present attempt. */
    CURL *curl;
    uint64_t position, end; /* `end` is 0 while unknown */
    uint64_t heard_ns;
    bool receiving;
};

enum outcome {
    DONE,
    TRY_AGAIN,
    GIVE_UP
};

static long status_of(CURL *curl)
{
    const char *scheme = NULL;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_SCHEME, &scheme);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return scheme && g_ascii_strncasecmp(scheme, "http", 4) == 0 ? status : 0;
}

static const char *header_of(CURL *curl, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) ? "" : header->value;
}

static void remember_version(const struct transfer *transfer)
{
    const char *version = header_of(transfer->curl, "ETag");
    if (*version != '"') /* If-Range takes no weak tag */
        version = header_of(transfer->curl, "Last-Modified");
    vb_output_save(transfer->version_path, version, strlen(version), &(struct vb_error){0});
}

static bool check_room(const struct transfer *transfer)
{
    uint64_t needed = transfer->end - MIN(transfer->end, transfer->position);
    if (needed <= vb_disk_room(transfer->file.fd))
        return true;
    g_autofree char *size = g_format_size(needed);
    return VB_FAIL(transfer->error, "%s: the disk has no room for %s more", transfer->file.path,
                   size);
}

/* The reply decides where its bytes go: a server that has no ranges, or a new version of the file,
 * sends everything. */
static bool start_body(struct transfer *transfer)
{
    long status = status_of(transfer->curl);
    g_autofree char *range = g_strdup_printf("bytes %" PRIu64 "-", transfer->position);
    if (status == 206 && !g_str_has_prefix(header_of(transfer->curl, "Content-Range"), range))
        return VB_FAIL(transfer->error, "the server sent another range than the one asked for");
    if (status && status != 200 && status != 206)
        return VB_FAIL(transfer->error, "the server answered with HTTP %ld and no file", status);
    if (status == 200)
        transfer->position = 0;
    off_t position = (off_t)transfer->position;
    if (ftruncate(transfer->file.fd, position) != 0 ||
        lseek(transfer->file.fd, position, SEEK_SET) < 0)
        return VB_FAIL_ERRNO(transfer->error, transfer->file.path, "write");
    if (!position)
        remember_version(transfer);

    curl_off_t length = -1;
    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    uint64_t wanted = transfer->download->first_bytes;
    transfer->end = length < 0 ? wanted : transfer->position + (uint64_t)length;
    transfer->end = wanted ? MIN(transfer->end, wanted) : transfer->end;
    transfer->receiving = true;
    return check_room(transfer);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    if (!transfer->receiving && !start_body(transfer))
        return 0;
    uint64_t wanted = transfer->download->first_bytes;
    size_t taken = wanted ? MIN(size * count, wanted - transfer->position) : size * count;
    if (!vb_output_write(&transfer->file, bytes, taken, transfer->error))
        return 0;
    transfer->position += taken;
    transfer->heard_ns = vb_now_ns();
    if (transfer->end)
        vb_progress_update(transfer->download->progress, transfer->download->label,
                           fmin((double)transfer->position / (double)transfer->end, 1));
    return taken;
}

static int has_stalled(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct transfer *transfer = context;
    return vb_seconds_since(transfer->heard_ns) > transfer->download->stall_seconds;
}

static bool is_secure(const struct vb_download *download)
{
    return g_ascii_strncasecmp(download->url, "https:", 6) == 0;
}

static CURLcode perform(struct transfer *transfer, char cause[CURL_ERROR_SIZE])
{
    const struct vb_download *download = transfer->download;
    CURL *curl = transfer->curl;
    g_autofree char *version = NULL;
    g_file_get_contents(transfer->version_path, &version, NULL, NULL);
    g_autofree char *condition = g_strconcat("If-Range: ", version, NULL);
    struct curl_slist *headers =
        transfer->position && version && *version ? curl_slist_append(NULL, condition) : NULL;
    g_autofree char *range =
        download->first_bytes
            ? g_strdup_printf("%" PRIu64 "-%" PRIu64, transfer->position, download->first_bytes - 1)
            : g_strdup_printf("%" PRIu64 "-", transfer->position);
    curl_easy_setopt(curl, CURLOPT_URL, download->url);
    curl_easy_setopt(curl, CURLOPT_RANGE, strcmp(range, "0-") != 0 ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "vecbench/" VB_VERSION);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    if (is_secure(download)) /* many sets have no checksum */
        curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "https");
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, has_stalled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return code;
}

static bool may_pass(CURLcode code, long status)
{
    if (code == CURLE_HTTP_RETURNED_ERROR)
        return status >= 500 || status == 408 || status == 416 || status == 429;
    static const CURLcode passing[] = {
        CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR,
        CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,     CURLE_ABORTED_BY_CALLBACK,
        CURLE_PARTIAL_FILE,         CURLE_SEND_ERROR,      CURLE_RECV_ERROR,
        CURLE_HTTP2_STREAM,         CURLE_HTTP2,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        if (code == passing[i])
            return true;
    return false;
}

static enum outcome attempt(struct transfer *transfer)
{
    const struct vb_download *download = transfer->download;
    /* Asking for the last byte again keeps the range valid when the file is already whole. */
    off_t size = lseek(transfer->file.fd, 0, SEEK_END);
    if (download->first_bytes)
        size = MIN(size, (off_t)download->first_bytes);
    transfer->position = size > 0 ? (uint64_t)size - 1 : 0;
    transfer->receiving = false;
    transfer->heard_ns = vb_now_ns();
    transfer->error->kind = VB_ERROR_NONE;
    transfer->curl = curl_easy_init();
    char cause[CURL_ERROR_SIZE] = "";
    CURLcode code = transfer->curl ? perform(transfer, cause) : CURLE_FAILED_INIT;
    long status = status_of(transfer->curl);
    curl_easy_cleanup(transfer->curl);

    if (transfer->error->kind != VB_ERROR_NONE)
        return GIVE_UP;
    if (code == CURLE_OK || (download->first_bytes && transfer->position == download->first_bytes))
        return DONE;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        g_snprintf(cause, sizeof cause, "nothing arrived for %g s", download->stall_seconds);
    if (code == CURLE_UNSUPPORTED_PROTOCOL && is_secure(download))
        g_strlcpy(cause, "it redirects from https to an address that is not https", sizeof cause);
    (void)VB_FAIL(transfer->error, "%s", *cause ? cause : curl_easy_strerror(code));
    bool has_shrunk = status == 416 || code == CURLE_BAD_DOWNLOAD_RESUME;
    if (has_shrunk)
        return ftruncate(transfer->file.fd, 0) == 0 ? TRY_AGAIN : GIVE_UP;
    return may_pass(code, status) ? TRY_AGAIN : GIVE_UP;
}

static bool keep_trying(struct transfer *transfer)
{
    uint64_t furthest = 0;
    for (uint64_t failures = 0;;) {
        enum outcome outcome = attempt(transfer);
        if (outcome != TRY_AGAIN)
            return outcome == DONE;
        if (transfer->receiving && transfer->position > furthest) {
            furthest = transfer->position;
            failures = 0;
        } else if (failures++ < transfer->download->retries) {
            g_usleep((G_USEC_PER_SEC / 8) << MIN(failures, 8));
        } else {
            return false;
        }
    }
}

bool vb_download(const struct vb_download *download, struct vb_error *error)
{
    if (!vb_curl_load(error))
        return false;
    g_autofree char *version_path = g_strconcat(download->path, ".version", NULL);
    int fd = open(download->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        return VB_FAIL_ERRNO(error, download->path, "write");
    struct transfer transfer = {.download = download,
                                .file = {.path = (char *)download->path, .fd = fd},
                                .version_path = version_path,
                                .error = error};
    bool ok = keep_trying(&transfer) &&
              (fdatasync(fd) == 0 || VB_FAIL_ERRNO(error, download->path, "write"));
    bool is_empty = lseek(fd, 0, SEEK_END) == 0;
    close(fd);
    if (ok || is_empty)
        unlink(version_path);
    if (ok)
        return true;
    if (is_empty)
        unlink(download->path);
    g_autofree char *url = vb_without_secrets(download->url), *cause = g_strdup(error->message);
    return VB_FAIL(error, "%s: %s%s", url, cause,
                   is_empty ? "" : "; what has arrived is kept, and fetching again resumes");
}
#else
bool vb_download(const struct vb_download *download, struct vb_error *error)
{
    (void)download;
    return VB_UNSUPPORTED(
        error, "this build has no libcurl; install libcurl4-openssl-dev and build again");
}
#endif
