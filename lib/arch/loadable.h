/* What GGUF allows but llama.cpp refuses. */
#ifndef GK_ARCH_LOADABLE_H
#define GK_ARCH_LOADABLE_H

#include "arch/engines.h"

/* llama.cpp cannot load a tensor with WHAT. */
struct gk_load_rule {
    bool (*broken_by)(const struct gk_tensor *tensor);
    const char *what;
};

/* NULL past the last one. */
const struct gk_load_rule *gk_load_rule_at(size_t index);

/* What KEY is that llama.cpp cannot load, or NULL. */
const char *gk_unloadable_key(const struct gk_key *key);

#endif
