/* gguf-convert: write a model again in another type. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/progress.h"
#include "common/tool.h"
#include "options/adapters.h"
#include "options/convert_request.h"
#include "writing/exporting.h"
#include "writing/in_place.h"
#include "writing/projector.h"

typedef int creator_fn(const char *name, struct gk_recipe **out, struct gk_error *err);

static int name_origin(const char *origin, int status, struct gk_error *err)
{
    return status && origin ? fail(err, err->status, "%s: %s", origin, err->message) : status;
}

static void make_room(struct request *request)
{
    size_t count = request->recipe_count + 1;

    request->recipes = allocated(reallocarray(request->recipes, count, sizeof(void *)));
    request->writing.outputs =
        allocated(reallocarray(request->writing.outputs, count, sizeof(struct output)));
}

static int add_recipe(struct request *request, creator_fn *create, const char *name, struct gk_error *err)
{
    make_room(request);

    struct gk_recipe **out = &request->recipes[request->recipe_count];
    int status = create(name, out, err);

    if (status)
        return name_origin(request->origin, status, err);
    request->writing.outputs[request->recipe_count++] =
        (struct output){ .preset = new_string("%s", gk_recipe_preset(*out)),
                         .options = json_incref(request->writing.side_files.options),
                         .files = json_incref(request->named_files),
                         .keeps_split = request->recipe_flags & GK_RECIPE_KEEP_SPLIT };
    gk_recipe_set_flags(*out, request->recipe_flags | (request->writing.dry_run ? GK_RECIPE_PREVIEW : 0));
    gk_recipe_set_layout(*out, request->layout);
    gk_recipe_set_effort(*out, request->effort);
    for (const struct setting *each = request->settings; each->option && !status; each++)
        status = name_origin(each->origin,
                             each->set ? each->set(*out, each->value, err)
                                       : gk_recipe_set_part_type(*out, each->option, each->value, err),
                             err);
    return status;
}

/* A list with nothing in it is refused as an empty name is. */
static int add_recipes(struct request *request, creator_fn *create, const char *list, const char *separators,
                       struct gk_error *err)
{
    char *names = list ? allocated(strdup(list)) : NULL, *rest = names;
    size_t earlier = request->recipe_count;
    int status = 0;

    for (const char *name; !status && (name = strsep(&rest, separators));)
        if (*name || (!rest && request->recipe_count == earlier))
            status = add_recipe(request, create, name + strspn(name, " "), err);
    free(names);
    return status;
}

/* One for each preset and target. */
static int make_recipes(struct request *request, struct gk_error *err)
{
    int status = add_recipes(request, gk_recipe_create, request->types, ", ", err);

    if (!status)
        status = add_recipes(request, gk_recipe_create_for_size, request->sizes, ",", err);
    return status ? status : add_recipes(request, gk_recipe_create_for_bits, request->bits, ", ", err);
}

/* A line with neither a preset nor a target is named after its preset. */
static int make_line_recipe(struct request *own, const char *name, struct gk_error *err)
{
    bool is_bare = !own->types && !own->writing.has_target;

    if (is_bare && !gk_preset_short_name(name))
        return fail(
            err, GK_EUSAGE,
            "%s: '%s' is not a preset, so it needs -t, --target-size or --target-bpw; the end of --help "
            "lists the presets",
            own->origin, name);
    if (is_bare ? add_recipe(own, gk_recipe_create, name, err) : make_recipes(own, err))
        return (int)err->status;
    if (own->recipe_count > 1)
        return fail(err, GK_EUSAGE, "%s: has %zu presets or targets; give each a line of its own",
                    own->origin, own->recipe_count);
    own->writing.outputs->origin = new_string("%s", own->origin);
    return name_origin(
        own->origin,
        gk_recipe_set_name(*own->recipes, is_bare ? own->writing.outputs->preset : name, own->origin, err),
        err);
}

/* Many file systems take names that differ only in case for one. */
static int add_release_line(struct request *request, const struct release_line *line, struct gk_error *err)
{
    struct request own = parse_release_line(request, line);
    int status = make_line_recipe(&own, line->words.all[0], err);

    for (size_t i = 0; !status && i < request->recipe_count; i++)
        if (strcasecmp(gk_recipe_preset(request->recipes[i]), gk_recipe_preset(*own.recipes)) == 0)
            status = fail(err, GK_EUSAGE, "%s: %s is also the name at %s; give each output its own",
                          line->origin, gk_recipe_preset(*own.recipes), request->writing.outputs[i].origin);
    if (!status) {
        make_room(request);
        request->recipes[request->recipe_count] = *own.recipes;
        request->writing.outputs[request->recipe_count++] = *own.writing.outputs;
        request->writing.has_target |= own.writing.has_target;
        own.recipe_count = 0;
    }
    free_request(&own);
    return status;
}

static int make_release(struct request *request, struct gk_error *err)
{
    struct release_file file;
    int status = read_release_file(request->writing.side_files.release, &file, err);

    for (size_t i = 0; !status && i < file.count; i++)
        status = add_release_line(request, &file.lines[i], err);
    free_release_file(&file);
    return status;
}

static bool is_folder(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

/* ggml-model-TYPE.gguf, beside the input. */
static char *name_default_output(const struct request *request)
{
    const char *input = request->files[0], *slash = strrchr(input, '/');
    bool is_number = isdigit((unsigned char)*request->types) && request->recipe_count == 1;
    const char *numbered = is_number ? gk_preset_short_name(request->types) : NULL;
    char *type = allocated(strdup(numbered ? numbered : request->types));

    for (char *c = type; *c; c++)
        *c = (char)toupper((unsigned char)*c);

    size_t folder = is_folder(input) ? strlen(input) : slash ? (size_t)(slash + 1 - input) : 0;
    char *path = new_string("%.*s%sggml-model-%s.gguf", (int)folder, input,
                            folder && input[folder - 1] != '/' ? "/" : "",
                            request->recipe_count > 1 ? "{type}" : type);
    free(type);
    return path;
}

/* It is an input only if it is another shard or part of the same model, as a shell's glob gives them. */
static bool is_another_input(const struct request *request, const struct gk_model *model, const char *last)
{
    for (size_t i = 0; i + 1 < request->file_count; i++)
        if (strcmp(request->files[i], last) == 0)
            return false;
    return gk_model_has_file(model, last) &&
           (gk_model_file(model, request->file_count - 1) || gk_is_part(last));
}

/* A glob over a checkpoint's folder ends in its index, or in another of its models. */
static bool is_checkpoint_file(const char *path)
{
    const char *extension = strrchr(path, '.');

    return extension && access(path, F_OK) == 0 &&
           (strcasecmp(extension, ".json") == 0 || strcasecmp(extension, ".safetensors") == 0);
}

static bool asks_to_quantize(const struct request *request)
{
    for (size_t i = 0; i < request->recipe_count; i++) {
        const char *preset = request->writing.outputs[i].preset;
        const struct gk_type *type = gk_type_by_name(preset);

        if (type ? type->kind != GK_KIND_FLOAT : strcmp(preset, "COPY") != 0)
            return true;
    }
    return false;
}

/* From the first COUNT files. A PEFT folder uses the base up. */
static int open_input(struct request *request, size_t count, struct gk_model **out, struct gk_error *err)
{
    const char *base = request->base;

    tool.streams = !base || count > 1 || !is_peft_folder(request->files[0]);
    if (tool.streams)
        return open_model(request->files, count, out, err);
    if (request->adapter_count)
        usage_error("--merge-lora takes the base model as the input, and no --base");
    request->base = NULL;
    return open_adapter(request->files[0], base, out, err);
}

static int open_inputs(struct request *request, struct gk_model **out, struct gk_error *err)
{
    const char *last = request->files[request->file_count - 1];
    bool last_may_be_output =
        request->positional && !request->writing.output && request->file_count > 1 &&
        !(is_checkpoint_file(last) && (tool.opening.architecture || is_checkpoint_file(*request->files)));

    /* Reading a tokenizer takes about as long as starting a GPU. */
    if (is_folder(request->files[0]) && asks_to_quantize(request))
        start_device();

    int status = open_input(request, request->file_count - last_may_be_output, out, err);

    if (!status && last_may_be_output && !is_another_input(request, *out, last))
        request->writing.output = last;
    /* Renamed shards open only all together. */
    if (status == GK_EUSAGE && last_may_be_output && access(last, F_OK) == 0 &&
        open_model(request->files, request->file_count, out, &(struct gk_error){ 0 }) == 0)
        status = 0;
    if (!status && request->base && !(request->writing.output && names_folder(request->writing.output)))
        usage_error("--base is for an input that is a PEFT folder, with adapter_config.json, or for writing "
                    "a Hugging Face folder, whose name ends in a slash");
    if (!status && request->adapter_count)
        status = gk_model_spool(*out, "--merge-lora compares adapters with it", err);
    if (!status)
        status = merge_adapters(*out, request->adapters, request->adapter_count, err);
    request->writing.scoring.reference = request->files;
    request->writing.scoring.reference_count = request->file_count - (request->writing.output == last);
    request->writing.scoring.adapters = request->adapters;
    request->writing.scoring.adapter_count = request->adapter_count;
    if (status || request->writing.output)
        return status;

    /* Without the positional form, only a dry run gets here. */
    if (request->positional)
        request->writing.output = request->default_output = name_default_output(request);
    else
        request->writing.output = request->recipe_count > 1 ? "{type}" : "-";
    return 0;
}

static int write_outputs(const struct request *request, const struct gk_model *model, struct gk_error *err)
{
    if (names_folder(request->writing.output)) {
        struct gk_export_options options = export_options(request);

        if (gk_model_spool(model, "a Hugging Face folder is made from several reads of it", err))
            return EXIT_TROUBLE;
        return export_model(model, &options, &request->writing, request->recipe_flags & GK_RECIPE_STRICT,
                            err);
    }
    return request->projector
               ? write_with_projector(model, request->recipes, request->recipe_count, &request->writing,
                                      request->projector, request->recipe_flags, err)
               : write_models(model, request->recipes, request->recipe_count, &request->writing, err);
}

int main(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    struct gk_model *model = NULL;
    struct gk_error err;
    int status = (request.writing.side_files.release ? make_release : make_recipes)(&request, &err)
                     ? EXIT_TROUBLE
                     : EXIT_FINE;

    /* A compressed file cannot be edited, and is then refused without being unpacked. */
    tool.streams = request.in_place;
    if (!status && request.in_place)
        status = edit_in_place(request.files, request.file_count, *request.recipes, request.writing.outputs,
                               request.writing.dry_run, request.recipe_flags & GK_RECIPE_STRICT, &err);
    else if (!status)
        status = open_inputs(&request, &model, &err) ? EXIT_TROUBLE : write_outputs(&request, model, &err);
    if (status != EXIT_FINE)
        complain("%s", err.message);
    gk_model_close(model);
    free_request(&request);
    die_if_signalled();
    return finish(status);
}
