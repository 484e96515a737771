/* Which engines have all the tensor types of a file. */
#include "arch/loadable.h"
#include "base/text.h"
#include "codec/interleaved.h"

#define OF_GGML (GK_ENGINE_LLAMA_CPP | GK_ENGINE_COMFYUI)

unsigned gk_engines_of(const struct gk_type *type)
{
    if (!type || gk_is_unrunnable(type))
        return 0;
    if (type->id == GK_I2_S_ID)
        return GK_ENGINE_BITNET;
    if (type->kind == GK_KIND_IK || type->kind == GK_KIND_OPAQUE)
        return GK_ENGINE_IK;
    if (gk_is_among(type->name, "TQ1_0 TQ2_0"))
        return OF_GGML | GK_ENGINE_BITNET;
    if (gk_is_among(type->name, "NVFP4 Q2_0"))
        return OF_GGML;
    return OF_GGML | GK_ENGINE_IK | (gk_is_among(type->name, "MXFP4 Q1_0") ? 0 : GK_ENGINE_BITNET);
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
    unsigned engines = model->has_keys ? OF_GGML | GK_ENGINE_IK | GK_ENGINE_BITNET : 0;
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        engines &= tensor->layout == GK_LAYOUT_MMQ
                       ? 0
                       : gk_engines_of(tensor->stored_type ? tensor->stored_type : tensor->type);
    return gk_engines_for(engines, &facts);
}
