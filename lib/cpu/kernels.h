/* The CPU's inner loops. Their sources are compiled once for each instruction set, with GK_ISA naming it. */
#ifndef GK_CPU_KERNELS_H
#define GK_CPU_KERNELS_H

#include "backend.h"

/* Converts to a float type, and returns whether every weight fits it. */
typedef bool gk_decode_fn(const struct gk_task *task, const uint8_t *in, uint8_t *out);

gk_decode_fn gk_decode_portable, gk_decode_avx2, gk_decode_avx512;

#define GK_PASTE(a, b) a##_##b
#define GK_WITH_ISA(name, isa) GK_PASTE(name, isa)
#define GK_FOR_THIS_ISA(name) GK_WITH_ISA(name, GK_ISA)

#endif
