/* What the user asked for, before it meets a model. */
#ifndef GK_PLAN_RECIPE_H
#define GK_PLAN_RECIPE_H

#include "model/metadata.h"
#include "plan/preset.h"

struct gk_recipe {
    const struct gk_preset *preset;
    enum gk_effort effort;
    enum gk_layout layout;
    unsigned flags;
    const struct gk_type *output_type, *embedding_type; /* NULL unless given */
    struct gk_buffer rules;                             /* struct gk_rule */
    struct gk_buffer rule_files;                        /* struct stat: never to be written over */
    struct gk_buffer pruned;                            /* long: layers */
    struct gk_metadata overrides;

    char *imatrix_path;
    bool imatrix_left_empty;  /* as by a script whose variable was not set */
    struct gk_buffer filters; /* terminated strings, end to end */
    bool filters_include;
};

static inline bool gk_is_verbatim(const struct gk_recipe *recipe)
{
    return recipe->flags & GK_RECIPE_VERBATIM && !gk_preset_base(recipe->preset);
}

/* Finds a type that can be written. A failure's message starts with CONTEXT. */
int gk_find_target(const char *name, const char *context, const struct gk_type **out, struct gk_error *err);

/* Whether the filters let the imatrix entry NAME through. */
bool gk_recipe_admits_entry(const struct gk_recipe *recipe, struct gk_text name);

#endif
