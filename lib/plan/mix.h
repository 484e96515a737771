/* A preset's own choice of type for a tensor, from the tensor's role and its place in the model. */
#ifndef GK_PLAN_MIX_H
#define GK_PLAN_MIX_H

#include "plan/plan.h"

/* Bits, so that a rule can name several. */
enum gk_role {
    OTHER = 1 << 0,
    HEAD = 1 << 1,
    EMBEDDING = 1 << 2,
    VALUE = 1 << 3,
    KEY = 1 << 4,
    QUERY = 1 << 5,
    FUSED_QKV = 1 << 6,
    ATTENTION_OUT = 1 << 7,
    UP = 1 << 8,
    GATE = 1 << 9,
    DOWN = 1 << 10
};
#define GK_ROLES 11

enum gk_condition {
    /* Of the tensor's place among those of its role. */
    FIRST_TWO = 1 << 0,
    FIRST_FOUR = 1 << 1,
    FIRST_16TH = 1 << 2,
    FIRST_8TH = 1 << 3,
    MIDDLE = 1 << 4, /* in neither the first eighth nor the last */
    SPREAD = 1 << 5, /* in one of those, or every third between them */

    /* Of its shape. */
    STACKED = 1 << 6,
    RAGGED = 1 << 7, /* its rows do not fit the base type */

    /* Of the model. */
    GROUPED = 1 << 8, /* four or more query heads share a value head, which makes values cheap */
    EXPERTS_4_UP = 1 << 9,
    EXPERTS_8 = 1 << 10,
    LIKE_70B = 1 << 11,
    FALCON = 1 << 12,
    IMATRIX = 1 << 13
};
#define NOT(conditions) ((unsigned)(conditions) << 16)

struct gk_role_name {
    enum gk_role role;
    const char *is, *has, *also_has;
};

struct gk_mix_rule {
    unsigned roles;
    const char *presets; /* NULL for all */
    unsigned conditions; /* all must hold */
    enum gk_type_id type;
};

struct gk_mix_tables {
    const struct gk_role_name *roles;
    size_t role_count;
    const struct gk_mix_rule *rules;
    size_t rule_count;
};

extern const struct gk_mix_tables gk_language_mix, gk_diffusion_mix;

/* Under these, even a mixture of experts places its feed-forward tensors by turn and not by layer. */
extern const char gk_presets_placed_by_turn[];

struct gk_mix {
    const struct gk_plan *plan;
    uint64_t totals[GK_ROLES], turns[GK_ROLES];
};

enum gk_role gk_role_of(const struct gk_facts *facts, struct gk_text name);

struct gk_mix gk_mix_start(const struct gk_plan *plan);

/* Takes tensors in output order. Each call uses up a turn of ROLE. */
const struct gk_type *gk_mix_next(struct gk_mix *mix, const struct gk_planned_tensor *tensor,
                                  enum gk_role role);

#endif
