/* NumPy's .npz: a ZIP archive of .npy files. Only its directory is read here, so that a stored
 * array can be mapped like any other, and a compressed one unpacked as fast as gzip is. */
#include <string.h>

#include "formats/rows.h"

/* Sizes and field offsets of the records, from PKWARE's APPNOTE.TXT, section 4.3. */
enum {
    END_SIZE = 22,
    END_DIRECTORY_SIZE = 12,
    END_DIRECTORY_OFFSET = 16,
    LOCATOR_SIZE = 20,
    LOCATOR_OFFSET = 8,
    END64_SIZE = 56,
    END64_DIRECTORY_SIZE = 40,
    END64_DIRECTORY_OFFSET = 48,
    ENTRY_SIZE = 46,
    ENTRY_METHOD = 10,
    ENTRY_CRC = 16,
    ENTRY_PACKED_SIZE = 20,
    ENTRY_UNPACKED_SIZE = 24,
    ENTRY_NAME_LENGTH = 28,
    ENTRY_EXTRA_LENGTH = 30,
    ENTRY_COMMENT_LENGTH = 32,
    ENTRY_OFFSET = 42,
    LOCAL_SIZE = 30,
    LOCAL_NAME_LENGTH = 26,
    LOCAL_EXTRA_LENGTH = 28,
    EXTRA_ZIP64 = 1,
    STORED = 0,
    DEFLATED = 8,
    LARGEST_DIRECTORY = 16 << 20,
};

struct member {
    uint64_t method, crc, unpacked_size, packed_size, offset;
};

static uint64_t field(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static bool refuse(const struct vb_reader *reader, struct vb_error *error)
{
    return VB_FAIL(error, "%s: is not a whole .npz file: its ZIP directory is missing or damaged",
                   reader->file.path);
}

static bool find_directory(const struct vb_reader *reader, uint64_t *offset, uint64_t *size,
                           struct vb_error *error)
{
    const struct vb_source *source = &reader->source;
    size_t length = MIN(source->size, LOCATOR_SIZE + END_SIZE + UINT16_MAX), end = length;
    g_autofree uint8_t *tail = g_malloc(length + 1);
    if (!vb_source_read_at(source, source->size - length, tail, length, error))
        return false;
    while (end >= END_SIZE && memcmp(tail + end - END_SIZE, "PK\5\6", 4) != 0)
        end--;
    if (end < END_SIZE)
        return refuse(reader, error);
    const uint8_t *record = tail + end - END_SIZE;
    *size = field(record + END_DIRECTORY_SIZE, 4);
    *offset = field(record + END_DIRECTORY_OFFSET, 4);
    if (record - tail >= LOCATOR_SIZE && memcmp(record - LOCATOR_SIZE, "PK\6\7", 4) == 0) {
        uint8_t wide[END64_SIZE];
        if (!vb_source_read_at(source, field(record - LOCATOR_SIZE + LOCATOR_OFFSET, 8), wide,
                               sizeof wide, error))
            return false;
        *size = field(wide + END64_DIRECTORY_SIZE, 8);
        *offset = field(wide + END64_DIRECTORY_OFFSET, 8);
    }
    return *size <= LARGEST_DIRECTORY || refuse(reader, error);
}

/* A field that is all ones has its value in the ZIP64 extra, in this order. */
static void widen(struct member *member, const uint8_t *extra, const uint8_t *end)
{
    uint64_t *fields[] = {&member->unpacked_size, &member->packed_size, &member->offset};
    while (end - extra >= 4 && field(extra, 2) != EXTRA_ZIP64)
        extra += MIN(4 + field(extra + 2, 2), (size_t)(end - extra));
    for (size_t i = 0, at = 4; i < G_N_ELEMENTS(fields) && at + 8 <= (size_t)(end - extra); i++)
        if (*fields[i] == UINT32_MAX)
            *fields[i] = field(extra + at, 8), at += 8;
}

static bool list_members(const struct vb_reader *reader, GPtrArray *names, GArray *members,
                         struct vb_error *error)
{
    uint64_t offset = 0, size = 0;
    if (!find_directory(reader, &offset, &size, error))
        return false;
    g_autofree uint8_t *directory = g_malloc0(size + ENTRY_SIZE);
    if (!vb_source_read_at(&reader->source, offset, directory, size, error))
        return false;
    for (size_t at = 0; at < size;) {
        const uint8_t *entry = directory + at;
        size_t name_length = field(entry + ENTRY_NAME_LENGTH, 2),
               extra_length = field(entry + ENTRY_EXTRA_LENGTH, 2);
        at += ENTRY_SIZE + name_length + extra_length + field(entry + ENTRY_COMMENT_LENGTH, 2);
        if (at > size || memcmp(entry, "PK\1\2", 4) != 0)
            return refuse(reader, error);
        const uint8_t *name = entry + ENTRY_SIZE, *extra = name + name_length;
        struct member member = {field(entry + ENTRY_METHOD, 2), field(entry + ENTRY_CRC, 4),
                                field(entry + ENTRY_UNPACKED_SIZE, 4),
                                field(entry + ENTRY_PACKED_SIZE, 4),
                                field(entry + ENTRY_OFFSET, 4)};
        widen(&member, extra, extra + extra_length);
        if (name_length > 4 && memcmp(extra - 4, ".npy", 4) == 0) {
            g_ptr_array_add(names, g_strndup((const char *)name, name_length - 4));
            g_array_append_val(members, member);
        }
    }
    return true;
}

/* A stored array is mapped, so nothing else would see all its bytes go by. */
static bool check_crc(const struct vb_reader *reader, const struct member *member, uint64_t start,
                      struct vb_error *error)
{
    const size_t step = (size_t)256 << 10;
    g_autofree uint8_t *bytes = g_malloc(step);
    uint32_t crc = 0;
    for (uint64_t done = 0; done < member->packed_size; done += step) {
        size_t size = MIN(step, member->packed_size - done);
        if (!vb_source_read_at(&reader->source, start + done, bytes, size, error))
            return false;
        crc = vb_gzip_crc(crc, bytes, size);
    }
    return crc == member->crc ||
           VB_FAIL(error, "%s: the array is damaged: its checksum does not match", reader->name);
}

static bool open_member(struct vb_reader *reader, const struct member *member,
                        struct vb_error *error)
{
    struct vb_source *source = &reader->source;
    struct vb_layout *layout = &reader->layout;
    uint8_t local[LOCAL_SIZE], head[VB_HEAD_SIZE] = {0};
    if (!vb_source_read_at(source, member->offset, local, sizeof local, error))
        return false;
    if (memcmp(local, "PK\3\4", 4) != 0 || !member->packed_size)
        return refuse(reader, error);
    uint64_t start = member->offset + LOCAL_SIZE + field(local + LOCAL_NAME_LENGTH, 2) +
                     field(local + LOCAL_EXTRA_LENGTH, 2);
    if (member->method == DEFLATED) {
        const struct vb_deflated inner = {start, member->packed_size, member->crc,
                                          member->unpacked_size};
        return vb_source_enter(source, &inner, error) &&
               vb_npy_read_header(reader, source->head, source->head_size, error);
    }
    if (member->method != STORED)
        return VB_FAIL(error, "%s: is compressed in a way that NumPy does not use", reader->name);
    size_t head_size = MIN(member->packed_size, sizeof head);
    if (!vb_source_read_at(source, start, head, head_size, error) ||
        !vb_npy_read_header(reader, head, head_size, error))
        return false;
    if (!vb_layout_takes(layout, member->packed_size - layout->offset))
        return VB_FAIL(error, "%s: the array's shape does not agree with its size", reader->name);
    layout->offset += start;
    layout->embedded = true;
    /* As with gzip, the first rows alone go unchecked. A trial has a limit of 0. */
    return !reader->limit || reader->limit < layout->rows ||
           check_crc(reader, member, start, error);
}

static bool is_matrix(const struct vb_reader *reader, const struct member *member)
{
    struct vb_error ignored;
    VB_AUTO_READER trial = {.name = reader->name, .file.path = g_strdup(reader->file.path)};
    return vb_source_open(&trial.source, trial.file.path, false, &ignored) &&
           open_member(&trial, member, &ignored) && trial.layout.axes > 1;
}

static bool read_header(struct vb_reader *reader, struct vb_error *error)
{
    if (!reader->source.regular)
        return VB_FAIL(error, "%s: .npz needs a regular file", reader->name);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    if (!list_members(reader, names, members, error))
        return false;
    /* Lists of ids and words often come with the vectors. */
    bool sifts = !reader->file.dataset && names->len > 1 && names->len <= VB_MOST_PARTS;
    for (size_t i = names->len; sifts && i-- > 0;)
        if (!is_matrix(reader, &g_array_index(members, struct member, i))) {
            g_ptr_array_remove_index(names, i);
            g_array_remove_index(members, i);
        }
    size_t picked = 0;
    return vb_pick_array(&reader->file, names, &picked, error) &&
           open_member(reader, &g_array_index(members, struct member, picked), error);
}

const struct vb_format vb_format_npz = {
    .name = "npz", .read_header = read_header, .has_parts = true};
