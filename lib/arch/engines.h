/* Which engines have all the tensor types of a file, and take its kind of model. */
#ifndef GK_ARCH_ENGINES_H
#define GK_ARCH_ENGINES_H

#include "arch/facts.h"

/* Without an architecture it is not llama.cpp's file. ComfyUI takes long names and five dimensions. */
static inline bool gk_is_for_llama(const struct gk_facts *facts)
{
    return facts->architecture.size && !gk_is_diffusion(facts);
}

/* Bits of enum gk_engine. TYPE may be NULL. */
unsigned gk_engines_of(const struct gk_type *type);

/* Those of ENGINES that take this kind of model. */
unsigned gk_engines_for(unsigned engines, const struct gk_facts *facts);

/* Those that take this kind of model in tiles, of any type that can be decoded. */
unsigned gk_engines_for_tiles(const struct gk_facts *facts);

static inline bool gk_is_decodable(const struct gk_type *type)
{
    return type && type->kind != GK_KIND_OPAQUE;
}

/* What keeps ComfyUI from loading TENSOR as TYPE, to follow "a tensor with"; or NULL. */
const char *gk_unloadable_in_comfyui(const struct gk_facts *facts, const struct gk_tensor *tensor,
                                     const struct gk_type *type);

/* ggml loads these, but has no product that takes them as weights. */
static inline bool gk_is_unrunnable(const struct gk_type *type)
{
    return !gk_engines_of(type);
}

#endif
