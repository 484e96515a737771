#include "format/hf/projector/projector.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/family/settings.h"
#include "format/hf/json.h"
#include "format/hf/projector/tensors.h"

#define COLOURS 3

static void set_if_given(struct gk_draft *draft, const char *name, json_t *value)
{
    if (value)
        gk_set_setting(draft, name, json_incref(value));
}

static void read_settings(struct gk_draft *draft, const struct gk_tower *tower)
{
    json_t *vision = gk_json_get(draft->config, "vision_config"),
           *rope = gk_json_get(vision, "rope_parameters");
    const char *name;
    json_t *value;

    json_object_foreach(vision, name, value)
    {
        set_if_given(draft, name, gk_json_get(vision, name));
    }
    set_if_given(draft, "depth", gk_json_get(vision, "num_hidden_layers"));
    set_if_given(draft, "num_heads", gk_json_get(vision, "num_attention_heads"));
    set_if_given(draft, "mm_tokens_per_image", gk_json_get(draft->config, "mm_tokens_per_image"));
    set_if_given(draft, GK_ROPE "rope_theta", gk_json_get(rope, "rope_theta"));
    set_if_given(draft, GK_ROPE "rope_type", gk_json_get(rope, "rope_type"));
    gk_apply_row(draft, tower->defaults, tower->needs);
    draft->blocks = gk_setting_size(draft, "depth");
    if (draft->blocks > GK_MAX_BLOCKS)
        gk_refuse_setting(draft, GK_ELIMIT, "the depth of vision_config exceeds the limit of %d",
                          GK_MAX_BLOCKS);
}

static void put_colours(struct gk_draft *draft, const char *file, const json_t *settings, const char *name,
                        const char *key, double least)
{
    const json_t *list = gk_json_get(settings, name);
    float colours[COLOURS] = { 0 };

    for (size_t i = 0; i < COLOURS; i++) {
        const json_t *value = json_array_size(list) == COLOURS ? json_array_get(list, i) : list;

        if (json_is_number(value) && json_number_value(value) >= least && json_number_value(value) <= FLT_MAX)
            colours[i] = (float)json_number_value(value);
        else
            gk_draft_try(draft,
                         gk_folder_fail(draft->folder, file, draft->err, GK_EFORMAT,
                                        "has no %s for each colour; mend it, or download it again", name));
    }
    gk_put_array(draft, key, GK_VALUE_F32, colours, COLOURS);
}

/* As in transformers, what the processor's file says of images outranks the older file. */
static void read_preprocessing(struct gk_draft *draft)
{
    const char *file = "processor_config.json";
    json_t *whole = NULL, *settings;

    gk_draft_try(draft, gk_folder_read_json(draft->folder, file, &whole, draft->err));
    if (!(settings = gk_json_get(whole, "image_processor"))) {
        json_decref(whole);
        whole = NULL;
        file = "preprocessor_config.json";
        gk_draft_try(draft, gk_folder_read_json(draft->folder, file, &whole, draft->err));
        settings = whole;
    }

    const json_t *factor = gk_json_get(settings, "rescale_factor");
    if (!settings)
        gk_draft_try(draft, gk_folder_fail(draft->folder, file, draft->err, GK_EFORMAT,
                                           "is missing, and says how to prepare images; download it"));
    if (!gk_json_flag(settings, "do_normalize", true) || !gk_json_flag(settings, "do_rescale", true) ||
        (factor && fabs(json_number_value(factor) * 255 - 1) > 1e-6))
        gk_draft_try(draft, gk_folder_fail(draft->folder, file, draft->err, GK_EUNSUPPORTED,
                                           "does not divide by 255 and then normalize, as llama.cpp does"));
    put_colours(draft, file, settings, "image_mean", "vision.image_mean", -FLT_MAX);
    put_colours(draft, file, settings, "image_std", "vision.image_std", FLT_MIN);
    json_decref(whole);
}

/* It has the model's name, licence and origin. */
static void describe(struct gk_draft *draft, const struct gk_draft *text)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_metadata_key(&text->metadata, i)); i++) {
        struct gk_text value = { (const char *)key->value.bytes, key->value.size };

        gk_value_text(key->value, &value);
        if (gk_text_starts_with(key->name, "general.") &&
            !gk_text_starts_with(key->name, "general.sampling."))
            gk_draft_try(draft, gk_metadata_set(&draft->metadata, key->name.bytes, key->value.type,
                                                value.bytes, value.size, draft->err));
    }
    gk_draft_try(draft, gk_metadata_set_text(&draft->metadata, GK_KEY_ARCHITECTURE, "clip", draft->err));
    gk_draft_try(draft, gk_metadata_set_text(&draft->metadata, "general.type", "mmproj", draft->err));
}

static void put_keys(struct gk_draft *draft, const struct gk_tower *tower, uint64_t sizes[GK_TOWER_SIZES])
{
    uint64_t width = gk_setting_size(draft, "hidden_size"), patch = gk_setting_size(draft, "patch_size");

    sizes[GK_NO_AXIS] = 1;
    sizes[GK_TOWER_WIDTH] = width;
    sizes[GK_THREE_WIDTHS] = 3 * width;
    sizes[GK_MERGED_WIDTH] = 4 * width;
    sizes[GK_TOWER_FFN] = gk_setting_size(draft, "intermediate_size");
    sizes[GK_PATCH_WEIGHTS] = patch * patch * COLOURS * tower->frames;
    if (width % gk_setting_size(draft, "num_heads"))
        gk_refuse_value(draft, "num_heads");
    /* llama.cpp would take the network's two matrices for those of an old file, which has them swapped. */
    if (sizes[GK_TOWER_FFN] == width)
        gk_refuse_value(draft, "intermediate_size");
    gk_put_flag(draft, "has_vision_encoder", true);
    gk_put_text(draft, "projector_type", tower->type);
    gk_put_count(draft, "vision.projection_dim", (uint32_t)sizes[GK_TEXT_WIDTH]);
    gk_put_count(draft, "vision.patch_size", (uint32_t)patch);
    gk_put_count(draft, "vision.embedding_length", (uint32_t)width);
    gk_put_count(draft, "vision.feed_forward_length", (uint32_t)sizes[GK_TOWER_FFN]);
    gk_put_count(draft, "vision.block_count", draft->blocks);
    gk_put_count(draft, "vision.attention.head_count", gk_setting_size(draft, "num_heads"));
    gk_put_real(draft, "vision.attention.layer_norm_epsilon", gk_setting_real(draft, "layer_norm_eps", 1e-6));
    tower->finish(draft, sizes);
}

/* The first matrix of a block stands for all. */
static void put_file_type(struct gk_draft *draft)
{
    const struct gk_tensor *matrix = gk_drafted(draft, "v.blk.0.attn_out.weight");
    uint32_t type = matrix ? matrix->type_id : GK_TYPE_F32;

    gk_draft_try(draft, gk_metadata_set_u32(&draft->metadata, GK_KEY_FILE_TYPE,
                                            type == GK_TYPE_BF16 ? 32 : type == GK_TYPE_F16, draft->err));
}

void gk_draft_projector(struct gk_draft *text)
{
    const struct gk_tower *tower = gk_tower_of(text->config);
    uint64_t sizes[GK_TOWER_SIZES] = { [GK_TEXT_WIDTH] = gk_key_count(text, "embedding_length") };

    if (!tower) {
        gk_refuse_setting(text, GK_EUNSUPPORTED,
                          "--mmproj: class %s has no projector that can be written; gguf-projectors(7) lists "
                          "those that do",
                          text->class_name);
        return;
    }

    struct gk_draft draft = { .model = text->model,
                              .folder = text->folder,
                              .config = text->config,
                              .settings = json_object(),
                              .places = json_object(),
                              .err = text->err };
    if (!draft.settings || !draft.places)
        draft.status = gk_fail_memory(draft.err);
    read_settings(&draft, tower);
    describe(&draft, text);
    put_keys(&draft, tower, sizes);
    read_preprocessing(&draft);
    if (!draft.status)
        gk_draft_tower(&draft, tower, sizes);
    put_file_type(&draft);
    gk_draft_try(&draft,
                 gk_model_set_projector(draft.model, &draft.metadata, (struct gk_tensor *)draft.tensors.bytes,
                                        draft.tensors.size / sizeof(struct gk_tensor), draft.err));
    text->status = draft.status;
    gk_metadata_free(&draft.metadata);
    gk_buffer_free(&draft.tensors);
    json_decref(draft.settings);
    json_decref(draft.places);
}
