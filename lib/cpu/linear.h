/* An engine's products on the host, with each expert's own vectors or with routed ones. */
#ifndef GK_CPU_LINEAR_H
#define GK_CPU_LINEAR_H

#include "backend/engine.h"
#include "cpu/kernels.h"

int gk_cpu_linear(const struct gk_request *request, const struct gk_host *host, const struct gk_isa *isa,
                  struct gk_error *err);

#endif
