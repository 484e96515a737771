#include "format/safetensors/checkpoint_tensors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/diffusion.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/safetensors/checkpoint_scales.h"
#include "format/safetensors/safetensors.h"

#define MOST_MARKER_BYTES 4096

const char gk_any_architecture[] = "any";

struct finding {
    const char *prefix;
    const struct gk_architecture *architecture; /* NULL if no marks match */
};

/* A language model's names start with "model." too, so without marks only the user can vouch for that. */
static struct finding find_model(const struct gk_model *model, bool is_called_diffusion)
{
    static const char *const prefixes[] = { "", "model.", "net.", "diffusion_model." };
    const struct gk_architecture *found;

    if (gk_count_starting(model, GK_BUNDLE_PREFIX))
        return (struct finding){ GK_BUNDLE_PREFIX, gk_recognise(model, GK_BUNDLE_PREFIX) };
    for (size_t i = 0; i < GK_COUNT(prefixes); i++)
        if ((found = gk_recognise(model, prefixes[i])))
            return (struct finding){ prefixes[i], found };
    for (size_t i = 1; is_called_diffusion && i < GK_COUNT(prefixes); i++)
        if (2 * gk_count_starting(model, prefixes[i]) >= model->tensor_count)
            return (struct finding){ prefixes[i], NULL };
    return (struct finding){ "", NULL };
}

static bool is_adapter(const struct gk_model *model)
{
    static const char *const parts[] = { ".lora_A.", ".lora_down.", ".lora.down.", NULL };

    for (size_t i = 0; i < model->tensor_count; i++)
        if (gk_matches_any(gk_text_contains, model->tensors[i]->name, parts))
            return true;
    return false;
}

static int name_architecture(struct gk_model *model, const char *given, const struct gk_architecture *found,
                             struct gk_error *err)
{
    const char *path = model->shards[0].input.path, *name = given ? given : found ? found->name : NULL;

    /* An adapter has the marks of the model that it is for. */
    if (!name || (!given && is_adapter(model)))
        return gk_fail(err, GK_EUSAGE,
                       "%s: is a safetensors file, but of no diffusion model that is known by its tensors; "
                       "name its architecture with --arch, or for a language model name its whole "
                       "folder, which has the tokenizer",
                       path);
    if (found && strcmp(name, found->name) != 0)
        return gk_fail(err, GK_EUSAGE, "%s: its tensors are those of %s, not of %s; leave --arch out", path,
                       found->name, name);
    return gk_metadata_set(&model->shards[0].header.metadata, GK_KEY_ARCHITECTURE, GK_VALUE_STRING, name,
                           strlen(name), err);
}

/* A few bytes that one program leaves for itself, as ComfyUI marks a file that has scales. */
static bool is_marker(const struct gk_tensor *tensor, struct gk_text name)
{
    return gk_text_is(name, "scaled_fp8") ||
           (tensor->stored_type && tensor->rank < 2 && tensor->bytes <= MOST_MARKER_BYTES &&
            !gk_text_contains(name, "weight"));
}

static int drop_extras(struct gk_model *model, const char *prefix, size_t *others, struct gk_error *err)
{
    const struct gk_architecture *known =
        gk_architecture_named(gk_metadata_text(gk_model_metadata(model), GK_KEY_ARCHITECTURE));
    size_t cut = strlen(prefix);

    for (size_t i = 0; i < model->tensor_count; i++) {
        struct gk_tensor *tensor = (struct gk_tensor *)model->tensors[i];

        if (!gk_text_starts_with(tensor->name, prefix) ||
            gk_matches_any(gk_text_contains, tensor->name, known->training_parts)) {
            gk_drop(tensor);
            ++*others;
        } else if (tensor->type) {
            GK_TRY(gk_fold_scales(model, tensor, err));
        }
    }
    for (size_t i = 0; i < model->tensor_count; i++) {
        const struct gk_tensor *tensor = model->tensors[i];

        if (tensor->type &&
            is_marker(tensor, (struct gk_text){ tensor->name.bytes + cut, tensor->name.size - cut }))
            gk_drop(tensor);
        else if (tensor->type)
            GK_TRY(gk_safetensors_check_type(gk_tensor_path(model, tensor), tensor, err));
    }
    return 0;
}

static void sweep(struct gk_header *header, size_t cut)
{
    size_t kept = 0;

    for (size_t i = 0; i < header->tensor_count; i++) {
        struct gk_tensor tensor = header->tensors[i];
        char *name = (char *)tensor.name.bytes;

        if (!tensor.type) {
            free(name);
            continue;
        }
        tensor.name.size -= cut;
        memmove(name, name + cut, tensor.name.size + 1);
        header->tensors[kept++] = tensor;
    }
    header->tensor_count = kept;
}

int gk_checkpoint_tidy(struct gk_model *model, const struct gk_open_options *options, struct gk_error *err)
{
    const char *given = options->architecture;
    size_t others = 0;

    if (given == gk_any_architecture)
        return 0;

    struct finding found =
        find_model(model, given && gk_architecture_named(gk_text_of(given))->kind == GK_DIFFUSION_MODEL);
    GK_TRY(name_architecture(model, given, found.architecture, err));
    GK_TRY(drop_extras(model, found.prefix, &others, err));
    model->tensor_count = 0;
    for (size_t i = 0; i < model->shard_count; i++) {
        sweep(&model->shards[i].header, strlen(found.prefix));
        model->tensor_count += model->shards[i].header.tensor_count;
    }
    if (others)
        gk_notify(options, "%s: %zu tensors are not the diffusion model's, and are left out",
                  model->shards[0].input.path, others);
    return 0;
}
