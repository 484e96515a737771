/* What is known of each architecture, by its name in general.architecture. */
#ifndef GK_ARCH_ARCHITECTURES_H
#define GK_ARCH_ARCHITECTURES_H

#include "ggufkit.h"

enum gk_model_kind {
    GK_LANGUAGE_MODEL, /* for llama.cpp */
    GK_PROJECTOR,      /* likewise: the encoder of images or sound that goes with one */
    GK_DIFFUSION_MODEL /* for ComfyUI */
};

struct gk_architecture {
    const char *name;
    enum gk_model_kind kind;

    /* Tensors that presets leave alone here, beside those of every model: by their whole name, and by a part
     * of it. Each list ends at a NULL. */
    const char *kept_names[4], *kept_parts[8];

    /* llama.cpp's presets spend more on a model of about 70B weights, which it tells by its depth. */
    uint32_t layers_of_70b;
    bool only_with_shared_heads;

    bool has_falcon_mix; /* they make exceptions for it too */
};

/* One that is not in the table gets a row for a plain language model, with no name. */
const struct gk_architecture *gk_architecture_named(struct gk_text name);

#endif
