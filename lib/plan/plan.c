#include "plan/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* What came through a pipe is known only as it was unpacked. */
static size_t model_sources(const struct gk_model *model)
{
    return model->store.has_pipe ? model->shard_count : model->store.files.size / sizeof(struct gk_input);
}

const struct gk_input *gk_plan_source_input(const struct gk_plan *plan, size_t index)
{
    const struct gk_model *model = plan->model;

    if (index == model_sources(model))
        return &plan->imatrix->input;
    return model->store.has_pipe ? &model->shards[index].input : gk_store_file(&model->store, index);
}

static int list_sources(struct gk_plan *plan, struct gk_error *err)
{
    size_t count = model_sources(plan->model) + (plan->imatrix != NULL);

    plan->sources = calloc(count + 1, sizeof *plan->sources);
    if (!plan->sources)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct gk_input *input = gk_plan_source_input(plan, i);

        plan->sources[plan->source_count++] =
            (struct gk_source){ input->path, input->bytes, i == model_sources(plan->model), "" };
    }
    return 0;
}

static int begin(struct gk_plan *plan, const char *output, struct gk_error *err)
{
    const struct gk_model *model = plan->model;

    GK_TRY(gk_recipe_check(plan->recipe, err));
    for (size_t i = 0; gk_string_at(&plan->recipe->warnings, i); i++)
        GK_TRY(gk_plan_warn(plan, err, "%s", gk_string_at(&plan->recipe->warnings, i)));
    plan->tensors = calloc(model->tensor_count + 1, sizeof *plan->tensors);
    plan->work = calloc(model->tensor_count + 1, sizeof *plan->work);
    if (!plan->tensors || !plan->work)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->tensor_count; i++)
        GK_TRY(gk_tensor_check_readable(model, model->tensors[i], err));
    plan->facts = gk_facts_of(model, &plan->recipe->overrides);
    GK_TRY(gk_plan_name(plan, output, err));
    gk_plan_order(plan);
    GK_TRY(gk_plan_prune(plan, err));
    GK_TRY(gk_plan_open_imatrix(plan, err));
    GK_TRY(gk_plan_types(plan, err));
    return gk_plan_warn_of_edits(plan, err);
}

int gk_plan_finish(struct gk_plan *plan, struct gk_error *err)
{
    GK_TRY(gk_plan_warn_of_requantizing(plan, err));
    GK_TRY(gk_plan_warn_of_fallbacks(plan, err));
    GK_TRY(gk_plan_fold_companions(plan, err));
    GK_TRY(gk_plan_importance(plan, err));
    GK_TRY(gk_plan_layouts(plan, err));
    GK_TRY(list_sources(plan, err));
    return gk_plan_files(plan, err);
}

int gk_plan_begin(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                  struct gk_plan **out, struct gk_error *err)
{
    struct gk_plan *plan = malloc(sizeof *plan);

    if (!plan)
        return gk_fail_memory(err);
    *plan = (struct gk_plan){ .model = model, .recipe = recipe, .file_type = recipe->preset->file_type };

    int status = begin(plan, output, err);
    if (status)
        gk_plan_free(plan);
    else
        *out = plan;
    return status;
}

int gk_plan_create(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                   struct gk_plan **out, struct gk_error *err)
{
    struct gk_plan *plan;

    if (gk_has_target(recipe))
        return gk_fail(err, GK_EUSAGE, "a size target has to measure weights; give gk_plans_create a device");
    GK_TRY(gk_plan_begin(model, recipe, output, &plan, err));

    int status = gk_plan_finish(plan, err);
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
    gk_free_strings(&plan->warnings);
    gk_free_strings(&plan->new_names);
    gk_buffer_free(&plan->dropped_layers);
    gk_imatrix_close(plan->imatrix_file);
    gk_plan_free_files(plan);
    free(plan->sources);
    free(plan->output);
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

const struct gk_source *gk_plan_source(const struct gk_plan *plan, size_t index)
{
    return index < plan->source_count ? &plan->sources[index] : NULL;
}

const char *gk_plan_warning(const struct gk_plan *plan, size_t index)
{
    return gk_string_at(&plan->warnings, index);
}

int gk_plan_warn(struct gk_plan *plan, struct gk_error *err, const char *format, ...)
{
    char raw[sizeof err->message], escaped[sizeof err->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    if (plan->recipe->flags & GK_RECIPE_STRICT)
        return gk_fail(err, GK_EUSAGE, "%s (an error under --strict)", raw);
    gk_escape(escaped, sizeof escaped, gk_text_of(raw), GK_ESCAPE_UNPRINTABLE);
    return gk_keep_string(&plan->warnings, strdup(escaped), err);
}
