/* What a tensor does in its model, as its name tells. */
#ifndef GK_ARCH_ROLES_H
#define GK_ARCH_ROLES_H

#include "arch/facts.h"

/* Bits, so that a rule can name several. */
enum gk_role {
    GK_ROLE_OTHER = 1 << 0,
    GK_ROLE_HEAD = 1 << 1,
    GK_ROLE_EMBEDDING = 1 << 2,
    GK_ROLE_VALUE = 1 << 3,
    GK_ROLE_KEY = 1 << 4,
    GK_ROLE_QUERY = 1 << 5,
    GK_ROLE_FUSED_QKV = 1 << 6,
    GK_ROLE_ATTENTION_OUT = 1 << 7,
    GK_ROLE_UP = 1 << 8,
    GK_ROLE_GATE = 1 << 9,
    GK_ROLE_DOWN = 1 << 10
};
#define GK_ROLES 11

enum gk_role gk_role_of(const struct gk_facts *facts, struct gk_text name);

/* Whether engines look up the rows of the tensor NAME one at a time. */
bool gk_is_table(const struct gk_facts *facts, struct gk_text name);

#endif
