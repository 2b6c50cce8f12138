#include "probe/machine.h"

#include <gnu/libc-version.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>
#include <yaml.h>
#include <zlib.h>

#include "kernels/kernels.h"
#include "probe/placement.h"
#include "probe/procfs.h"
#include "revision.h"

static json_t *take_text(char *text)
{
    json_t *value = text ? json_string(text) : NULL;
    g_free(text);
    return value ? value : json_null();
}

static json_t *size_or_null(long long bytes)
{
    return bytes > 0 ? json_integer(bytes) : json_null();
}

static char *cpu_model(void)
{
    g_autofree char *facts = vb_procfs_read("/proc/cpuinfo");
    char *model = vb_procfs_field(facts, "model name");
    struct utsname system;
    return model ? model : g_strdup(uname(&system) == 0 ? system.machine : "unknown CPU");
}

static struct vb_placement usable_cpus(void)
{
    struct vb_placement placement;
    struct vb_error unused;
    vb_placement_plan(&placement, NULL, NULL, &unused);
    return placement;
}

/* The first that NVIDIA's driver lists, or NULL. */
static char *gpu_model(void)
{
    g_autoptr(GDir) listing = g_dir_open("/proc/driver/nvidia/gpus", 0, NULL);
    const char *address = listing ? g_dir_read_name(listing) : NULL;
    g_autofree char *facts =
        address ? vb_procfs_read("/proc/driver/nvidia/gpus/%s/information", address) : NULL;
    return vb_procfs_field(facts, "Model");
}

char *vb_machine_summary(void)
{
    g_autofree char *model = cpu_model(), *gpu = gpu_model();
    unsigned cpus = usable_cpus().count;
    return g_strdup_printf("%s, %u CPU%s%s%s", model, cpus, cpus == 1 ? "" : "s", gpu ? ", " : "",
                           gpu ? gpu : "");
}

json_t *vb_speed_environment(void)
{
    static const char *const prefixes[] = {"OMP_",   "GOMP_", "OPENBLAS_", "MKL_",
                                           "FAISS_", "CUDA_", "OV_ENGINE_"};
    json_t *settings = json_object();
    g_autofree char *text = NULL;
    size_t size = 0;
    /* Not the live environment, which loading a plug-in adds to. */
    g_file_get_contents("/proc/self/environ", &text, &size, NULL);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        g_auto(GStrv) parts = g_strsplit(text + at, "=", 2);
        for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
            if (g_str_has_prefix(text + at, prefixes[i]))
                json_object_set_new(settings, parts[0], json_string(parts[1]));
    }
    return settings;
}

/* The choice in brackets: "always [madvise] never". */
static char *huge_page_mode(void)
{
    g_autofree char *modes = vb_procfs_read("/sys/kernel/mm/transparent_hugepage/enabled");
    const char *open = modes ? strchr(modes, '[') : NULL;
    return open ? g_strndup(open + 1, strcspn(open + 1, "]")) : NULL;
}

static json_t *describe_machine(void)
{
    struct vb_placement cpus = usable_cpus();
    struct utsname system = {0};
    uname(&system);
    g_autofree char *memory = vb_procfs_read("/proc/meminfo");
    g_autofree char *facts = vb_procfs_read("/proc/cpuinfo"),
                    *flags = vb_procfs_field(facts, "flags");
    char *governor =
        vb_procfs_read("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpus.cpus[0]);
    return json_pack("{so si si si so so so ss ss so ss so so so so}", "cpu",
                     take_text(cpu_model()), "cpus", cpus.count, "cores", vb_placement_cores(&cpus),
                     "numa_nodes", vb_numa_nodes(), "memory_bytes",
                     size_or_null((long long)vb_procfs_bytes(memory, "MemTotal")), "l2_bytes",
                     size_or_null(sysconf(_SC_LEVEL2_CACHE_SIZE)), "l3_bytes",
                     size_or_null(sysconf(_SC_LEVEL3_CACHE_SIZE)), "instructions",
                     vb_isa_name(vb_isa()), "architecture", system.machine, "os",
                     take_text(g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME)), "kernel", system.release,
                     "virtual", flags ? json_boolean(strstr(flags, "hypervisor")) : json_null(),
                     "governor", take_text(governor), "huge_pages", take_text(huge_page_mode()),
                     "gpu", take_text(gpu_model()));
}

json_t *vb_provenance(void)
{
    unsigned xxhash = XXH_versionNumber();
    return json_pack(
        "{s{ss ss? ss} so s{ss so ss ss ss so}}", "vecbench", "version", VB_VERSION, "revision",
        VB_REVISION[0] ? VB_REVISION : NULL, "compiler", VB_COMPILER, "machine", describe_machine(),
        "libraries", "glibc", gnu_get_libc_version(), "glib",
        json_sprintf("%u.%u.%u", glib_major_version, glib_minor_version, glib_micro_version),
        "jansson", jansson_version_str(), "libyaml", yaml_get_version_string(), "zlib",
        zlibVersion(), "xxhash",
        json_sprintf("%u.%u.%u", xxhash / 10000, xxhash / 100 % 100, xxhash % 100));
}
