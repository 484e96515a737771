/* Recipes that name a size in place of a preset. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "recipe/recipe.h"

#define MOST_BITS 64

static int create(struct gk_target_size target, const char *text, const char *unit, struct gk_recipe **out,
                  struct gk_error *err)
{
    GK_TRY(gk_recipe_create("Q4_K_M", out, err));

    struct gk_target_size *own = &(*out)->target;
    *own = target;
    own->engines = GK_ENGINE_LLAMA_CPP;

    int digits = (int)strcspn(text, " ");
    snprintf(own->name, sizeof own->name, "%.*s%s%s", digits, text, text + digits + (text[digits] == ' '),
             unit);

    /* The planner takes it for a mix like any other, until it comes to choose the types. */
    own->preset = (struct gk_preset){ .name = own->name,
                                      .file_type = (*out)->preset->file_type,
                                      .base = (*out)->preset->base };
    (*out)->preset = &own->preset;
    return 0;
}

int gk_recipe_create_for_size(const char *size, struct gk_recipe **out, struct gk_error *err)
{
    struct gk_target_size target = { 0 };

    GK_TRY(gk_parse_size("--target-size", size, &target.bytes, err));
    return create(target, size, "", out, err);
}

int gk_recipe_create_for_bits(const char *bits, struct gk_recipe **out, struct gk_error *err)
{
    const char *rest;
    struct gk_target_size target = { .bits = gk_scan_amount(bits, &rest) };

    if (*rest || !(target.bits > 0 && target.bits <= MOST_BITS))
        return gk_fail(err, GK_EUSAGE, "--target-bpw takes bits a weight, such as 4.25, up to %d; not '%s'",
                       MOST_BITS, bits);
    return create(target, bits, "bpw", out, err);
}

static int add_candidate(struct gk_target_size *target, const char *name, struct gk_error *err)
{
    const struct gk_type *type;

    if (strcasecmp(name, "mainline") == 0 || strcasecmp(name, "ik") == 0) {
        target->engines |= strcasecmp(name, "ik") == 0 ? GK_ENGINE_IK : GK_ENGINE_LLAMA_CPP;
        return 0;
    }
    GK_TRY(gk_find_writable_type(name, "--types", &type, err));
    gk_buffer_append(&target->named, &type->id, sizeof type->id);
    return target->named.failed ? gk_fail_memory(err) : 0;
}

int gk_recipe_limit_types(struct gk_recipe *recipe, const char *list, struct gk_error *err)
{
    struct gk_target_size *target = &recipe->target;
    char *names = strdup(list), *rest;
    int status = names ? 0 : gk_fail_memory(err);

    if (!target->is_limited)
        target->engines = 0;
    target->is_limited = true;
    for (char *name = names ? strtok_r(names, ", ", &rest) : NULL; name && !status;
         name = strtok_r(NULL, ", ", &rest))
        status = add_candidate(target, name, err);
    free(names);
    if (!status && !target->engines && !target->named.size)
        return gk_fail(err, GK_EUSAGE, "--types takes tensor types, such as q4_k,q6_k,q8_0");
    return status;
}

bool gk_target_names(const struct gk_target_size *target, const struct gk_type *type)
{
    for (size_t i = 0; i < target->named.size / sizeof type->id; i++)
        if (((const uint32_t *)target->named.bytes)[i] == type->id)
            return true;
    return false;
}

const struct gk_type *gk_target_first_type(const struct gk_target_size *target)
{
    return gk_type_by_id(target->named.size ? *(const uint32_t *)target->named.bytes : GK_TYPE_Q8_0);
}
