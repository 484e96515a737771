#include "convert/runnable.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "convert/convert.h"
#include "io/output.h"
#include "model/model.h"

/* Whether its location holds it as GGUF from the first byte, as a compressed file's does once unpacked. */
static int is_plain(const struct gk_input *input, bool *out, struct gk_error *err)
{
    char bytes[GK_SNIFF_BYTES];
    struct gk_text start;

    *out = false;
    if (input->start || input->parts)
        return 0;
    GK_TRY(gk_input_sniff(input, bytes, &start, err));
    *out = gk_text_starts_with(start, "GGUF");
    return 0;
}

static int write_copy(const struct gk_model *model, const char *path, struct gk_device *device,
                      struct gk_error *err)
{
    struct gk_recipe *recipe;
    struct gk_plan *plan = NULL;

    GK_TRY(gk_recipe_create("COPY", &recipe, err));

    int status = gk_plan_create(model, recipe, path, &plan, err);
    if (!status)
        status = gk_run_conversion(&plan, 1, device, 0, NULL, NULL, err);
    gk_plan_free(plan);
    gk_recipe_free(recipe);
    return status;
}

static int open_copy(struct gk_runnable *runnable, const struct gk_open_options *opening,
                     struct gk_device *device, struct gk_error *err)
{
    const char *folder = gk_spool_folder(opening);
    char *path;

    gk_notify(opening, "%s: is written as one temporary GGUF file in %s for llama.cpp", runnable->name,
              folder);
    GK_TRY(gk_hidden_name(folder, "gguf", &path, err));

    int status = write_copy(runnable->model, path, device, err);
    if (!status && (runnable->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        status = gk_fail_errno(err, "%s", path);
    unlink(path);
    free(path);
    GK_TRY(status);
    snprintf(runnable->location, sizeof runnable->location, "/proc/self/fd/%d", runnable->fd);
    runnable->paths[0] = runnable->location;
    runnable->count = 1;
    GK_TRY(gk_model_open(runnable->paths, 1, &runnable->copy, err));
    runnable->model = runnable->copy;
    return 0;
}

int gk_runnable_open(struct gk_runnable *runnable, const struct gk_model *model,
                     const struct gk_open_options *opening, struct gk_device *device, struct gk_error *err)
{
    *runnable = (struct gk_runnable){ .model = model,
                                      .name = gk_model_file(model, 0)->path,
                                      .paths = calloc(model->shard_count, sizeof(char *)),
                                      .count = model->shard_count,
                                      .fd = -1 };
    if (!runnable->paths)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->shard_count; i++) {
        bool plain;

        GK_TRY(is_plain(&model->shards[i].input, &plain, err));
        if (!plain || !gk_is_stored_as_gguf(model))
            return open_copy(runnable, opening, device, err);
        runnable->paths[i] = model->shards[i].input.location;
    }
    return 0;
}

void gk_runnable_close(struct gk_runnable *runnable)
{
    gk_model_close(runnable->copy);
    if (runnable->fd >= 0)
        close(runnable->fd);
    free(runnable->paths);
}
