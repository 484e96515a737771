/* A preset names a mix of types: mostly its base type, with more bits where they matter most. */
#ifndef GK_RECIPE_PRESET_H
#define GK_RECIPE_PRESET_H

#include "codec/types.h"
#include "ggufkit.h"

#define GK_NO_FILE_TYPE (-1)

enum gk_preset_traits {
    GK_NOT_FOR_DIFFUSION = 1,
    GK_PLACES_BY_TURN =
        2, /* even a mixture of experts counts its feed-forward tensors, and not their layers */
    GK_BASE_NEEDS_IMATRIX = 4,
    GK_PRECISE_ENDS = 8 /* the embeddings and the output matrix get Q8_0 */
};

/* X(name, value of general.file_type, base type, alias, traits). Those from 135 up are ik_llama.cpp's. */
/* clang-format off */
#define GK_PRESETS(X) \
    X(F32,         0, F32,     NULL,   0) \
    X(F16,         1, F16,     NULL,   0) \
    X(BF16,       32, BF16,    NULL,   0) \
    X(F64,        -1, F64,     NULL,   0) \
    X(Q8_0,        7, Q8_0,    NULL,   0) \
    X(Q6_K,       18, Q6_K,    NULL,   0) \
    X(Q5_K_M,     17, Q5_K,    "Q5_K", 0) \
    X(Q5_K_S,     16, Q5_K,    NULL,   0) \
    X(Q5_1,        9, Q5_1,    NULL,   0) \
    X(Q5_0,        8, Q5_0,    NULL,   0) \
    X(Q4_K_M,     15, Q4_K,    "Q4_K", 0) \
    X(Q4_K_S,     14, Q4_K,    NULL,   0) \
    X(Q4_1,        3, Q4_1,    NULL,   0) \
    X(Q4_0,        2, Q4_0,    NULL,   0) \
    X(IQ4_NL,     25, IQ4_NL,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ4_XS,     30, IQ4_XS,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(NVFP4,      39, NVFP4,   NULL,   0) \
    X(MXFP4_MOE,  38, MXFP4,   NULL,   GK_PLACES_BY_TURN) \
    X(Q3_K_L,     13, Q3_K,    NULL,   0) \
    X(Q3_K_M,     12, Q3_K,    "Q3_K", 0) \
    X(Q3_K_S,     11, Q3_K,    NULL,   0) \
    X(IQ3_M,      27, IQ3_S,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ3_S,      26, IQ3_S,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ3_XS,     22, IQ3_S,   NULL,   0) \
    X(IQ3_XXS,    23, IQ3_XXS, NULL,   GK_NOT_FOR_DIFFUSION) \
    X(Q2_K,       10, Q2_K,    NULL,   0) \
    X(Q2_K_S,     21, Q2_K,    NULL,   GK_BASE_NEEDS_IMATRIX) \
    X(IQ2_M,      29, IQ2_S,   NULL,   GK_NOT_FOR_DIFFUSION | GK_PLACES_BY_TURN) \
    X(IQ2_S,      28, IQ2_XS,  NULL,   GK_NOT_FOR_DIFFUSION | GK_PLACES_BY_TURN) \
    X(IQ2_XS,     20, IQ2_XS,  NULL,   GK_NOT_FOR_DIFFUSION | GK_PLACES_BY_TURN) \
    X(IQ2_XXS,    19, IQ2_XXS, NULL,   GK_NOT_FOR_DIFFUSION | GK_PLACES_BY_TURN) \
    X(Q2_0,       41, Q2_0,    NULL,   0) \
    X(TQ2_0,      37, TQ2_0,   NULL,   0) \
    X(TQ1_0,      36, TQ1_0,   NULL,   0) \
    X(IQ1_M,      31, IQ1_M,   NULL,   GK_NOT_FOR_DIFFUSION | GK_PLACES_BY_TURN) \
    X(IQ1_S,      24, IQ1_S,   NULL,   GK_NOT_FOR_DIFFUSION | GK_PLACES_BY_TURN) \
    X(Q1_0,       40, Q1_0,    NULL,   0) \
    X(COPY,       -1, NONE,    NULL,   0) \
    X(Q8_KV,     149, Q8_KV,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ6_K,     142, IQ6_K,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(Q6_0,      135, Q6_0,    NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ5_K,     141, IQ5_K,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ5_KS,    150, IQ5_KS,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ4_K,     140, IQ4_K,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ4_KS,    145, IQ4_KS,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ4_KSS,   148, IQ4_KSS, NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ4_KT,    153, IQ4_KT,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ3_K,     139, IQ3_K,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ3_KS,    154, IQ3_KS,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ3_KT,    152, IQ3_KT,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ2_KL,    155, IQ2_KL,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ2_K,     138, IQ2_K,   NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ2_KS,    147, IQ2_KS,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ2_KT,    151, IQ2_KT,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ2_BN,    137, IQ2_BN,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ1_KT,    156, IQ1_KT,  NULL,   GK_NOT_FOR_DIFFUSION) \
    X(IQ1_BN,    136, IQ1_BN,  NULL,   GK_NOT_FOR_DIFFUSION)
/* clang-format on */

enum gk_preset_index {
#define GK_PRESET_INDEX(name, ...) GK_PRESET_INDEX_##name,
    GK_PRESETS(GK_PRESET_INDEX)
#undef GK_PRESET_INDEX
    GK_PRESET_MIXES
};

/* Its bit in a set of presets. */
#define GK_PRESET(name) (UINT64_C(1) << GK_PRESET_INDEX_##name)

struct gk_preset {
    const char *name;
    int file_type;        /* the value of general.file_type */
    enum gk_type_id base; /* GK_TYPE_NONE for COPY */
    const char *alias;
    unsigned traits;
    uint64_t bit; /* of the preset whose mix it has; 0 for a size target */
};

/* By name, alias or file type; NULL if there is none. */
const struct gk_preset *gk_preset_find(const char *name);

/* The one that a misspelt NAME may have meant, or NULL. */
const struct gk_preset *gk_preset_like(const char *name);

/* The usual one for a file that is mostly of TYPE; NULL if none has a file type. */
const struct gk_preset *gk_preset_for(const struct gk_type *type);

/* NULL for COPY. */
static inline const struct gk_type *gk_preset_base(const struct gk_preset *preset)
{
    return preset->base == GK_TYPE_NONE ? NULL : gk_type_by_id((uint32_t)preset->base);
}

#endif
