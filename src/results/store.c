#include "results/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "formats/json_cursor.h"
#include "results/record.h"

static bool ends_mid_line(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    char last = '\n';
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

bool vb_records_append(const char *path, const json_t *record, struct vb_error *error)
{
    g_autofree char *line = vb_record_line(record);
    if (!line || strlen(line) > VB_RECORD_MAX_BYTES)
        return VB_FAIL(error, "%s: a record is over %d MiB", path, VB_RECORD_MAX_BYTES >> 20);
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return VB_FAIL_ERRNO(error, path, "write");
    flock(fd, LOCK_EX);
    g_autofree char *text = g_strconcat(ends_mid_line(fd) ? "\n" : "", line, "\n", NULL);
    struct vb_output output = {.path = g_strdup(path), .fd = fd};
    if (vb_output_write(&output, text, strlen(text), error))
        return vb_output_commit(&output, error);
    vb_output_discard(&output);
    return false;
}

/* Whether the line opens an object and ends before closing it. */
static bool is_torn(const struct vb_line *line)
{
    struct vb_json_cursor json = {.at = line->text, .end = line->text + line->length};
    return *line->text == '{' && !vb_json_skip_unchecked(&json);
}

bool vb_record_parse(const char *path, const struct vb_line *line, json_t **record,
                     struct vb_error *error)
{
    json_error_t failure;
    json_auto_t *value = json_loadb(line->text, line->length, JSON_REJECT_DUPLICATES, &failure);
    *record = NULL;
    if (!value)
        return is_torn(line) ||
               VB_FAIL(error, "%s: line %zu: not a record (one JSON object a line): %s", path,
                       line->number, failure.text);
    double format = vb_json_number(value, "format");
    if (!(format >= 1) || !json_is_string(json_object_get(value, "record")))
        return VB_FAIL(error, "%s: line %zu: not a vecbench record: it needs 'format' and 'record'",
                       path, line->number);
    if (format > VB_RECORD_FORMAT)
        return VB_FAIL(error, "%s: line %zu: format %g needs a newer vecbench; this one reads %d",
                       path, line->number, format, VB_RECORD_FORMAT);
    *record = json_incref(value);
    return true;
}

bool vb_line_starts_with(const struct vb_line *line, const char *prefix)
{
    return vb_starts_with(line->text, line->text + line->length, prefix);
}

/* Takes off white space, byte-order marks, and the zeros that a power cut can leave. */
static void trim(struct vb_line *line)
{
    while (line->length && (unsigned char)line->text[line->length - 1] <= ' ')
        line->length--;
    for (size_t step = 1; line->length && step;) {
        step = (unsigned char)*line->text <= ' '
                   ? 1
                   : vb_mark_length(line->text, line->text + line->length);
        line->text += step;
        line->length -= step;
    }
}

bool vb_record_lines_read(const char *path, struct vb_record_lines *file, struct vb_error *error)
{
    *file = (struct vb_record_lines){.lines = g_array_new(FALSE, FALSE, sizeof(struct vb_line))};
    if (!vb_text_read(&file->text, path, error))
        return false;
    if (file->text.is_converted) /* what a later run appends would spoil it */
        return VB_FAIL(error, "%s: the file is UTF-16; save it as UTF-8", path);
    const char *text = file->text.start;
    size_t size = file->text.end - text;
    for (size_t at = 0, number = 1; at < size; number++) {
        const char *end = memchr(text + at, '\n', size - at);
        struct vb_line line = {text + at, end ? (size_t)(end - text) - at : size - at, number};
        at += line.length + 1;
        trim(&line);
        if (line.length > VB_RECORD_MAX_BYTES)
            return VB_FAIL(error, "%s: line %zu is over %d MiB", path, number,
                           VB_RECORD_MAX_BYTES >> 20);
        if (vb_line_starts_with(&line, "{\"format\":1,\"record\":\"samples\","))
            file->torn += line.text[line.length - 1] != '}';
        else if (line.length)
            g_array_append_val(file->lines, line);
    }
    return true;
}

void vb_record_lines_free(struct vb_record_lines *file)
{
    vb_text_free(&file->text);
    g_clear_pointer(&file->lines, g_array_unref);
}

json_t *vb_records_load(const char *path, size_t *torn, struct vb_error *error)
{
    VB_AUTO_RECORD_LINES file = {0};
    if (!vb_record_lines_read(path, &file, error))
        return NULL;
    json_auto_t *records = json_array();
    *torn = file.torn;
    for (size_t i = 0; i < file.lines->len; i++) {
        json_auto_t *record = NULL;
        if (!vb_record_parse(path, &g_array_index(file.lines, struct vb_line, i), &record, error))
            return NULL;
        if (!record)
            ++*torn;
        else if (!vb_record_is(record, "samples"))
            json_array_append(records, record);
    }
    return json_incref(records);
}
