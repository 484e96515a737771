/* What the user asked for, before it meets a model. */
#ifndef GK_PLAN_RECIPE_H
#define GK_PLAN_RECIPE_H

#include "codec/types.h"
#include "ggufkit.h"

#define GK_NO_FILE_TYPE (-1)

struct gk_preset {
    const char *name;
    int file_type; /* the value of general.file_type */
    enum gk_type_id base;
};

struct gk_recipe {
    const struct gk_preset *preset;
    enum gk_effort effort;
};

#endif
