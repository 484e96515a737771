#include "format/hf/export/lay_out.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/export/base.h"
#include "format/hf/export/check.h"
#include "format/hf/export/config.h"
#include "format/hf/export/names.h"
#include "format/hf/export/tokenizer.h"
#include "format/hf/export/usage.h"
#include "format/hf/family/check.h"
#include "format/hf/family/keys.h"
#include "format/hf/family/settings.h"
#include "format/hf/family/table.h"
#include "format/hf/family/tensors.h"
#include "format/hf/json.h"
#include "format/hf/model.h"

static void find_architecture(struct gk_recovery *recovery)
{
    const struct gk_metadata *metadata = gk_model_metadata(recovery->model);
    struct gk_text name = gk_metadata_text(metadata, GK_KEY_ARCHITECTURE);

    for (size_t i = 0;
         (recovery->family = gk_family_at(i)) && !gk_text_is(name, recovery->family->architecture);)
        i++;
    if (gk_text_is(gk_metadata_text(metadata, "general.type"), "adapter"))
        gk_recovery_fail(recovery, GK_EUNSUPPORTED,
                         "is an adapter, and only a whole model can become a folder");
    if (gk_text_is(gk_metadata_text(metadata, "general.type"), "imatrix"))
        gk_recovery_fail(recovery, GK_EUNSUPPORTED, "is an imatrix, not a model");
    if (!recovery->family) {
        gk_recovery_fail(
            recovery, GK_EUNSUPPORTED,
            "its architecture, '%.*s', is no family of gguf-hugging-face(7); -o FILE.safetensors "
            "writes the tensors under their own names",
            (int)GK_MIN(name.size, 100), name.size ? name.bytes : "");
        return;
    }
    recovery->architecture = recovery->family->architecture;
    if (!gk_model_find_tensor(recovery->model, "token_embd.weight"))
        gk_recovery_fail(recovery, GK_EFORMAT,
                         "has no tensor token_embd.weight, and so is not a whole model");

    uint32_t blocks = gk_own_count(recovery, "block_count", 0),
             mtp = gk_own_count(recovery, "nextn_predict_layers", 0);
    if (blocks <= mtp || blocks > GK_MAX_BLOCKS + 1 || blocks - mtp > GK_MAX_BLOCKS)
        gk_recovery_fail(recovery, GK_EFORMAT, "key %s.block_count is not from 1 to %d",
                         recovery->architecture, GK_MAX_BLOCKS);
    recovery->blocks = recovery->status ? 0 : blocks - mtp;
}

/* transformers 4 reads the first, and 5 the second. */
static void set_type(struct gk_recovery *recovery, json_t *config)
{
    uint32_t id = recovery->type->id;
    const char *name = id == GK_TYPE_BF16 ? "bfloat16" : id == GK_TYPE_F16 ? "float16" : "float32";

    gk_set_member(recovery, config, "torch_dtype", json_string(name));
    gk_set_member(recovery, config, "dtype", json_string(name));
}

/* Python reads the word, which Jansson can neither read nor write. */
static void restore_infinity(struct gk_recovery *recovery, const struct gk_small_file *file)
{
    struct gk_buffer text = { 0 };
    const char *at = file->bytes;

    for (const char *found; (found = strstr(at, "1e308")); at = found + strlen("1e308")) {
        bool is_value = strchr(" -", found[-1]) && (!strncmp(found + 5, ",\n", 2) || found[5] == '\n');

        gk_buffer_append(&text, at, (size_t)(found - at));
        gk_buffer_append(&text, is_value ? "Infinity" : "1e308", is_value ? 8 : 5);
    }
    gk_buffer_append(&text, at, strlen(at) + 1);
    if (text.failed)
        gk_buffer_free(&text);
    recovery->status =
        gk_contents_add_file(recovery->contents, GK_CONFIG, (char *)text.bytes, text.size - 1, recovery->err);
}

static void add_config(struct gk_recovery *recovery)
{
    json_t *config = recovery->base ? gk_take_base_config(recovery) : gk_recover_config(recovery);

    set_type(recovery, config);
    if (json_is_object(json_object_get(config, "text_config")))
        set_type(recovery, json_object_get(config, "text_config"));
    gk_add_json_file(recovery, GK_CONFIG, config);
    if (!recovery->status)
        restore_infinity(recovery, gk_contents_find_file(recovery->contents, GK_CONFIG));
}

/* A step of opening a folder. Its messages are about files that are not there yet, so they get a preface. */
static void reopen(struct gk_recovery *recovery, void (*step)(struct gk_draft *))
{
    struct gk_draft *draft = &recovery->draft;

    if (recovery->status)
        return;
    if (!draft->status)
        step(draft);
    if (!draft->status || draft->status == GK_ENOMEM) {
        recovery->status = draft->status;
        return;
    }

    struct gk_error cause = *recovery->err;
    char *advice = strrchr(cause.message, ';');
    if (advice)
        *advice = '\0';
    gk_recovery_fail(recovery, cause.status, "its keys and tensors do not make a sound folder%s: %s",
                     recovery->base ? " with that base" : "",
                     cause.message + (recovery->base ? 0 : strspn(cause.message, ".:/ ")));
}

static void read_config(struct gk_draft *draft, const struct gk_contents *contents)
{
    char *text = strdup(gk_contents_find_file(contents, GK_CONFIG)->bytes);

    draft->status =
        text ? gk_json_parse(GK_CONFIG, text, &draft->config, draft->err) : gk_fail_memory(draft->err);
    free(text);
}

static void reopen_config(struct gk_recovery *recovery)
{
    struct gk_draft *draft = &recovery->draft;

    read_config(draft, recovery->contents);
    reopen(recovery, gk_read_settings);
    reopen(recovery, gk_choose_family);
    reopen(recovery, gk_complete_settings);
    if (recovery->status)
        return;

    struct gk_text class_name = gk_text_of(draft->class_name);
    char *copy = gk_model_allocate(draft->model, class_name.size + 1);
    if (!copy) {
        recovery->status = gk_fail_memory(recovery->err);
        return;
    }
    recovery->contents->class_name = memcpy(copy, class_name.bytes, class_name.size);
    if (gk_text_ends_with(class_name, "Model") && !gk_text_contains(class_name, "LMHead"))
        recovery->root = "";
    if (!recovery->base)
        return;

    uint64_t tokens = gk_model_find_tensor(recovery->model, "token_embd.weight")->rows;
    if (strcmp(draft->family->architecture, recovery->architecture) != 0 || draft->blocks != recovery->blocks)
        gk_recovery_fail(recovery, GK_EUSAGE,
                         "is a %s of %" PRIu32 " layers, but %s is a %s of %" PRIu32
                         "; name the folder of this very model",
                         recovery->architecture, recovery->blocks, recovery->base->path,
                         draft->family->architecture, draft->blocks);
    if (gk_setting(draft, "vocab_size") &&
        json_number_value(gk_setting(draft, "vocab_size")) != (double)tokens)
        gk_recovery_fail(recovery, GK_EUSAGE,
                         "has %" PRIu64
                         " tokens, but %s has another vocab_size; name the folder of this very model",
                         tokens, recovery->base->path);
}

/* Opening a folder takes this width from the tensors. Families with computed keys may round it, or have
 * several. */
static void check_base_width(struct gk_recovery *recovery)
{
    const struct gk_tensor *down = gk_tensor_in_any(recovery, "ffn_down.weight");
    const json_t *width = gk_setting(&recovery->draft, "intermediate_size");

    if (down && width && !recovery->draft.family->finish &&
        json_number_value(width) != (double)down->shape[0])
        gk_recovery_fail(recovery, GK_EUSAGE,
                         "has an intermediate_size of %" PRIu64
                         ", but %s has another; name the folder of this very model",
                         down->shape[0], recovery->base->path);
}

static void reopen_tensors(struct gk_recovery *recovery)
{
    struct gk_contents *contents = recovery->contents;
    struct gk_draft *draft = &recovery->draft;

    gk_draft_try(recovery,
                 gk_model_set_tensors(contents->views, gk_contents_tensor(contents, 0),
                                      contents->tensors.size / sizeof(struct gk_tensor), recovery->err));
    gk_draft_try(recovery, gk_metadata_set_text(&draft->metadata, GK_KEY_ARCHITECTURE, recovery->architecture,
                                                recovery->err));
    reopen(recovery, gk_draft_tensors);
    reopen(recovery, gk_check_complete);
    reopen(recovery, gk_draft_keys);
    reopen(recovery, gk_check_shapes);
}

static void warn(struct gk_recovery *recovery, const char *line)
{
    gk_draft_try(recovery, gk_keep_string(&recovery->contents->warnings, strdup(line), recovery->err));
}

static void add_tensors(struct gk_recovery *recovery)
{
    struct gk_buffer rest = { 0 };

    if (recovery->base) {
        check_base_width(recovery);
        gk_find_base_tensors(recovery, &rest);
    }
    if (!recovery->status)
        gk_name_tensors(recovery);
    reopen_tensors(recovery);
    gk_compare_keys(recovery);
    gk_compare_tensors(recovery);
    if (!recovery->status)
        gk_take_base_tensors(recovery, &rest);
    if (!recovery->contents->base && strcmp(recovery->architecture, "bert") == 0 &&
        gk_text_ends_with(gk_text_of(recovery->draft.class_name), "Model"))
        warn(recovery,
             "GGUF has no pooler, so transformers will make up its pooler_output; --base supplies one");
    if (recovery->draft.family->traits & GK_DROPS_MTP && gk_own_count(recovery, "nextn_predict_layers", 0))
        warn(recovery, "the layer for multi-token prediction is left out");
    gk_buffer_free(&rest);
}

static void add_texts(struct gk_recovery *recovery)
{
    struct gk_tokens tokens = gk_read_tokens(recovery, gk_model_metadata(recovery->model));

    if (recovery->base && gk_take_base_files(recovery))
        gk_compare_tokens(recovery, &tokens);
    else
        gk_recover_tokenizer(recovery, &tokens);
    gk_recover_usage(recovery, &tokens);
    free(tokens.all);

    /* The JSON of a vocabulary is in small pieces, which glibc would keep. */
    malloc_trim(0);
}

/* Its tensors are in no file, but messages name one. */
static int create_views(struct gk_contents *contents, const char *path, struct gk_error *err)
{
    struct gk_shard *shard;

    if (!(contents->views = calloc(1, sizeof *contents->views)))
        return gk_fail_memory(err);
    GK_TRY(gk_model_add_shard(contents->views, (struct gk_input){ .path = strdup(path) }, &shard, err));
    return shard->input.path ? 0 : gk_fail_memory(err);
}

int gk_lay_out_folder(const struct gk_model *model, const struct gk_type *type, const char *base,
                      struct gk_contents *out, struct gk_error *err)
{
    static void (*const steps[])(struct gk_recovery *) = { find_architecture, add_config, reopen_config,
                                                           add_tensors, add_texts };
    static const struct gk_open_options quiet = { 0 };
    struct gk_folder original = { 0 }, empty = { .path = ".", .options = &quiet, .is_archived = true };
    struct gk_recovery recovery = {
        .model = model,
        .path =
            gk_model_file(model, 0)->folder ? gk_model_file(model, 0)->folder : gk_model_file(model, 0)->path,
        .type = type,
        .settings = json_object(),
        .contents = out,
        .draft = { .folder = &empty, .settings = json_object(), .places = json_object(), .err = err },
        .err = err
    };

    if (!recovery.settings || !recovery.draft.settings || !recovery.draft.places)
        recovery.status = gk_fail_memory(err);
    if (base) {
        gk_draft_try(&recovery, gk_folder_open(&original, base, &quiet, err));
        recovery.base = &original;
        empty.path = original.path;
    }
    gk_draft_try(&recovery, create_views(out, empty.path, err));
    recovery.draft.model = out->views;
    for (size_t i = 0; i < GK_COUNT(steps) && !recovery.status; i++)
        steps[i](&recovery);
    gk_metadata_free(&recovery.draft.metadata);
    gk_buffer_free(&recovery.draft.tensors);
    json_decref(recovery.draft.config);
    json_decref(recovery.draft.settings);
    json_decref(recovery.draft.places);
    json_decref(recovery.settings);
    gk_folder_free(&original);
    return recovery.status;
}
