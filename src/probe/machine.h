/* What a result depends on besides its parameters: the hardware, the system and this build. */
#ifndef VB_PROBE_MACHINE_H
#define VB_PROBE_MACHINE_H

#include <jansson.h>
#include <stdint.h>

/* One line, such as "AMD EPYC 9R45, 2 CPUs". Release with g_free. */
char *vb_machine_summary(void);

/* The environment variables that steer the libraries behind engines, as this process was given
 * them: name → value. */
json_t *vb_speed_environment(void);

/* {"vecbench": {"version", "revision", "compiler"}, "machine", "libraries"}, as in a run record. */
json_t *vb_provenance(void);

/* What this process could allocate now without swapping, within its control group's limit. */
uint64_t vb_memory_available(void);

#endif
