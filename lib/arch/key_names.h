/* The keys that have a name by convention, whether or not an engine reads them: what kind of value each
 * takes, and which of them a misspelt name was meant for. */
#ifndef GK_ARCH_KEY_NAMES_H
#define GK_ARCH_KEY_NAMES_H

#include "arch/facts.h"

struct gk_value_kind {
    enum gk_value_type type; /* of an array's elements */
    bool is_array;
};

struct gk_value_kind gk_kind_of(struct gk_value value);

/* Returns false for a key that convention does not have. */
bool gk_usual_kind(const struct gk_facts *facts, const char *name, struct gk_value_kind *out);

/* Empty if NAME is the model's or a usual one, or is near to none of those. */
struct gk_key_name gk_meant_key(const struct gk_facts *facts, const char *name);

#endif
