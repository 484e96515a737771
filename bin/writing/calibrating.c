#include "writing/calibrating.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/json.h"
#include "common/tool.h"
#include "writing/child.h"

#define PROGRAM "gguf-calibrate"
#define GPU_LAYERS "--gpu-layers="

/* More gains little, and the text may be far longer than a user would wait for. */
#define MOST_TOKENS "128k"

/* Each folder, and then the file in it. The file's name goes into the output's keys. */
static struct words made;

void remove_calibrations(void)
{
    for (size_t i = made.count; i-- > 0;)
        remove(made.all[i]);
    free_words(&made);
    made = (struct words){ 0 };
}

/* gguf-calibrate's options for the output; none if it needs no calibration. */
static struct words options_for(const struct output *output)
{
    struct words options = { 0 };
    bool has_imatrix = false;

    for (size_t i = 0; i < json_array_size(output->options); i++)
        has_imatrix |= strncmp(json_string_value(json_array_get(output->options, i)), "--imatrix=", 10) == 0;
    for (size_t i = 0; !has_imatrix && i < json_array_size(output->files); i++) {
        const json_t *file = json_array_get(output->files, i);

        if (strcmp(string_field(file, "role"), "refine") == 0)
            add_option(&options, "text", string_field(file, "path"));
    }
    for (size_t i = 0; options.count && i < json_array_size(output->options); i++) {
        const char *option = json_string_value(json_array_get(output->options, i));

        if (strncmp(option, GPU_LAYERS, strlen(GPU_LAYERS)) == 0)
            add_word(&options, new_string("%s", option));
    }
    return options;
}

static bool are_same(const struct words *a, const struct words *b)
{
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++)
        same = strcmp(a->all[i], b->all[i]) == 0;
    return same;
}

static int make_name(struct gk_error *err)
{
    const char *parent = tool.opening.temp_dir ? tool.opening.temp_dir : getenv("TMPDIR");
    char *folder = new_string("%s/.ggufkit-XXXXXX", parent && *parent ? parent : "/var/tmp");

    if (!made.count)
        at_quick_exit(remove_calibrations);
    add_word(&made, folder);
    if (!mkdtemp(folder))
        return fail_for_errno(err, folder);
    add_word(&made, new_string("%s/calibration.gguf", folder));
    return 0;
}

static int calibrate(const struct words *options, const struct scoring *model, struct gk_error *err)
{
    struct words command = { 0 };
    char *program = NULL;
    pid_t child;
    int status = check_model_readable_again(model->reference, model->reference_count, "--refine", err);

    if (!status)
        status = find_sibling(PROGRAM, "--refine", &program, err);
    if (!status)
        status = make_name(err);
    if (!status) {
        note("--refine has no --imatrix, so the model is calibrated on its text first");
        add_word(&command, new_string(PROGRAM));
        for (size_t i = 0; i < options->count; i++)
            add_word(&command, new_string("%s", options->all[i]));
        for (size_t i = 0; i < model->adapter_count; i++)
            add_option(&command, "merge-lora", model->adapters[i]);
        add_option(&command, "tokens", MOST_TOKENS);
        add_option(&command, "output", made.all[made.count - 1]);
        add_model(&command, model->reference, model->reference_count);
        status = start_child(program, &command, STDIN_FILENO, STDERR_FILENO, &child, err);
    }
    free_words(&command);
    free(program);
    if (status)
        return status;

    struct phrase how = end_child(child);
    return *how.text ? fail(err, GK_ESYSTEM, "--refine: " PROGRAM " %s", how.text) : 0;
}

int calibrate_for_refining(struct gk_recipe *const *recipes, size_t count, const struct writing *writing,
                           struct gk_error *err)
{
    struct words last = { 0 };
    int status = 0;

    for (size_t i = 0; !status && !writing->dry_run && writing->outputs && i < count; i++) {
        struct words options = options_for(&writing->outputs[i]);

        if (!options.count)
            continue;
        if (!are_same(&options, &last))
            status = calibrate(&options, &writing->scoring, err);
        if (!status)
            status = gk_recipe_add_imatrix(recipes[i], made.all[made.count - 1], err);
        free_words(&last);
        last = options;
    }
    free_words(&last);
    return status;
}
