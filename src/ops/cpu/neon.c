#include "kernels/simd_neon.h"

#define CPU_TABLE vb_cpu_neon
#include "ops/cpu/table_body.h"
