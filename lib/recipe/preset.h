/* A preset names a mix of types: mostly its base type, with more bits where they matter most. */
#ifndef GK_RECIPE_PRESET_H
#define GK_RECIPE_PRESET_H

#include "base/text.h"
#include "codec/types.h"

#define GK_NO_FILE_TYPE (-1)

struct gk_preset {
    const char *name;
    int file_type;        /* the value of general.file_type */
    enum gk_type_id base; /* GK_TYPE_NONE for COPY */
    const char *alias;
};

/* By name, alias or file type; NULL if there is none. */
const struct gk_preset *gk_preset_find(const char *name);

/* The one that a misspelt NAME may have meant, or NULL. */
const struct gk_preset *gk_preset_like(const char *name);

/* The usual one for a file that is mostly of TYPE; NULL if none has a file type. */
const struct gk_preset *gk_preset_for(const struct gk_type *type);

static inline bool gk_preset_in(const struct gk_preset *preset, const char *names)
{
    return gk_is_among(preset->name, names);
}

/* NULL for COPY. */
static inline const struct gk_type *gk_preset_base(const struct gk_preset *preset)
{
    return preset->base == GK_TYPE_NONE ? NULL : gk_type_by_id((uint32_t)preset->base);
}

#endif
