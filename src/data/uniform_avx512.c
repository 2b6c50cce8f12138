#define UNIFORM_KERNELS vb_uniform_avx512
#include "data/uniform_body.h"
