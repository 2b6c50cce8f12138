#include "kernels/simd_avx2.h"

#define CPU_TABLE vb_cpu_avx2
#include "ops/cpu/table_body.h"
