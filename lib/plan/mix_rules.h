/* Where each preset departs from its base type. In each table the first row that matches counts.
 * The short names are for those tables, so only they and mix.c include this. */
#ifndef GK_PLAN_MIX_RULES_H
#define GK_PLAN_MIX_RULES_H

#include "arch/roles.h"
#include "recipe/preset.h"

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

struct gk_mix_rule {
    unsigned roles;
    uint64_t presets;
    unsigned conditions; /* all must hold */
    enum gk_type_id type;
};

struct gk_mix_rules {
    const struct gk_mix_rule *all;
    size_t count;
};

extern const struct gk_mix_rules gk_language_mix, gk_diffusion_mix;

#endif
