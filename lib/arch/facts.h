/* What presets need to know of a model. Overridden keys count; pruning does not. */
#ifndef GK_ARCH_FACTS_H
#define GK_ARCH_FACTS_H

#include "arch/architectures.h"
#include "model/bounds.h"
#include "model/model.h"

struct gk_facts {
    struct gk_text architecture;
    const struct gk_architecture *known;
    uint32_t layers, experts, heads, value_heads; /* 0 if not stated */
    bool tied;                                    /* the token embedding doubles as the output matrix */
};

struct gk_key_name {
    char text[GK_MAX_NAME_BYTES + 1];
};

struct gk_facts gk_facts_of(const struct gk_model *model, const struct gk_metadata *overrides);

/* "ARCHITECTURE.SUFFIX" */
struct gk_key_name gk_architecture_key(const struct gk_facts *facts, const char *suffix);

/* N if the terminated NAME starts with "blk.N.", else -1. */
long gk_layer_of(struct gk_text name);

/* What follows "blk.N", or else all of it. */
const char *gk_name_in_layer(struct gk_text name);

static inline bool gk_is_diffusion(const struct gk_facts *facts)
{
    return facts->known->kind == GK_DIFFUSION_MODEL;
}

#endif
