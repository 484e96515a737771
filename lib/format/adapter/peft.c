#include "format/adapter/peft.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/adapter/base.h"
#include "format/adapter/changes.h"
#include "format/adapter/factors.h"
#include "format/adapter/names.h"
#include "format/adapter/peft_config.h"
#include "format/hf/card.h"
#include "format/hf/family/steps.h"
#include "format/hf/family/tensors.h"
#include "format/hf/json.h"
#include "format/hf/model.h"
#include "format/hf/weights.h"
#include "model/bounds.h"
#include "model/weight_view.h"

#define WEIGHTS "adapter_model.safetensors"
#define PREFIX "base_model.model."
#define WRAPPED ".base_layer"
#define AGAIN "; download the adapter again"

/* The folder's tensors, sorted out. All but the draft is the same for each family that is tried. */
struct reading {
    struct gk_draft draft;
    const struct gk_model *base;
    struct gk_buffer factors, fused; /* struct gk_factors */
    struct gk_buffer wholes;         /* struct gk_tensor */
    double alpha;                    /* of all the factors, or 0 if each has its scale in it */
};

struct name {
    char text[GK_MAX_NAME_BYTES + 64];
};

static size_t count_factors(const struct gk_buffer *factors)
{
    return factors->size / sizeof(struct gk_factors);
}

static struct gk_factors *factors_at(const struct reading *reading, size_t index)
{
    size_t plain = count_factors(&reading->factors);

    return index < plain ? (struct gk_factors *)reading->factors.bytes + index
           : index - plain < count_factors(&reading->fused)
               ? (struct gk_factors *)reading->fused.bytes + (index - plain)
               : NULL;
}

/* The first SIZE bytes of a tensor's name, as the base model has them. */
static struct name unwrapped(const struct gk_tensor *tensor, size_t size)
{
    size_t start = gk_text_starts_with(tensor->name, PREFIX) && size >= strlen(PREFIX) ? strlen(PREFIX) : 0;
    struct name name;

    snprintf(name.text, sizeof name.text, "%.*s", (int)(size - start), tensor->name.bytes + start);
    for (char *at; (at = strstr(name.text, WRAPPED));)
        memmove(at, at + strlen(WRAPPED), strlen(at + strlen(WRAPPED)) + 1);
    return name;
}

static struct gk_tensor renamed(struct gk_draft *draft, struct gk_tensor tensor, const char *name,
                                const char *end)
{
    size_t size = strlen(name) + strlen(end) + 1;
    char *copy = gk_model_allocate(draft->model, size);

    if (copy) {
        snprintf(copy, size, "%s%s", name, end);
        tensor.name = gk_text_of(copy);
    } else {
        gk_draft_try(draft, gk_fail_memory(draft->err));
    }
    return tensor;
}

/* The tensor whose name has END in place of all but the first SIZE bytes of TENSOR's. */
static const struct gk_tensor *beside(const struct gk_draft *draft, const struct gk_tensor *tensor,
                                      size_t size, const char *end)
{
    struct name name;

    snprintf(name.text, sizeof name.text, "%.*s%s", (int)size, tensor->name.bytes, end);
    return gk_model_find_tensor(draft->model, name.text);
}

static void take_magnitudes(struct reading *reading, const struct gk_tensor *a, size_t size,
                            bool is_embedding, struct gk_factors *factors)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_tensor *found = beside(draft, a, size, ".lora_magnitude_vector");

    found = found ? found : beside(draft, a, size, ".lora_magnitude_vector.weight");
    if (!found != !gk_json_flag(draft->config, "use_dora", false))
        gk_refuse_tensor(draft, GK_EFORMAT, a, "has %s magnitudes, against use_dora in " GK_PEFT_CONFIG AGAIN,
                         found ? "DoRA's" : "no");
    if (!found)
        return;
    if (is_embedding)
        gk_refuse_tensor(draft, GK_EUNSUPPORTED, found,
                         "is DoRA's, which is not read for an embedding; merge it with PEFT");
    if (found->weights != factors->left.rows)
        gk_refuse_tensor(draft, GK_EFORMAT, found, "has not one value for each row" AGAIN);
    factors->magnitudes = *found;
    gk_draft_try(draft, gk_view_reshape(draft->model, &factors->magnitudes, 2,
                                        (uint64_t[]){ 1, found->weights }, draft->err));
}

/* A is the first of a pair, and the module's name takes up SIZE bytes of its own. Returns how many tensors go
 * together. */
static size_t take_pair(struct reading *reading, const struct gk_tensor *a, size_t size, bool is_embedding)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_tensor *b = beside(draft, a, size, is_embedding ? ".lora_embedding_B" : ".lora_B.weight");
    struct name module = unwrapped(a, size);

    if (!b || a->rank != 2 || b->rank != 2 || b->shape[0] != a->rows) {
        gk_refuse_tensor(draft, b && a->rank > 2 ? GK_EUNSUPPORTED : GK_EFORMAT, a, "%s",
                         b && a->rank > 2 ? "is for a convolution, which is not read; merge it with PEFT"
                                          : "has no B of its rank beside it" AGAIN);
        return 0;
    }

    struct gk_factors factors = { renamed(draft, *b, module.text, ".weight"), is_embedding ? *a : *b,
                                  is_embedding ? *b : *a, .magnitudes = { .type = NULL } };
    if (is_embedding) {
        gk_step_transpose(draft, &factors.left);
        gk_step_transpose(draft, &factors.right);
    }
    take_magnitudes(reading, a, size, is_embedding, &factors);
    gk_buffer_append(gk_text_ends_with(gk_text_of(module.text), ".experts") ? &reading->fused
                                                                            : &reading->factors,
                     &factors, sizeof factors);
    return factors.magnitudes.type ? 3 : 2;
}

static bool is_lora(const struct gk_tensor *tensor)
{
    return gk_text_contains(tensor->name, ".lora_");
}

/* The first of PEFT's own tensors that no pair has taken. */
static void refuse_stray(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(draft->model, i)); i++) {
        const char *own = strstr(tensor->name.bytes, ".lora_");
        size_t size = own ? (size_t)(own - tensor->name.bytes) : 0;

        if (own && !(gk_is_one_of(own, GK_WORDS(".lora_A.weight", ".lora_B.weight", ".lora_embedding_A",
                                                ".lora_embedding_B", ".lora_magnitude_vector",
                                                ".lora_magnitude_vector.weight")) &&
                     (beside(draft, tensor, size, ".lora_A.weight") ||
                      beside(draft, tensor, size, ".lora_embedding_A"))))
            break;
    }
    gk_draft_fail(draft, GK_EUNSUPPORTED,
                  "%s: tensor %s: is no part of a plain LoRA or a DoRA; merge it with PEFT",
                  draft->model->shards[0].input.path, tensor ? tensor->name.bytes : "of a module");
}

static void sort_out(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_tensor *tensor;
    size_t taken = 0;

    for (size_t i = 0; !draft->status && (tensor = gk_model_tensor(draft->model, i)); i++)
        if (!tensor->type || tensor->type->kind != GK_KIND_FLOAT || !tensor->weights)
            gk_refuse_tensor(draft, GK_EUNSUPPORTED, tensor, "is empty, or not of floats%s",
                             tensor->weights ? "" : ", as after training in shards without gathering them");
    for (size_t i = 0; !draft->status && (tensor = gk_model_tensor(draft->model, i)); i++) {
        if (gk_text_ends_with(tensor->name, ".lora_A.weight")) {
            taken += take_pair(reading, tensor, tensor->name.size - strlen(".lora_A.weight"), false);
        } else if (gk_text_ends_with(tensor->name, ".lora_embedding_A")) {
            taken += take_pair(reading, tensor, tensor->name.size - strlen(".lora_embedding_A"), true);
        } else if (!is_lora(tensor)) {
            struct gk_tensor whole = renamed(draft, *tensor, unwrapped(tensor, tensor->name.size).text, "");

            gk_buffer_append(&reading->wholes, &whole, sizeof whole);
            taken++;
        }
    }
    if (reading->factors.failed || reading->fused.failed || reading->wholes.failed)
        gk_draft_try(draft, gk_fail_memory(draft->err));
    if (!draft->status && taken != draft->model->tensor_count)
        refuse_stray(reading);
    if (!taken)
        gk_draft_fail(draft, GK_EFORMAT, "%s: has no tensors" AGAIN, draft->model->shards[0].input.path);
}

static double alpha_of(struct reading *reading, size_t index, uint64_t *rank)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_factors *factors = factors_at(reading, index);
    bool is_fused = index >= count_factors(&reading->factors);
    struct name module;
    double alpha = 0;

    snprintf(module.text, sizeof module.text, "%.*s%s%s",
             (int)(factors->module.name.size - strlen(".weight")), factors->module.name.bytes,
             is_fused ? "." : "", is_fused ? gk_fused_parameter(reading->base, factors) : "");
    *rank = is_fused ? GK_MAX(gk_fused_rank(reading->base, factors), 1) : factors->right.rows;
    gk_draft_try(draft, gk_peft_alpha(draft->folder, draft->config, module.text, *rank, &alpha, draft->err));
    return alpha;
}

/* GGUF has one alpha. Where that does not serve, each left factor is multiplied by its own scale. */
static void settle_alpha(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    uint64_t rank;

    reading->alpha = factors_at(reading, 0) ? alpha_of(reading, 0, &rank) : 0;
    for (size_t i = 1; reading->alpha != 0 && factors_at(reading, i); i++)
        if (alpha_of(reading, i, &rank) != reading->alpha)
            reading->alpha = 0;
    for (size_t i = 0; reading->alpha == 0 && factors_at(reading, i); i++) {
        double alpha = alpha_of(reading, i, &rank);

        gk_draft_try(draft,
                     gk_view_map(draft->model, &factors_at(reading, i)->left,
                                 (struct gk_map){ .factor = (float)(alpha / (double)rank) }, draft->err));
    }
}

/* Earlier versions swap inputs and outputs, which the shape of a square matrix would not show. */
static void check_fused_layout(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    bool is_transposed = gk_has_alternating_experts(draft->family);

    if (reading->fused.size && gk_peft_is_before(draft->config, "0.19.1") &&
        !(is_transposed && gk_peft_is_before(draft->config, "0.19")))
        gk_refuse_tensor(
            draft, GK_EUNSUPPORTED, &((struct gk_factors *)reading->fused.bytes)->left,
            "is for fused experts, in the layout of a PEFT before 0.19.1; merge it with that PEFT");
}

/* Only a folder has the settings for the rest. */
static void check_whole_steps(struct reading *reading, const struct gk_match *matches, size_t count)
{
    for (size_t i = 0; !reading->base->settings && i < count; i++) {
        gk_step_fn *step = matches[i].rule->step;

        if (step && step != gk_step_pair_rows && step != gk_step_transpose && step != gk_step_ungroup_qkv)
            gk_refuse_tensor(&reading->draft, GK_EUNSUPPORTED, matches[i].source,
                             "is saved whole, and a GGUF file does not say enough to place it; use the base "
                             "model's Hugging Face folder");
    }
}

static void draft_wholes(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    struct gk_buffer matches = { 0 };

    gk_draft_try(draft, gk_model_set_tensors(draft->model, (const struct gk_tensor *)reading->wholes.bytes,
                                             reading->wholes.size / sizeof(struct gk_tensor), draft->err));
    if (draft->status)
        return;
    gk_match_tensors(draft, &matches);
    check_whole_steps(reading, (struct gk_match *)matches.bytes, matches.size / sizeof(struct gk_match));
    gk_make_tensors(draft, (struct gk_match *)matches.bytes, matches.size / sizeof(struct gk_match));
    gk_buffer_free(&matches);
}

static void draft_pairs(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;

    gk_draft_factors(draft, (const struct gk_factors *)reading->factors.bytes,
                     count_factors(&reading->factors));
    check_fused_layout(reading);
    for (size_t i = count_factors(&reading->factors); factors_at(reading, i); i++)
        gk_draft_fused_factors(draft, reading->base, *factors_at(reading, i));
}

static void check_places(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_tensor *tensors = (const struct gk_tensor *)draft->tensors.bytes;

    for (size_t i = 0; i < draft->tensors.size / sizeof *tensors; i++)
        if (!gk_changed_tensor(reading->base, tensors[i].name.bytes))
            gk_refuse_tensor(draft, GK_EFORMAT, &tensors[i],
                             "is for a tensor that the base model lacks; the adapter is for another model");
}

/* An architecture may have several families, whose names differ. The first one's refusal is the one reported.
 */
static void draft_tensors(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    struct gk_error *err = draft->err, later;
    int first_status = 0;

    for (size_t i = 0; (draft->family = gk_family_of_base(reading->base, i)); i++) {
        draft->tensors.size = 0;
        json_object_clear(draft->places);
        draft->status = 0;
        draft_pairs(reading);
        draft_wholes(reading);
        check_places(reading);
        first_status = i ? first_status : draft->status;
        if (!draft->status || draft->status == GK_ENOMEM)
            break;
        draft->err = &later;
    }
    if (draft->status == GK_ENOMEM)
        first_status = gk_fail_memory(err);
    draft->status = draft->status ? first_status : 0;
    draft->err = err;
}

static void set_invocation(struct gk_draft *draft)
{
    const json_t *tokens = gk_json_get(draft->config, "alora_invocation_tokens"), *token;
    struct gk_buffer ids = { 0 };
    uint32_t id = 0;

    for (size_t i = 0; (token = gk_json_item(tokens, i)); i++) {
        if (!gk_json_u32(token, &id))
            gk_draft_try(draft, gk_folder_fail(draft->folder, GK_PEFT_CONFIG, draft->err, GK_EFORMAT,
                                               "alora_invocation_tokens is not a list of token ids"));
        gk_buffer_append(&ids, &id, sizeof id);
    }
    if (ids.size || ids.failed)
        gk_draft_try(draft, gk_metadata_set_array(&draft->metadata, GK_KEY_ALORA_TOKENS, GK_VALUE_U32,
                                                  ids.size / sizeof id, &ids, draft->err));
    gk_buffer_free(&ids);
}

static void describe(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    struct gk_metadata *keys = &draft->metadata;

    gk_draft_try(draft,
                 gk_metadata_set_text(keys, GK_KEY_ARCHITECTURE, draft->family->architecture, draft->err));
    gk_draft_try(draft, gk_metadata_set_text(keys, "general.type", "adapter", draft->err));
    gk_draft_try(draft, gk_card_read(draft->folder, NULL, 0, keys, draft->err));
    gk_draft_try(draft, gk_metadata_set_text(keys, GK_KEY_ADAPTER_TYPE, "lora", draft->err));
    gk_draft_try(draft, gk_metadata_set(keys, GK_KEY_LORA_ALPHA, GK_VALUE_F32,
                                        &(float){ (float)reading->alpha }, sizeof(float), draft->err));
    set_invocation(draft);
    json_decref(draft->settings);
    draft->settings = json_incref(draft->config);
    if (!draft->tensors.size)
        gk_draft_fail(draft, GK_EUSAGE, "%s: changes nothing in the language model", draft->folder->path);
}

static void add_weights(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    const struct gk_input *weights = NULL, *pickle = NULL;

    gk_draft_try(draft, gk_folder_find(draft->folder, WEIGHTS, &weights, draft->err));
    if (!weights)
        gk_draft_try(draft, gk_folder_find(draft->folder, "adapter_model.bin", &pickle, draft->err));
    if (pickle)
        gk_draft_fail(draft, GK_EUNSUPPORTED,
                      "%s: is a pickle, which can run any code when it is loaded; save it again with PEFT",
                      pickle->path);
    gk_draft_try(draft, gk_folder_add_shard(draft->folder, WEIGHTS, draft->model, draft->err));
    gk_draft_try(draft, gk_model_index(draft->model, draft->err));
}

static void read_config(struct reading *reading)
{
    struct gk_draft *draft = &reading->draft;
    struct gk_text architecture = gk_metadata_text(gk_model_metadata(reading->base), GK_KEY_ARCHITECTURE);

    draft->status = gk_peft_read_config(draft->folder, &draft->config, draft->err);
    if (!gk_family_of_base(reading->base, 0))
        gk_draft_fail(draft, GK_EUNSUPPORTED,
                      "%s: its base model is of the architecture '%.*s', which is none of the families in "
                      "gguf-hugging-face(7)",
                      draft->folder->path, (int)architecture.size, architecture.bytes);
    gk_draft_base(draft, reading->base);
}

int gk_peft_open(const char *path, const struct gk_model *base, const struct gk_open_options *options,
                 struct gk_model **out, struct gk_error *err)
{
    static void (*const steps[])(struct reading *) = { read_config,  add_weights,   sort_out,
                                                       settle_alpha, draft_tensors, describe };
    struct gk_folder folder;
    struct reading reading = { .base = base,
                               .draft = { .model = calloc(1, sizeof(struct gk_model)),
                                          .folder = &folder,
                                          .settings = json_object(),
                                          .places = json_object(),
                                          .status = gk_folder_open(&folder, path, options, err),
                                          .err = err } };
    struct gk_draft *draft = &reading.draft;

    if (!draft->model || !draft->settings || !draft->places)
        gk_draft_try(draft, gk_fail_memory(err));
    else
        draft->model->has_keys = true;
    for (size_t i = 0; i < GK_COUNT(steps) && !draft->status; i++)
        steps[i](&reading);
    gk_draft_finish(draft);
    gk_buffer_free(&reading.factors);
    gk_buffer_free(&reading.fused);
    gk_buffer_free(&reading.wholes);
    gk_folder_free(&folder);
    if (draft->status)
        gk_model_close(draft->model);
    else
        *out = draft->model;
    return draft->status;
}
