#include "format/open.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "format/formats.h"
#include "format/hf/folder.h"
#include "format/unwrap.h"

static const struct gk_folder_options no_folder_options = { .size = sizeof no_folder_options };

struct gathering {
    struct gk_opening opening;
    const struct gk_format *format; /* of the first file */
};

static int begin_format(struct gathering *gathering, const struct gk_format *format, const char *path,
                        struct gk_error *err)
{
    if (gathering->format == format)
        return 0;
    if (gathering->format)
        return gk_fail(err, GK_EUSAGE, "%s: %s and %s files are not one model; name a single model", path,
                       gathering->format->name, format->name);
    gathering->opening.state = calloc(1, format->state_bytes + 1);
    if (!gathering->opening.state)
        return gk_fail_memory(err);
    gathering->format = format;
    gathering->opening.model->has_keys = format->has_keys;
    return 0;
}

static int take(void *context, const struct gk_format *format, struct gk_input input, struct gk_error *err)
{
    struct gathering *gathering = context;
    int status = begin_format(gathering, format, input.path, err);

    if (!status)
        return format->add(&gathering->opening, input, err);
    gk_input_free(&input);
    return status;
}

static int take_folder(void *context, struct gk_folder *folder, struct gk_error *err)
{
    struct gathering *gathering = context;

    GK_TRY(begin_format(gathering, gk_format_of_folder(), folder->path, err));
    return gathering->format->open_folder(&gathering->opening, folder, err);
}

static int add_file(struct gk_opening *opening, const char *path, const char *location, struct gk_error *err)
{
    /* A shell's glob names the parts that the first has led to. */
    if (gk_is_part(location) && gk_store_has(&opening->model->store, location))
        return 0;
    return gk_unwrap(&opening->model->store, path, location, opening->options, take, take_folder, opening,
                     err);
}

static int add_path(struct gk_opening *opening, const char *path, struct gk_error *err)
{
    return add_file(opening, path, path, err);
}

static int gather(struct gathering *gathering, const char *const *paths, const char *const *locations,
                  size_t count, struct gk_error *err)
{
    for (size_t i = 0; i < count; i++)
        GK_TRY(add_file(&gathering->opening, paths[i], locations[i], err));
    if (!gathering->format)
        return gk_fail(err, GK_EUSAGE, "no input file");
    gathering->opening.first_path = paths[0];
    gathering->opening.model->store.may_stream = false;
    return gathering->format->complete ? gathering->format->complete(&gathering->opening, err) : 0;
}

static int open_model(const char *const *paths, const char *const *locations, size_t count,
                      const struct gk_open_options *options, const struct gk_folder_options *folder,
                      bool may_stream, struct gk_model **out, struct gk_error *err)
{
    if (folder->size != sizeof *folder)
        return gk_fail(err, GK_EUSAGE, "the size in gk_folder_options is not this version's");

    struct gk_model *model = calloc(1, sizeof *model);
    struct gathering gathering = { .opening = { .model = model,
                                                .options = options,
                                                .pre_tokenizer = folder->pre_tokenizer,
                                                .with_projector = folder->with_projector,
                                                .add_path = add_path } };
    if (model) {
        model->store.may_stream = may_stream && count == 1;
        model->store.spool.why = may_stream ? "only a single GGUF file can be read as it arrives"
                                            : "it has to be read out of order";
    }

    int status = model ? gather(&gathering, paths, locations, count, err) : gk_fail_memory(err);

    if (!status && options->temp_dir && !(model->temp_dir = strdup(options->temp_dir)))
        status = gk_fail_memory(err);
    if (gathering.format && gathering.format->release)
        gathering.format->release(gathering.opening.state);
    free(gathering.opening.state);
    if (!status && model->projector)
        status = gk_model_lend_files(model, err);
    if (status)
        gk_model_close(model);
    else
        *out = model;
    return status;
}

int gk_model_open_at(const char *const *paths, const char *const *locations, size_t count,
                     const struct gk_open_options *options, struct gk_model **out, struct gk_error *err)
{
    return open_model(paths, locations, count, options, &no_folder_options, false, out, err);
}

int gk_model_open_folder(const char *const *paths, size_t count, const struct gk_open_options *options,
                         const struct gk_folder_options *folder, struct gk_model **out, struct gk_error *err)
{
    return open_model(paths, paths, count, options, folder, false, out, err);
}

int gk_model_open_streamed(const char *const *paths, size_t count, const struct gk_open_options *options,
                           const struct gk_folder_options *folder, struct gk_model **out,
                           struct gk_error *err)
{
    return open_model(paths, paths, count, options, folder ? folder : &no_folder_options, true, out, err);
}

int gk_model_open(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err)
{
    return gk_model_open_with(paths, count, &(struct gk_open_options){ 0 }, out, err);
}

int gk_model_open_with(const char *const *paths, size_t count, const struct gk_open_options *options,
                       struct gk_model **out, struct gk_error *err)
{
    return gk_model_open_at(paths, paths, count, options, out, err);
}
