/* {"code": 0, "data": {"data": [{"id": 7, ...}, ...]}, ...} */
#include "service/hits.h"

#include "formats/decimal.h"
#include "formats/json_cursor.h"

/* The value at the cursor, which stays; -1 unless it is a whole number. */
static int64_t whole_at(const struct vb_json_cursor *json)
{
    int64_t number = -1;
    const char *end = vb_decimal_read(json->at, (struct vb_decimal_syntax){VB_INT64, '.'}, &number);
    return end ? number : -1;
}

static uint64_t nanoseconds_at(struct vb_json_cursor json)
{
    double seconds = 0;
    vb_json_read_double(&json, &seconds);
    return (uint64_t)(CLAMP(seconds, 0, 1e9) * 1e9);
}

static bool read_list(struct vb_json_cursor *json, size_t k, int64_t *ids)
{
    size_t count = 0;
    for (struct vb_json_walk list = {0}; vb_json_next(json, &list); count++) {
        int64_t id = 0;
        if (*json->at != '{')
            return false;
        for (struct vb_json_walk hit = {0}; vb_json_next(json, &hit); vb_json_skip_unchecked(json))
            if (vb_json_key_is(&hit, "id"))
                id = whole_at(json);
        if (id <= 0)
            return false;
        if (count < k)
            ids[count] = id - 1;
    }
    return true;
}

static bool read_data(struct vb_json_cursor *json, size_t k, int64_t *ids)
{
    bool has_list = false;
    for (struct vb_json_walk data = {0}; vb_json_next(json, &data);)
        if (!vb_json_key_is(&data, "data") || *json->at != '[')
            vb_json_skip_unchecked(json);
        else if (!(has_list = read_list(json, k, ids)))
            return false;
    return has_list;
}

bool vb_hits_read(const GString *reply, size_t k, int64_t *ids, struct vb_time_parts *parts)
{
    struct vb_json_cursor json = {.at = reply->str, .end = reply->str + reply->len};
    uint64_t server_ns = 0, index_ns = 0;
    bool succeeded = false, has_list = false;
    memset(ids, 0xff, k * sizeof *ids);
    if (vb_json_peek(&json) != '{')
        return false;
    for (struct vb_json_walk walk = {0}; vb_json_next(&json, &walk);) {
        if (vb_json_key_is(&walk, "code"))
            succeeded = whole_at(&json) == 0;
        else if (vb_json_key_is(&walk, "time_cost(second)"))
            server_ns = nanoseconds_at(json);
        else if (vb_json_key_is(&walk, "index_cost(second)"))
            index_ns = nanoseconds_at(json);
        if (!vb_json_key_is(&walk, "data") || *json.at != '{')
            vb_json_skip_unchecked(&json);
        else if (!(has_list = read_data(&json, k, ids)))
            return false;
    }
    bool ok = succeeded && has_list && !json.fault;
    if (ok && parts) {
        parts->server_ns += server_ns;
        parts->index_ns += index_ns;
    }
    return ok;
}
