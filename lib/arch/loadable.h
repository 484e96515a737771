/* What GGUF allows but llama.cpp refuses. */
#ifndef GK_ARCH_LOADABLE_H
#define GK_ARCH_LOADABLE_H

#include "arch/facts.h"

/* Without an architecture it is not llama.cpp's file. ComfyUI takes long names and five dimensions. */
static inline bool gk_is_for_llama(const struct gk_facts *facts)
{
    return facts->architecture.size && !gk_is_diffusion(facts);
}

/* llama.cpp cannot load a tensor with WHAT. */
struct gk_load_rule {
    bool (*broken_by)(const struct gk_tensor *tensor);
    const char *what;
};

/* NULL past the last one. */
const struct gk_load_rule *gk_load_rule_at(size_t index);

/* What KEY is that llama.cpp cannot load, or NULL. */
const char *gk_unloadable_key(const struct gk_key *key);

/* Bits of enum gk_engine. TYPE may be NULL. */
unsigned gk_engines_of(const struct gk_type *type);

/* Those of ENGINES that take this kind of model. */
unsigned gk_engines_for(unsigned engines, const struct gk_facts *facts);

/* ggml loads these, but has no product that takes them as weights. */
bool gk_is_unrunnable(const struct gk_type *type);

#endif
