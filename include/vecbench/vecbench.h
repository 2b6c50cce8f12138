/* The whole public API of libvecbench. */
#ifndef VECBENCH_VECBENCH_H
#define VECBENCH_VECBENCH_H

#include "vecbench/audit.h"
#include "vecbench/engine.h"
#include "vecbench/files.h"
#include "vecbench/operator.h"
#include "vecbench/results.h"
#include "vecbench/truth.h"

#endif
