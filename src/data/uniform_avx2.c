#define UNIFORM_KERNELS vb_uniform_avx2
#include "data/uniform_body.h"
