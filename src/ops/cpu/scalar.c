#include "kernels/simd_scalar.h"

#define CPU_TABLE vb_cpu_scalar
#include "ops/cpu/table_body.h"
