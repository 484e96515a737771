#include "format/hf/export/base.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/family/match.h"
#include "format/hf/json.h"
#include "format/hf/tokenizer.h"
#include "format/hf/weights.h"
#include "model/download.h"

#define MODULES "modules.json"

/* A card would describe the base, so it is not among them. */
#define TAKEN_FILES                                                                                 \
    GK_WORDS("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt", \
             "chat_template.*", "*processor_config.json", MODULES, "sentence_*_config.json",        \
             "config_sentence_transformers.json", "*.py", "LICENSE", "LICENSE.*", "NOTICE")

json_t *gk_read_base_json(struct gk_recovery *recovery, const char *name)
{
    json_t *checked = NULL, *object = NULL;
    json_error_t why = { 0 };
    char *text = NULL, *path = NULL;

    gk_draft_try(recovery,
                 gk_folder_read_text(recovery->base, name, GK_MAX_CONFIG_BYTES, &text, recovery->err));
    if (text && asprintf(&path, "%s/%s", recovery->base->path, name) < 0) {
        recovery->status = gk_fail_memory(recovery->err);
    } else if (text) {
        recovery->status = gk_json_parse(path, text, &checked, recovery->err);
        json_decref(checked);
        if (!recovery->status && !(object = json_loads(text, 0, &why)))
            gk_draft_fail(recovery, GK_EFORMAT, "%s: line %d: %s", path, why.line,
                          *why.text ? why.text : "out of memory");
        free(path);
    }
    free(text);
    return object;
}

static bool has_file_like(struct gk_recovery *recovery, const char *pattern)
{
    struct gk_buffer names = { 0 };
    const char *name;
    bool found = false;

    gk_draft_try(recovery, gk_folder_list(recovery->base, "", &names, recovery->err));
    for (size_t i = 0; (name = gk_string_at(&names, i)); i++)
        found |= fnmatch(pattern, name, 0) == 0;
    gk_free_strings(&names);
    return found;
}

json_t *gk_take_base_config(struct gk_recovery *recovery)
{
    json_t *config = gk_read_base_json(recovery, GK_CONFIG), *text = gk_json_get(config, "text_config");
    bool is_quantized = has_file_like(recovery, "hf_quant_config.json");

    if (!config)
        gk_draft_fail(recovery, GK_EUSAGE, "%s: has no " GK_CONFIG "; --base takes a Hugging Face folder",
                      recovery->base->path);
    for (const char *const *name = GK_WORDS("quantization_config", "quantization"); *name; name++) {
        is_quantized |= gk_json_get(config, *name) || gk_json_get(text, *name);
        json_object_del(config, *name);
        json_object_del(text, *name);
    }

    /* The two may have been quantized apart. */
    if (gk_model_find_tensor(recovery->model, "output.weight")) {
        gk_set_member(recovery, config, "tie_word_embeddings", json_false());
        if (json_is_object(text))
            gk_set_member(recovery, text, "tie_word_embeddings", json_false());
    }
    if (is_quantized || !has_file_like(recovery, "model*.safetensors") || recovery->status)
        return config;

    struct gk_model *weights = recovery->contents->base = calloc(1, sizeof *weights);
    recovery->status = weights ? gk_folder_add_weights(recovery->base, weights, recovery->err)
                               : gk_fail_memory(recovery->err);
    return config;
}

/* It is what comes before the rule's name for the embedding. */
static void take_root(struct gk_recovery *recovery, const struct gk_match *match)
{
    struct gk_text name = match->source->name;
    size_t size = name.size - GK_MIN(name.size, strlen(match->rule->theirs) + strlen("weight"));
    char *root = gk_model_allocate(recovery->contents->views, size + 1);

    if (!root) {
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
        return;
    }
    *(char *)mempcpy(root, name.bytes, size) = '\0';
    recovery->root = root;
}

static void list_rest(struct gk_recovery *recovery, const struct gk_match *matches, size_t count,
                      struct gk_buffer *rest)
{
    json_t *replaced = json_object();
    const struct gk_tensor *tensor;
    bool has_mtp =
        recovery->draft.family->traits & GK_KEEPS_MTP && gk_own_count(recovery, "nextn_predict_layers", 0);
    char mtp[32];

    snprintf(mtp, sizeof mtp, "blk.%" PRIu32 ".", recovery->blocks);
    for (const struct gk_match *match = matches; match < matches + count; match++) {
        if (strcmp(match->name, "token_embd.weight") == 0)
            take_root(recovery, match);
        if (has_mtp || !gk_text_starts_with(gk_text_of(match->name), mtp))
            gk_set_member(recovery, replaced, match->source->name.bytes, json_true());
    }
    for (size_t i = 0; (tensor = gk_model_tensor(recovery->contents->base, i)); i++)
        if (!json_object_get(replaced, tensor->name.bytes) && !gk_is_buffer(tensor))
            gk_buffer_append(rest, &tensor, sizeof(void *));
    if (rest->failed)
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
    json_decref(replaced);
}

void gk_find_base_tensors(struct gk_recovery *recovery, struct gk_buffer *rest)
{
    struct gk_draft draft = recovery->draft;
    struct gk_text class_name = gk_text_of(draft.class_name);
    struct gk_buffer matches = { 0 };

    if (!recovery->contents->base) {
        if (gk_text_ends_with(class_name, "ForMaskedLM") ||
            (gk_text_ends_with(class_name, "ForConditionalGeneration") && !draft.family->decoder))
            gk_draft_fail(recovery, GK_EUSAGE,
                          "%s: has no unquantized safetensors, and %s needs its %s from them; name the whole "
                          "BF16 release",
                          recovery->base->path, draft.class_name,
                          draft.family->traits & GK_ENCODER ? "head" : "vision tower");
        return;
    }
    draft.model = recovery->contents->base;
    gk_match_tensors(&draft, &matches);
    gk_draft_try(recovery, draft.status);
    if (!recovery->status)
        list_rest(recovery, (struct gk_match *)matches.bytes, matches.size / sizeof(struct gk_match), rest);
    gk_buffer_free(&matches);
}

void gk_take_base_tensors(struct gk_recovery *recovery, const struct gk_buffer *rest)
{
    struct gk_contents *contents = recovery->contents;

    for (size_t i = 0; i < rest->size / sizeof(void *); i++) {
        const struct gk_tensor *source = ((const struct gk_tensor **)rest->bytes)[i];
        struct gk_transfer transfer = { contents->base, source, NULL, *source, true };

        if (source->stored_type)
            gk_draft_fail(recovery, GK_EUNSUPPORTED, "%s: tensor %s: %s cannot be copied",
                          gk_tensor_path(contents->base, source), source->name.bytes,
                          source->stored_type->name);
        transfer.view.view = NULL;
        transfer.view.offset = contents->tensors.size / sizeof *source;
        gk_buffer_append(&contents->tensors, &transfer.view, sizeof *source);
        gk_buffer_append(&contents->transfers, &transfer, sizeof transfer);
    }
    if (contents->tensors.failed || contents->transfers.failed)
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
    if (rest->size)
        gk_draft_try(recovery, gk_model_check_source(contents->base, recovery->err));
}

static void take_file(struct gk_recovery *recovery, const char *name)
{
    char *bytes = NULL;
    size_t size = 0;

    gk_draft_try(recovery,
                 gk_folder_read(recovery->base, name, GK_MAX_JSON_BYTES, &bytes, &size, recovery->err));
    if (bytes)
        recovery->status = gk_contents_add_file(recovery->contents, name, bytes, size, recovery->err);
}

static void take_subfolder(struct gk_recovery *recovery, const char *subfolder)
{
    struct gk_buffer names = { 0 };
    const char *name;
    char *path;

    if (strchr(subfolder, '/') || *subfolder == '.')
        gk_draft_try(recovery, gk_folder_fail(recovery->base, MODULES, recovery->err, GK_EUNSUPPORTED,
                                              "the module in %s is not in a folder beside it", subfolder));
    gk_draft_try(recovery, gk_folder_list(recovery->base, subfolder, &names, recovery->err));
    for (size_t i = 0; (name = gk_string_at(&names, i)) && !recovery->status; i++) {
        if (asprintf(&path, "%s/%s", subfolder, name) < 0) {
            recovery->status = gk_fail_memory(recovery->err);
        } else {
            take_file(recovery, path);
            free(path);
        }
    }
    gk_free_strings(&names);
}

static void take_modules(struct gk_recovery *recovery)
{
    char *text = NULL;

    gk_draft_try(recovery,
                 gk_folder_read_text(recovery->base, MODULES, GK_MAX_MODULES_BYTES, &text, recovery->err));

    json_t *modules = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !json_is_array(modules))
        gk_draft_try(recovery, gk_folder_fail(recovery->base, MODULES, recovery->err, GK_EFORMAT,
                                              "is not a JSON list; mend it"));
    for (size_t i = 0; i < json_array_size(modules); i++)
        if (*gk_json_text(json_array_get(modules, i), "path"))
            take_subfolder(recovery, gk_json_text(json_array_get(modules, i), "path"));
    json_decref(modules);
    free(text);
}

bool gk_take_base_files(struct gk_recovery *recovery)
{
    struct gk_buffer names = { 0 };
    bool has_vocabulary = false;
    const char *name;

    gk_draft_try(recovery, gk_folder_list(recovery->base, "", &names, recovery->err));
    for (size_t i = 0; (name = gk_string_at(&names, i)); i++) {
        bool is_taken = gk_is_vocabulary_name(name);

        has_vocabulary |= is_taken;
        for (const char *const *pattern = TAKEN_FILES; *pattern; pattern++)
            is_taken |= fnmatch(*pattern, name, 0) == 0;
        if (is_taken)
            take_file(recovery, name);
    }
    gk_free_strings(&names);
    take_subfolder(recovery, "additional_chat_templates");
    take_modules(recovery);
    return has_vocabulary;
}
