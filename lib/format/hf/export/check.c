#include "format/hf/export/check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/family/computed.h"
#include "format/hf/family/match.h"
#include "model/weight_view.h"

/* These change no result, or only repeat what the tensors and other keys say. */
#define IDLE_KEYS                                                                                     \
    GK_WORDS("vocab_size", "context_length", "feed_forward_length", "expert_feed_forward_length",     \
             "expert_shared_feed_forward_length", "expert_shared_count", "leading_dense_block_count", \
             "block_count", "nextn_predict_layers", "pooling_type", "classifier.output_labels",       \
             "classifier.pooling_type", "tensor_data_layout", "attention.recurrent_layers",           \
             "attention.indexer.types", GK_FOLDED_SCALE, "rope.scale_linear",                         \
             "rope.scaling.yarn_attn_factor")

/* Converters write these whenever a configuration has them, and llama.cpp reads them only where we write them
 * too. */
#define UNREAD_KEYS                                                                                          \
    GK_WORDS("attention.layer_norm_epsilon", "attention.layer_norm_rms_epsilon", "attention.sliding_window", \
             "attention.sliding_window_pattern", "rope.freq_base_swa", "rope.scaling.finetuned",             \
             "rope.scaling.original_context_length", "rope.scaling.yarn_beta_fast",                          \
             "rope.scaling.yarn_beta_slow", "expert_group_count", "expert_group_used_count",                 \
             "expert_gating_func")

static bool are_close(double a, double b)
{
    return fabs(a - b) <= 1e-5 * fabs(a);
}

static bool is_list(struct gk_value value)
{
    return value.type == GK_VALUE_ARRAY;
}

/* A block without attention has 0 heads in a list, but not where one number stands for all. */
static bool are_same(const struct gk_recovery *recovery, struct gk_value own, struct gk_value again)
{
    bool are_lists = is_list(own) && is_list(again);
    double a, b;

    if (!gk_number_at(own, 0, &a) || !gk_number_at(again, 0, &b))
        return own.size == again.size && memcmp(own.bytes, again.bytes, own.size) == 0;
    for (uint32_t i = 0;
         i < GK_MAX(recovery->blocks, 4) && gk_number_at(own, i, &a) && gk_number_at(again, i, &b); i++)
        if (!are_close(a, b) && (are_lists || (is_list(own) ? a : is_list(again) ? b : 1) != 0))
            return false;
    return true;
}

/* As SmolLM3 does. */
static bool skips_every_fourth(struct gk_value list)
{
    double turns;

    for (uint32_t block = 0; block < GK_MAX_BLOCKS && gk_number_at(list, block, &turns); block++)
        if (turns != (block % 4 != 3))
            return false;
    return true;
}

static bool is_neutral(const char *name, struct gk_value value)
{
    struct gk_text text;
    double number;

    if (gk_value_text(value, &text))
        return gk_text_is(text, "none");
    if (strcmp(name, "attention.rope_pattern") == 0)
        return skips_every_fourth(value);
    if (is_list(value) || !gk_number_at(value, 0, &number))
        return false;
    if (gk_is_one_of(name, GK_WORDS("attention.causal", "rope.scaling.yarn_truncate")))
        return number == 1;
    return number == 0 ||
           (number == 1 && gk_is_one_of(name, GK_WORDS("rope.scaling.factor", "rope.scaling.attn_factor",
                                                       "expert_weights_scale")));
}

static bool is_passed_over(const struct gk_recovery *recovery, const char *name, const struct gk_key *key,
                           const struct gk_key *again)
{
    if (gk_is_one_of(name, IDLE_KEYS))
        return true;
    if (recovery->draft.family->traits & GK_NO_ROPE && !again &&
        gk_text_starts_with(gk_text_of(name), "rope."))
        return true;
    if (gk_has_whole_latent(recovery) &&
        gk_is_one_of(name,
                     GK_WORDS("attention.head_count_kv", "attention.key_length", "attention.value_length")))
        return true;
    if (strcmp(name, "attention.rope_pattern") == 0 && strcmp(recovery->architecture, "smollm3") != 0)
        return false;
    if (again)
        return is_list(key->value) != is_list(again->value) &&
               strcmp(name, "attention.sliding_window_pattern") == 0;
    return gk_text_starts_with(gk_text_of(name), "ssm.") || gk_is_one_of(name, UNREAD_KEYS) ||
           is_neutral(name, key->value);
}

struct shown {
    char text[64];
};

static struct shown show(const struct gk_key *key)
{
    struct shown shown = { "none" };
    struct gk_text text;
    double number;

    if (key && gk_value_text(key->value, &text))
        snprintf(shown.text, sizeof shown.text, "%.*s", (int)GK_MIN(text.size, sizeof shown.text),
                 text.bytes);
    else if (key && gk_number_at(key->value, 0, &number))
        snprintf(shown.text, sizeof shown.text, is_list(key->value) ? "[%.7g, ...]" : "%.7g", number);
    else if (key)
        snprintf(shown.text, sizeof shown.text, "no number");
    return shown;
}

/* A base may well say more than the model's keys do, but nothing else. */
void gk_compare_keys(struct gk_recovery *recovery)
{
    size_t size = strlen(recovery->architecture);
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_model_key(recovery->model, i)) && !recovery->status; i++) {
        if (!gk_text_starts_with(key->name, recovery->architecture) || key->name.bytes[size] != '.')
            continue;

        const char *name = key->name.bytes + size + 1;
        const struct gk_key *again = gk_metadata_find(&recovery->draft.metadata, key->name.bytes);
        if (is_passed_over(recovery, name, key, again) ||
            (again && are_same(recovery, key->value, again->value)))
            continue;
        if (!recovery->base && gk_text_starts_with(gk_text_of(name), GK_LOST))
            gk_ask_for_base(recovery, "the original's %s was lost in converting it", name + strlen(GK_LOST));
        else if (!recovery->base)
            gk_ask_for_base(recovery, "key %s is %s, for which %s has no known setting", key->name.bytes,
                            show(key).text, recovery->draft.class_name);
        else if (again || gk_text_starts_with(gk_text_of(name), "rope.scaling."))
            gk_recovery_fail(recovery, GK_EUSAGE,
                             "key %s is %s, where %s/" GK_CONFIG
                             " gives %s; name the folder of this very model",
                             key->name.bytes, show(key).text, recovery->base->path, show(again).text);
    }
}

/* The factors of rope are made from the settings. A base may have some that a converter lost. */
static void compare_factors(struct gk_recovery *recovery, const struct gk_tensor *made)
{
    size_t count = 0;
    const float *own = gk_read_vector(recovery, made->name.bytes, &count);
    float *again = own ? gk_model_allocate(recovery->contents->views, made->bytes) : NULL;
    struct gk_window whole = { .rows = 1, .cols = (uint32_t)made->weights };
    bool are_equal = count == made->weights;

    if (!own)
        return;
    gk_draft_try(recovery, again ? gk_tensor_read(recovery->contents->views, made, whole, NULL,
                                                  (uint8_t *)again, recovery->err)
                                 : gk_fail_memory(recovery->err));
    for (size_t i = 0; again && are_equal && i < count; i++)
        are_equal = are_close(own[i], again[i]);
    if (!are_equal && recovery->base)
        gk_recovery_fail(recovery, GK_EUSAGE,
                         "tensor %s is not what %s/" GK_CONFIG " gives; name the folder of this very model",
                         made->name.bytes, recovery->base->path);
    else if (!are_equal)
        gk_ask_for_base(recovery, "tensor %s does not show the rope_scaling that it was made from",
                        made->name.bytes);
}

static void add_transfer(struct gk_recovery *recovery, const struct gk_tensor *source,
                         const struct gk_tensor *view)
{
    struct gk_transfer transfer = { .model = recovery->model, .source = source, .view = *view };
    const struct gk_tensor *scale = gk_find_companion(recovery->model, source, "scale");

    gk_draft_try(recovery, gk_tensor_check_readable(recovery->model, source, recovery->err));
    if (!recovery->status && source->type->kind == GK_KIND_OPAQUE)
        recovery->status = gk_tensor_refuse_opaque(recovery->model, source, recovery->err);
    if (!recovery->status && source->type->kind == GK_KIND_INTEGER)
        gk_recovery_fail(recovery, GK_EUNSUPPORTED, "tensor %s: holds integers, where weights should be",
                         source->name.bytes);
    if (memcmp(source->shape, view->shape, sizeof view->shape) != 0)
        gk_recovery_fail(recovery, GK_EFORMAT, "tensor %s: its shape does not suit the model's settings",
                         source->name.bytes);

    /* llama.cpp's own converter leaves T5's norm as it was. */
    if (gk_text_is(source->name, "dec.output_norm.weight") && !gk_own_key(recovery, GK_FOLDED_SCALE))
        transfer.view = *gk_trace_weight(view, 0).tensor;

    /* Gemma 4 has a tensor of its own under the name of a scale. */
    if (source->type == gk_type_by_id(GK_TYPE_NVFP4) && gk_is_scale_of(scale, source) &&
        !gk_drafted(&recovery->draft, scale->name.bytes))
        transfer.factors = scale;
    gk_buffer_append(&recovery->contents->transfers, &transfer, sizeof transfer);
    if (recovery->contents->transfers.failed)
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
}

/* The tensor's name with OTHER in place of END; empty if it does not end so. */
static struct shown sibling(const struct gk_tensor *tensor, const char *end, const char *other)
{
    struct shown name = { "" };

    if (gk_text_ends_with(tensor->name, end) && tensor->name.size < sizeof name.text - strlen(other))
        snprintf(name.text, sizeof name.text, "%.*s%s", (int)(tensor->name.size - strlen(end)),
                 tensor->name.bytes, other);
    return name;
}

/* NVFP4's scales go into their weights, and a reranker's classifier is two rows of its head. */
static bool is_redundant(const struct gk_recovery *recovery, const struct gk_tensor *tensor)
{
    if (gk_text_ends_with(tensor->name, ".attn_kv_b.weight"))
        return gk_model_find_tensor(recovery->model, sibling(tensor, "kv_b.weight", "k_b.weight").text);
    for (const char *const *end = GK_WORDS(".scale", ".input_scale"); *end; end++) {
        const struct gk_tensor *weight =
            gk_model_find_tensor(recovery->model, sibling(tensor, *end, ".weight").text);

        if (weight && weight->type == gk_type_by_id(GK_TYPE_NVFP4) && gk_is_scale_of(tensor, weight))
            return true;
    }
    return recovery->draft.family->traits & GK_MAY_RERANK && gk_text_is(tensor->name, "cls.output.weight");
}

static bool is_dropped(const struct gk_recovery *recovery, const struct gk_tensor *tensor)
{
    uint64_t block;

    return recovery->draft.family->traits & GK_DROPS_MTP && gk_own_key(recovery, "nextn_predict_layers") &&
           gk_text_starts_with(tensor->name, "blk.") &&
           gk_scan_unsigned(tensor->name.bytes + strlen("blk."), &block) && block >= recovery->blocks;
}

void gk_check_left_out(struct gk_recovery *recovery, const struct gk_tensor *tensor)
{
    if (!is_redundant(recovery, tensor) && !is_dropped(recovery, tensor))
        gk_recovery_fail(recovery, GK_EUNSUPPORTED,
                         "tensor %s: has no place in %s, which would be another model without it",
                         tensor->name.bytes, recovery->draft.class_name);
}

static void place_tensor(struct gk_recovery *recovery, const struct gk_tensor *tensor)
{
    bool is_named = strlen(tensor->name.bytes) == tensor->name.size;
    const struct gk_tensor *view = is_named ? gk_drafted(&recovery->draft, tensor->name.bytes) : NULL;
    struct shown half = sibling(tensor, "attn_kv_b.weight", "attn_k_b.weight");
    const struct gk_tensor *keys = gk_drafted(&recovery->draft, half.text);

    if (view && gk_trace_weight(view, 0).tensor->view)
        compare_factors(recovery, view);
    else if (view)
        add_transfer(recovery, tensor, view);
    else if (keys && !gk_model_find_tensor(recovery->model, half.text))
        add_transfer(recovery, tensor,
                     gk_contents_tensor(recovery->contents, gk_trace_weight(keys, 0).tensor->offset));
    else
        gk_check_left_out(recovery, tensor);
}

void gk_compare_tensors(struct gk_recovery *recovery)
{
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(recovery->model, i)) && !recovery->status; i++)
        place_tensor(recovery, tensor);
}
