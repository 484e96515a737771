/* Finding a stored tensor's place and rules, by its name. */
#ifndef GK_FORMAT_HF_FAMILY_MATCH_H
#define GK_FORMAT_HF_FAMILY_MATCH_H

#include "format/hf/family/family.h"

enum gk_stack {
    GK_AT_TOP,
    GK_IN_BLOCK,
    GK_IN_DECODER
};

#define GK_NO_EXPERT UINT64_MAX
#define GK_OUR_NAME_BYTES 64

/* One use of a stored tensor. */
struct gk_match {
    char name[GK_OUR_NAME_BYTES]; /* ours */
    uint64_t expert;
    const struct gk_tensor *source;
    const struct gk_name_rule *rule;
};

/* Appends a gk_match for every use of every stored tensor, and refuses a tensor that the family lacks. */
void gk_match_tensors(struct gk_draft *draft, struct gk_buffer *matches);

uint32_t gk_blocks_in(struct gk_draft *draft, enum gk_stack stack);

/* The name that RULE gives in a block, with SUFFIX if the rule takes one. */
void gk_our_name(const struct gk_draft *draft, enum gk_stack stack, uint64_t block,
                 const struct gk_name_rule *rule, const char *suffix, char name[GK_OUR_NAME_BYTES]);

/* The other way: the name that the family's class has for RULE's tensor, under ROOT if that is not NULL. */
#define GK_THEIR_NAME_BYTES 256
void gk_their_name(const struct gk_draft *draft, const char *root, enum gk_stack stack, uint64_t block,
                   uint64_t expert, const struct gk_name_rule *rule, const char *suffix,
                   char name[GK_THEIR_NAME_BYTES]);

/* Whether the family's class has WORD among its spellings. The second gives the first such, or OTHERWISE. */
bool gk_is_spelt(const struct gk_family *family, const char *word);
const char *gk_spelt(const struct gk_family *family, const char *const *words, const char *otherwise);

/* Whether transformers computes the tensor, though some versions saved it. */
bool gk_is_buffer(const struct gk_tensor *tensor);

#endif
