#include "arch/engines.h"

#include <string.h>

#include "arch/diffusion.h"
#include "arch/kept.h"
#include "base/text.h"
#include "codec/interleaved.h"
#include "codec/type_facts.h"

#define ALL_ENGINES (GK_ENGINE_LLAMA_CPP | GK_ENGINE_COMFYUI | GK_ENGINE_IK | GK_ENGINE_BITNET)

unsigned gk_engines_of(const struct gk_type *type)
{
    if (!type)
        return 0;
    if (type->id == GK_I2_S_ID)
        return GK_ENGINE_BITNET;
    if (type->kind == GK_KIND_INTEGER)
        return ALL_ENGINES;
    return type->kind == GK_KIND_OPAQUE ? GK_ENGINE_IK : gk_type_facts_of((enum gk_type_id)type->id)->engines;
}

/* bitnet.cpp is worth naming only for its own type. */
unsigned gk_engines_for(unsigned engines, const struct gk_facts *facts)
{
    if (engines != GK_ENGINE_BITNET)
        engines &= ~(unsigned)GK_ENGINE_BITNET;
    if (gk_is_diffusion(facts))
        return facts->known->name ? engines & GK_ENGINE_COMFYUI : 0;
    return gk_is_for_llama(facts) ? engines & ~(unsigned)GK_ENGINE_COMFYUI : 0;
}

unsigned gk_engines_for_tiles(const struct gk_facts *facts)
{
    return gk_is_for_llama(facts) && !facts->is_adapter ? GK_ENGINE_LOAD_MODEL : 0;
}

const char *gk_unloadable_in_comfyui(const struct gk_facts *facts, const struct gk_tensor *tensor,
                                     const struct gk_type *type)
{
    struct gk_text name = tensor->name;
    size_t prefix = gk_text_starts_with(name, GK_BUNDLE_PREFIX) ? strlen(GK_BUNDLE_PREFIX) : 0;

    if (gk_matches_any(gk_text_starts_with, (struct gk_text){ name.bytes + prefix, name.size - prefix },
                       facts->known->diffusers_starts))
        return "diffusers' name for it";
    if (!(gk_engines_of(type) & GK_ENGINE_COMFYUI))
        return "a type that it has no decoder for";
    if (type->id == GK_TYPE_F32 || type->id == GK_TYPE_F16 || type->kind == GK_KIND_INTEGER)
        return NULL;
    return gk_is_raw_in_comfyui(facts, tensor) ? "any type but F16 or F32, where it reads the bytes raw"
                                               : NULL;
}

unsigned gk_model_engines(const struct gk_model *model)
{
    struct gk_facts facts = gk_facts_of(model, &(struct gk_metadata){ 0 });
    unsigned engines = gk_is_stored_as_gguf(model) ? ALL_ENGINES : 0;
    const struct gk_tensor *tensor;
    bool has_tiles = false, is_decodable = engines;

    if (model->shard_count > 1)
        engines &= ~(unsigned)GK_ENGINE_COMFYUI;
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++) {
        const struct gk_type *type = tensor->stored_type ? tensor->stored_type : tensor->type;

        has_tiles |= tensor->layout == GK_LAYOUT_MMQ;
        is_decodable &= gk_is_decodable(tensor->type);
        engines &= gk_engines_of(type);
        if (gk_unloadable_in_comfyui(&facts, tensor, type))
            engines &= ~(unsigned)GK_ENGINE_COMFYUI;
    }
    if (has_tiles)
        return is_decodable ? gk_engines_for_tiles(&facts) : 0;
    return gk_engines_for(engines, &facts);
}
