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
    const struct gk_model *model = plan->request.model;

    if (index >= model_sources(model))
        return &gk_imatrix_file(plan->request.imatrix, index - model_sources(model))->input;
    return model->store.has_pipe ? &model->shards[index].input : gk_store_file(&model->store, index);
}

int gk_plan_list_sources(struct gk_plan *plan, struct gk_error *err)
{
    size_t count = model_sources(plan->request.model);

    for (size_t i = 0; plan->request.imatrix && gk_imatrix_file(plan->request.imatrix, i); i++)
        count++;
    plan->sources = calloc(count + 1, sizeof *plan->sources);
    if (!plan->sources)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct gk_input *input = gk_plan_source_input(plan, i);

        plan->sources[plan->source_count++] =
            (struct gk_source){ input->path, input->bytes, i >= model_sources(plan->request.model), "" };
    }
    return 0;
}

void gk_file_layout_free(struct gk_file_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        free((void *)layout->files[i].path);
        free((void *)layout->files[i].member);
        gk_buffer_free(&layout->members[i].header);
    }
    free(layout->files);
    free(layout->members);
}

void gk_plan_free(struct gk_plan *plan)
{
    if (!plan)
        return;
    gk_free_strings(&plan->warnings);
    gk_buffer_free(&plan->key_changes);
    gk_free_strings(&plan->obsolete);
    gk_free_strings(&plan->new_names);
    gk_free_strings(&plan->ranges);
    gk_buffer_free(&plan->dropped_layers);
    gk_plan_request_free(&plan->request);
    gk_file_layout_free(&plan->layout);
    free(plan->survey_name);
    free(plan->survey_record);
    free(plan->folded);
    free(plan->sources);
    free(plan->work);
    free(plan->tensors);
    free(plan);
}

const struct gk_planned_file *gk_plan_file(const struct gk_plan *plan, size_t index)
{
    return index < plan->layout.count ? &plan->layout.files[index] : NULL;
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

const char *gk_plan_obsolete_file(const struct gk_plan *plan, size_t index)
{
    return gk_string_at(&plan->obsolete, index);
}

int gk_plan_warn(struct gk_plan *plan, struct gk_error *err, const char *format, ...)
{
    char raw[sizeof err->message], escaped[sizeof err->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    if (plan->request.recipe->flags & GK_RECIPE_STRICT)
        return gk_fail(err, GK_EUSAGE, "%s (an error under --strict)", raw);
    gk_escape(escaped, sizeof escaped, gk_text_of(raw), GK_ESCAPE_UNPRINTABLE);
    return gk_keep_string(&plan->warnings, strdup(escaped), err);
}
