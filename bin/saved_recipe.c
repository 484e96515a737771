#include "saved_recipe.h"

#include <ctype.h>
#include <string.h>

#include "tool.h"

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

/* llama-quantize splits at blanks and at the first "=", lowers the case, and knows no comments. */
void print_recipe(FILE *out, const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        if (tensor->type->kind == GK_KIND_INTEGER || tensor->type->kind == GK_KIND_OPAQUE ||
            (tensor->source->rows == 1 && tensor->type == tensor->source->type))
            continue;
        fputc('^', out);
        for (size_t at = 0; at < tensor->name.size; at++) {
            unsigned char c = (unsigned char)tensor->name.bytes[at];

            fprintf(out, islower(c) || isdigit(c) || c == '_' ? "%c" : c == '.' ? "\\%c" : "\\x%02x", c);
        }
        fprintf(out, "$=%s\n", tensor->type->name);
    }
}
