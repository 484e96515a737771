/* What is known of each architecture, by its name in general.architecture. */
#ifndef GK_ARCH_ARCHITECTURES_H
#define GK_ARCH_ARCHITECTURES_H

#include "ggufkit.h"

enum gk_model_kind {
    GK_LANGUAGE_MODEL, /* for llama.cpp */
    GK_PROJECTOR,      /* likewise: the encoder of images or sound that goes with one */
    GK_DIFFUSION_MODEL /* for ComfyUI */
};

/* Every so many layers, one is of another kind than the rest. */
struct gk_period {
    uint32_t layers; /* 0 if there is none */
    bool starts_with_other;
};

/* Each list ends at a NULL, and may be NULL itself. */
struct gk_architecture {
    const char *name; /* NULL for one that is not known */
    enum gk_model_kind kind;

    /* llama.cpp's presets spend more on a model of about 70B weights, which it tells by its depth. */
    uint32_t layers_of_70b;
    bool only_with_shared_heads;

    bool has_falcon_mix; /* they make exceptions for it too */
    bool folds_rows;     /* ComfyUI takes its weights recut into rows of 256 */
    bool applies_scales; /* llama.cpp multiplies by X.scale, for those that gk_applies_scale names */

    /* What llama.cpp assumes unless a key says otherwise. */
    bool only_with_window; /* a model that states no sliding window has no such period */
    struct gk_period full_attention;

    /* Tensors that presets leave alone here, beside those of every model: by their whole name, and by a part
     * of it. */
    const char *const *kept_names, *const *kept_parts;
    const char *const *precise_parts; /* and those that they make no coarser than Q8_0 */

    /* Of a diffusion model. It is recognised by any one of its marks, which is one or two starts of names
     * that it must have. */
    const char *marks[4][2];
    const char *const *diffusers_starts; /* of names in diffusers' naming, which ComfyUI does not load */
    const char *const *training_parts;   /* of tensors that only training uses */
};

/* NULL past the last one. Where the marks of several match, the first counts. */
const struct gk_architecture *gk_architecture_at(size_t index);

/* One that is not in the table gets a row for a plain language model, with no name. */
const struct gk_architecture *gk_architecture_named(struct gk_text name);

/* Whether TEST holds for TEXT and any of such a list. */
bool gk_matches_any(bool (*test)(struct gk_text, const char *), struct gk_text text, const char *const *list);

#endif
