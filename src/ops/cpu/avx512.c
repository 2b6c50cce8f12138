#include "kernels/simd_avx512.h"

#define CPU_TABLE vb_cpu_avx512
#include "ops/cpu/table_body.h"
