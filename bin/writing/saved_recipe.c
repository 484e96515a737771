#include "writing/saved_recipe.h"

#include <stdlib.h>
#include <string.h>

#include "common/tool.h"

char *recipe_path(const char *pattern, const struct plan_report *report, size_t index)
{
    const char *field = strcasestr(pattern, "{type}");

    if (!field && report->count > 1)
        usage_error("each output has a recipe of its own; put {type} in the name for --save-recipe");
    if (!field)
        return allocated(strdup(pattern));
    return new_string("%.*s%s%s", (int)(field - pattern), pattern, gk_recipe_preset(report->recipes[index]),
                      field + strlen("{type}"));
}

/* llama-quantize knows no comments. */
void print_recipe(FILE *out, const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        if (tensor->type->kind == GK_KIND_INTEGER || tensor->type->kind == GK_KIND_OPAQUE ||
            (tensor->source->rows == 1 && tensor->type == tensor->source->type))
            continue;

        char *pattern = new_escaped(tensor->name, GK_ESCAPE_PATTERN);
        fprintf(out, "^%s$=%s\n", pattern, tensor->type->name);
        free(pattern);
    }
}
