#include "format/hf/model.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/card.h"
#include "format/hf/family/check.h"
#include "format/hf/family/keys.h"
#include "format/hf/family/pooling.h"
#include "format/hf/family/settings.h"
#include "format/hf/family/table.h"
#include "format/hf/family/tensors.h"
#include "format/hf/json.h"
#include "format/hf/projector/projector.h"
#include "format/hf/quantized/exact.h"
#include "format/hf/quantized/fold.h"
#include "format/hf/tokenizer.h"
#include "format/hf/weights.h"

static void refuse_folder(struct gk_draft *draft)
{
    struct gk_buffer names = { 0 };
    const char *name, *advice = "name a file in it";

    gk_draft_try(draft, gk_folder_list(draft->folder, "", &names, draft->err));
    for (size_t i = 0; (name = gk_string_at(&names, i)); i++) {
        if (strcmp(name, "snapshots") == 0)
            advice = "name one of the folders in its snapshots";
        if (strcmp(name, "adapter_config.json") == 0)
            advice = "it holds an adapter, which gguf-convert takes with --base or --merge-lora";
    }
    gk_draft_fail(draft, GK_EUSAGE, "%s: is a directory without " GK_CONFIG "; %s", draft->folder->path,
                  advice);
    gk_free_strings(&names);
}

static void read_config(struct gk_draft *draft)
{
    const struct gk_input *input;

    gk_draft_try(draft, gk_folder_find(draft->folder, GK_CONFIG, &input, draft->err));
    if (!draft->status && !input)
        refuse_folder(draft);
    else if (!draft->status && input->bytes > GK_MAX_CONFIG_BYTES)
        gk_refuse_setting(draft, GK_ELIMIT, "exceeds the limit of %zu bytes", GK_MAX_CONFIG_BYTES);
    gk_draft_try(draft, gk_folder_read_json(draft->folder, GK_CONFIG, &draft->config, draft->err));
    if (gk_json_get(draft->config, "_diffusers_version"))
        gk_refuse_setting(draft, GK_EUSAGE,
                          "is of a diffusion model; name its safetensors file or index instead");
}

/* Either may be NULL, for any. */
static const struct gk_family *find_family(struct gk_draft *draft, const char *class_name,
                                           const char *architecture)
{
    const struct gk_family *family;

    for (size_t i = 0; (family = gk_family_at(i)); i++)
        if ((!class_name || gk_is_one_of(class_name, family->classes)) &&
            (!architecture || strcmp(architecture, family->architecture) == 0) &&
            (!family->fits || family->fits(draft)))
            break;
    return family;
}

static const char *class_in(const json_t *config)
{
    const char *name = json_string_value(gk_json_item(gk_json_get(config, "architectures"), 0));

    return name ? name : "";
}

/* The text model's class comes before that of a model which contains it. */
void gk_choose_family(struct gk_draft *draft)
{
    const char *named = draft->folder->options->architecture;

    draft->class_name = class_in(draft->settings);
    if (!find_family(draft, draft->class_name, NULL) && *class_in(draft->config))
        draft->class_name = class_in(draft->config);
    draft->family = find_family(draft, draft->class_name, NULL);
    if (draft->family && named && strcmp(named, draft->family->architecture) != 0)
        gk_refuse_setting(draft, GK_EUSAGE, "class %s is of the family %s, and not %s; leave out --arch",
                          draft->class_name, draft->family->architecture, named);
    if (!draft->family && named && !(draft->family = find_family(draft, NULL, named)))
        gk_draft_fail(draft, GK_EUSAGE, "--arch %s is no family for %s; gguf-hugging-face(7) lists them",
                      named, draft->folder->path);
    if (!draft->family)
        gk_refuse_setting(
            draft, GK_EUNSUPPORTED,
            "%s%s; if the model is built just as a family in gguf-hugging-face(7) is, name that with --arch",
            *draft->class_name ? "has the unknown class " : "names no class in architectures",
            draft->class_name);
}

static void add_weights(struct gk_draft *draft)
{
    struct gk_scheme scheme = gk_read_scheme(draft);

    gk_draft_try(draft, gk_folder_add_weights(draft->folder, draft->model, draft->err));
    if (scheme.method && !draft->status)
        gk_fold_quantized(draft, &scheme);
}

static uint64_t count_weights(const struct gk_draft *draft, const struct gk_type *type)
{
    const struct gk_tensor *tensors = (const struct gk_tensor *)draft->tensors.bytes;
    uint64_t weights = 0;

    for (size_t i = 0; i < draft->tensors.size / sizeof *tensors; i++)
        weights += !type || tensors[i].type == type ? tensors[i].weights : 0;
    return weights;
}

static void describe(struct gk_draft *draft)
{
    static const uint32_t file_types[][2] = { { GK_TYPE_F32, 0 },   { GK_TYPE_F16, 1 },
                                              { GK_TYPE_BF16, 32 }, { GK_TYPE_Q4_0, 2 },
                                              { GK_TYPE_Q8_0, 7 },  { GK_TYPE_MXFP4, 38 },
                                              { GK_TYPE_NVFP4, 39 } };
    struct gk_metadata *metadata = &draft->metadata;
    size_t most = 0;

    for (size_t i = 1; i < GK_COUNT(file_types); i++)
        if (count_weights(draft, gk_type_by_id(file_types[i][0])) >
            count_weights(draft, gk_type_by_id(file_types[most][0])))
            most = i;
    gk_draft_try(
        draft, gk_metadata_set_text(metadata, GK_KEY_ARCHITECTURE, draft->family->architecture, draft->err));
    gk_draft_try(draft, gk_metadata_set_text(metadata, "general.type", "model", draft->err));
    gk_draft_try(draft, gk_metadata_set_u32(metadata, GK_KEY_FILE_TYPE, file_types[most][1], draft->err));
    gk_draft_try(
        draft, gk_card_read(draft->folder, draft->config, count_weights(draft, NULL), metadata, draft->err));
}

static void read_tokenizer(struct gk_draft *draft)
{
    struct gk_tokenizer_hints hints = { .vocab_size = gk_drafted(draft, "token_embd.weight")->rows,
                                        .is_gemma4 = draft->family->traits & GK_GEMMA4_TOKENS,
                                        .pre = draft->pre_tokenizer };

    draft->status = gk_tokenizer_read(draft->folder, draft->config, &hints, &draft->metadata, draft->err);
    if (!draft->status && draft->family->traits & GK_MAY_RERANK)
        gk_draft_reranker(draft);
}

/* The store knows every file that was read, so that no output replaces one, and a change to one is noticed.
 */
static int hand_over(struct gk_draft *draft, struct gk_error *err)
{
    struct gk_model *model = draft->model;
    struct gk_tensor *tensors = gk_model_allocate(model, draft->tensors.size);
    char *path = gk_model_allocate(model, strlen(draft->folder->path) + 1);
    const struct gk_folder_file *file;

    if (!tensors || !path)
        return gk_fail_memory(err);
    memcpy(tensors, draft->tensors.bytes, draft->tensors.size);
    memcpy(path, draft->folder->path, strlen(draft->folder->path) + 1);
    for (size_t i = 0; i < model->shard_count; i++) {
        gk_metadata_free(&model->shards[i].header.metadata);
        model->shards[i].header.file.folder = path;
    }
    model->shards[0].header.metadata = draft->metadata;
    model->settings = json_incref(draft->settings);
    draft->metadata = (struct gk_metadata){ 0 };
    for (size_t i = 0; !draft->folder->is_archived && (file = gk_folder_file(draft->folder, i)); i++)
        GK_TRY(gk_store_add(&model->store, &file->input, err));
    return gk_model_set_tensors(model, tensors, draft->tensors.size / sizeof *tensors, err);
}

void gk_draft_finish(struct gk_draft *draft)
{
    gk_draft_try(draft, hand_over(draft, draft->err));
    gk_metadata_free(&draft->metadata);
    gk_buffer_free(&draft->tensors);
    json_decref(draft->config);
    json_decref(draft->settings);
    json_decref(draft->places);
}

static int open_folder(struct gk_opening *opening, struct gk_folder *folder, struct gk_error *err)
{
    static void (*const steps[])(struct gk_draft *) = {
        read_config,    gk_read_settings, gk_choose_family,    gk_complete_settings,
        add_weights,    gk_draft_tensors, gk_give_exact_types, gk_check_complete,
        describe,       gk_draft_keys,    gk_check_shapes,     gk_draft_pooling,
        read_tokenizer,
    };
    struct gk_draft draft = { .model = opening->model,
                              .folder = folder,
                              .pre_tokenizer = opening->pre_tokenizer,
                              .with_projector = opening->with_projector,
                              .settings = json_object(),
                              .places = json_object(),
                              .err = err };

    if (opening->model->shard_count)
        gk_draft_fail(&draft, GK_EUSAGE, "%s: is a second folder; name a single model", folder->path);
    if (!draft.settings || !draft.places)
        gk_draft_try(&draft, gk_fail_memory(err));
    for (size_t i = 0; i < GK_COUNT(steps) && !draft.status; i++)
        steps[i](&draft);
    if (draft.with_projector && !draft.status)
        gk_draft_projector(&draft);
    gk_draft_finish(&draft);
    return draft.status;
}

const struct gk_format gk_hf_format = { .name = "Hugging Face",
                                        .has_keys = true,
                                        .open_folder = open_folder };
