/* What the libFuzzer targets share. A target only parses: it opens no file, loads no plug-in and
 * starts no program that its input names. */
#ifndef VB_TESTS_FUZZ_H
#define VB_TESTS_FUZZ_H

#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "vecbench/error.h"

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fputs(G_STRLOC ": " #condition "\n", stderr), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A large request fails, as on a small machine. Only code that cannot cope with that is at fault.
 * NOLINTNEXTLINE(bugprone-reserved-identifier,misc-definitions-in-headers) */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=1024";
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline const char *scratch_folder(void);

static inline void remove_scratch(void)
{
    remove_tree(scratch_folder());
}

static inline const char *scratch_folder(void)
{
    static char *folder;
    if (!folder) {
        REQUIRE(folder = g_dir_make_tmp("vecbench-fuzz-XXXXXX", NULL));
        atexit(remove_scratch);
    }
    return folder;
}

static inline char *scratch_path(const char *name)
{
    return g_build_filename(scratch_folder(), name, NULL);
}

/* Returns the path. Release with g_free. */
static inline char *scratch_file(const char *name, const void *bytes, size_t size)
{
    char *path = scratch_path(name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    REQUIRE(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && close(fd) == 0);
    return path;
}

/* Takes the first line off the input. Release with g_free. */
static inline char *take_line(const uint8_t **bytes, size_t *size)
{
    const uint8_t *start = *bytes, *end = memchr(start, '\n', *size);
    size_t length = end ? (size_t)(end - start) : *size, taken = length + (end != NULL);
    *bytes += taken, *size -= taken;
    return g_strndup((const char *)start, length);
}

#endif
