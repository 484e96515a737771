/* What a plan is made from. It does not change once planning has begun. */
#ifndef GK_PLAN_REQUEST_H
#define GK_PLAN_REQUEST_H

#include "arch/facts.h"
#include "format/format.h"
#include "format/imatrix/imatrix.h"
#include "io/wrapping.h"
#include "recipe/recipe.h"

struct gk_output_name {
    char *path;  /* with {name} and {type} filled in */
    size_t stem; /* its length without extensions */
    enum gk_wrapping wrapping;
    const struct gk_format *format;
};

struct gk_plan_request {
    const struct gk_model *model;
    const struct gk_recipe *recipe;
    struct gk_facts facts;
    struct gk_metadata overrides;     /* the recipe's, in the types that this model needs */
    struct gk_imatrix *imatrix_file;  /* NULL without one */
    size_t admitted_entries;          /* of that, by the recipe's filters */
    const struct gk_imatrix *imatrix; /* the same, unless they admit none */
    bool has_correlations;            /* in that, which the recipe lets be used */
    struct gk_output_name output;
};

/* OUTPUT is as gguf-convert's -o. On failure REQUEST still needs freeing. */
int gk_plan_request_init(struct gk_plan_request *request, const struct gk_model *model,
                         const struct gk_recipe *recipe, const char *output, struct gk_error *err);
void gk_plan_request_free(struct gk_plan_request *request);

#endif
