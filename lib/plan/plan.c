#include "plan/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

static int make_plan(struct gk_plan *plan, const char *output, struct gk_error *err)
{
    const struct gk_model *model = plan->model;

    plan->tensors = calloc(model->tensor_count + 1, sizeof *plan->tensors);
    plan->work = calloc(model->tensor_count + 1, sizeof *plan->work);
    if (!plan->tensors || !plan->work)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->tensor_count; i++)
        GK_TRY(gk_tensor_check_readable(model, model->tensors[i], err));
    GK_TRY(gk_plan_order(plan, err));
    GK_TRY(gk_plan_types(plan, err));
    GK_TRY(gk_plan_fold_companions(plan, err));
    return gk_plan_files(plan, output, err);
}

int gk_plan_create(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                   struct gk_plan **out, struct gk_error *err)
{
    struct gk_plan *plan = malloc(sizeof *plan);

    if (!plan)
        return gk_fail_memory(err);
    *plan = (struct gk_plan){ .model = model, .recipe = recipe };

    int status = make_plan(plan, output, err);
    if (status)
        gk_plan_free(plan);
    else
        *out = plan;
    return status;
}

void gk_plan_free(struct gk_plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; gk_plan_warning(plan, i); i++)
        free((void *)gk_plan_warning(plan, i));
    gk_buffer_free(&plan->warnings);
    for (size_t i = 0; i < plan->file_count; i++) {
        free((void *)plan->files[i].path);
        gk_buffer_free(&plan->headers[i]);
    }
    free(plan->files);
    free(plan->headers);
    free(plan->work);
    free(plan->tensors);
    free(plan);
}

const struct gk_planned_file *gk_plan_file(const struct gk_plan *plan, size_t index)
{
    return index < plan->file_count ? &plan->files[index] : NULL;
}

const struct gk_planned_tensor *gk_plan_tensor(const struct gk_plan *plan, size_t index)
{
    return index < plan->tensor_count ? &plan->tensors[index] : NULL;
}

const char *gk_plan_warning(const struct gk_plan *plan, size_t index)
{
    return index < plan->warnings.size / sizeof(char *) ? ((char **)plan->warnings.bytes)[index] : NULL;
}

int gk_plan_warn(struct gk_plan *plan, struct gk_error *err, const char *format, ...)
{
    char raw[sizeof err->message], escaped[sizeof err->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    gk_escape(escaped, sizeof escaped, gk_text_of(raw), GK_ESCAPE_UNPRINTABLE);

    char *warning = strdup(escaped);
    if (warning)
        gk_buffer_append(&plan->warnings, &warning, sizeof warning);
    if (warning && !plan->warnings.failed)
        return 0;
    free(warning);
    return gk_fail_memory(err);
}
