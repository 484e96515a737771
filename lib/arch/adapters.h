/* Where llama.cpp applies a LoRA adapter. */
#ifndef GK_ARCH_ADAPTERS_H
#define GK_ARCH_ADAPTERS_H

#include "ggufkit.h"

/* Whether it applies a pair for the tensor NAME. Any other it loads and ignores, or fails on. */
bool gk_takes_adapter(struct gk_text architecture, struct gk_text name);

#endif
