/* A family of models, as data: how its settings become keys, and its tensors GGUF's. docs/adding-a-family.md
 * shows how to add one. */
#ifndef GK_FORMAT_HF_FAMILY_FAMILY_H
#define GK_FORMAT_HF_FAMILY_FAMILY_H

#include "format/hf/family/draft.h"

/* Makes TENSOR a view of itself. */
typedef void gk_step_fn(struct gk_draft *draft, struct gk_tensor *tensor);

/* Names that end in a dot take "weight" or "bias" after it. A # stands for an expert's number, and such
 * tensors are stacked. Several rules of a set may take the same tensor. A set ends with a zeroed rule. */
struct gk_name_rule {
    const char *theirs, *ours; /* without OURS, all that starts with THEIRS is left out */
    gk_step_fn *step;
    bool is_optional;
};

enum gk_key_kind {
    GK_COUNT_KEY,
    GK_SIZE_KEY, /* a count that must be there, and not 0 */
    GK_REAL_KEY,
    GK_NEEDED_REAL_KEY,
    GK_FLAG_KEY
};

/* The key is named after the architecture. A list ends with a zeroed rule. */
struct gk_key_rule {
    const char *key, *setting;
    enum gk_key_kind kind;
};

enum gk_family_trait {
    GK_NORMS_FROM_ZERO = 1 << 0, /* its norms multiply by 1 + weight */
    GK_LAYER_NORM = 1 << 1,
    GK_NEEDS_HEAD = 1 << 2, /* llama.cpp wants output.weight even if it is tied */
    GK_REFUSES_HEAD = 1 << 3,
    GK_ENCODER = 1 << 4,
    GK_NO_ROPE = 1 << 5,
    GK_PARTIAL_ROPE = 1 << 6,
    GK_LLAMA3_ROPE = 1 << 7,
    GK_LONG_ROPE = 1 << 8,
    GK_PROPORTIONAL_ROPE = 1 << 9,
    GK_YARN_BY_MSCALE = 1 << 10, /* llama.cpp reads mscale_all_dim */
    GK_KEEPS_MTP = 1 << 11,      /* a block for multi-token prediction may follow the last */
    GK_DROPS_MTP = 1 << 12,
    GK_NO_WINDOW = 1 << 13, /* llama.cpp has no sliding window for it */
    GK_ONE_MIXER = 1 << 14, /* a block has attention or a feed-forward network, and not both */
    GK_MAY_RERANK = 1 << 15,
    GK_GEMMA4_TOKENS = 1 << 16
};

struct gk_recovery;

/* How transformers saves the row's first class, for writing a folder. Any member may be NULL. */
struct gk_saving {
    const char *model_type;       /* without one, the row is only for the class of a base folder */
    const char *const *spellings; /* of names and settings, where the class does not have the first */
    const char *sign;     /* a key or a tensor that picks the row over one without, or an earlier one */
    const char *settings; /* a JSON object: what llama.cpp has fixed, and the class has not */
    void (*recover)(struct gk_recovery *recovery); /* the settings that no list of keys gives */
};

#define GK_MOST_SETS 7

struct gk_family {
    const char *architecture;
    const char *const *classes;
    bool (*fits)(struct gk_draft *draft); /* where a class has several rows; the first that fits is taken */
    unsigned traits;

    /* JSON objects: transformers' values for absent settings, and the only values that llama.cpp has. */
    const char *defaults, *needs;

    /* Sets of names. Of the first that has a name, every such rule applies. */
    const struct gk_name_rule *top;
    const struct gk_name_rule *always[GK_MOST_SETS];    /* in every block */
    const struct gk_name_rule *sometimes[GK_MOST_SETS]; /* whole or not at all */
    const struct gk_name_rule *decoder;                 /* in the blocks of a second stack */
    const char *const *biases;                          /* our names of what may have one; "*" for all */

    const struct gk_key_rule *keys;
    void (*finish)(struct gk_draft *draft); /* for keys that must be computed */

    struct gk_saving saved;
};

#endif
