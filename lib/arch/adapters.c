#include "arch/adapters.h"

#include <fnmatch.h>

#include "base/text.h"
#include "base/util.h"

/* As llama.cpp b9222 has it: it multiplies by these directly, or looks rows up in them. tests/hf/adapters.py
 * tries each family. */
static const struct {
    const char *const *architectures; /* NULL for all */
    const char *const *patterns;
} unadapted[] = {
    { NULL, GK_WORDS("position_embd.*", "token_types.*", "cls.*", "*.attn_rel_b.*", "*.ffn_latent_*",
                     "*.indexer.*", "per_layer_token_embd.*", "per_layer_model_proj.*") },
    { GK_WORDS("deepseek2", "glm-dsa"),
      GK_WORDS("output.*", "*.attn_q.*", "*.attn_q_[ab].*", "*.attn_kv_*", "*.attn_[kv]_b.*") },
    /* Here it aborts, when it asks for more precision of a product that has become a sum. */
    { GK_WORDS("glm4", "glm4moe"), GK_WORDS("*.attn_output.*", "*.ffn_down.*", "*.ffn_down_shexp.*") },
};

bool gk_takes_adapter(struct gk_text architecture, struct gk_text name)
{
    for (size_t i = 0; i < GK_COUNT(unadapted); i++) {
        bool applies = !unadapted[i].architectures;

        for (const char *const *each = unadapted[i].architectures; each && *each; each++)
            applies |= gk_text_is(architecture, *each);
        for (const char *const *pattern = unadapted[i].patterns; applies && *pattern; pattern++)
            if (fnmatch(*pattern, name.bytes, 0) == 0)
                return false;
    }
    return true;
}
