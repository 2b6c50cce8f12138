/* For LD_PRELOAD: stands in for a machine that trusts the certificate in the file TRUSTED, which is
 * opened in place of Debian's bundle. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) FILE *fopen64(const char *path, const char *mode)
{
    __typeof__(fopen64) *real = dlsym(RTLD_NEXT, "fopen64");
    return real(strcmp(path, "/etc/ssl/certs/ca-certificates.crt") ? path : getenv("TRUSTED"),
                mode);
}
