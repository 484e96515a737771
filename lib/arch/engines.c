#include "arch/engines.h"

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
        return engines & GK_ENGINE_COMFYUI;
    return gk_is_for_llama(facts) ? engines & ~(unsigned)GK_ENGINE_COMFYUI : 0;
}

unsigned gk_model_engines(const struct gk_model *model)
{
    struct gk_facts facts = gk_facts_of(model, &(struct gk_metadata){ 0 });
    unsigned engines = gk_is_stored_as_gguf(model) ? ALL_ENGINES : 0;
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        engines &= tensor->layout == GK_LAYOUT_MMQ
                       ? 0
                       : gk_engines_of(tensor->stored_type ? tensor->stored_type : tensor->type);
    return gk_engines_for(engines, &facts);
}
