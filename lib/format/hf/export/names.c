#include "format/hf/export/names.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/export/check.h"
#include "format/hf/family/match.h"
#include "format/hf/family/steps.h"
#include "model/bounds.h"
#include "model/view.h"

struct naming {
    struct gk_recovery *recovery;
    json_t *places; /* the index of each of the folder's tensors by its name */
    json_t *named;  /* the model's tensors that have theirs */
    enum gk_stack stack;
    uint32_t block;
};

/* A tensor's share of the one that a step makes it from. Shares add up along AXIS. */
struct share {
    uint32_t rank, axis;
    uint64_t shape[GK_MAX_RANK];
};

/* A GGUF file may leave out a last size of 1. */
static uint32_t rank_of(const struct gk_tensor *tensor)
{
    for (const char *const *end = GK_WORDS("_inp_shexp.weight", "token_types.weight", "cls.output.weight");
         *end; end++)
        if (gk_text_ends_with(tensor->name, *end))
            return 2;
    return tensor->rank;
}

/* Only a step that changes the shape needs a line here. Where the weights go is traced through its views. */
static struct share share_of(struct gk_draft *draft, gk_step_fn *step, const struct gk_tensor *tensor)
{
    uint64_t cols = tensor->shape[0], rows = tensor->shape[1], slices = tensor->shape[2];
    bool is_alternate = step == gk_step_even_columns || step == gk_step_odd_columns;
    uint32_t rank = rank_of(tensor);

    if ((step == gk_step_transpose && rank > 1) || (is_alternate && rank > 2))
        return (struct share){ rank, 0, { rows, cols, slices } };
    if ((step == gk_step_flatten_kernel || step == gk_step_tile_kernel) && rank > 1)
        return (struct share){ 3, 0, { cols, 1, rows } };
    if (step == gk_step_column || step == gk_step_decay_column || step == gk_step_group_norm)
        return (struct share){ 1, 0, { tensor->weights } };
    if (step == gk_step_latent_keys)
        return (struct share){ 2, 1, { rows, cols * slices } };
    if (step == gk_step_latent_values)
        return (struct share){ 2, 1, { cols, rows * slices } };
    if (step == gk_step_cut_positions)
        rows += (uint64_t)gk_setting_count(draft, "pad_token_id", 1) + 1;
    return (struct share){ rank, !is_alternate, { cols, rows, slices } };
}

/* Vectors of a class's own, such as a router's correction, lose too much in 16 bits. */
static const struct gk_type *type_for(const struct gk_recovery *recovery, struct gk_text name, uint32_t rank)
{
    bool is_plain = rank > 1 || gk_text_ends_with(name, ".weight") || gk_text_ends_with(name, ".bias");

    return is_plain ? recovery->type : gk_type_by_id(GK_TYPE_F32);
}

static void add_share(struct naming *naming, const char *name, struct share share)
{
    struct gk_recovery *recovery = naming->recovery;
    struct gk_contents *contents = recovery->contents;
    const json_t *place = json_object_get(naming->places, name);
    size_t index = place ? (size_t)json_integer_value(place) : json_object_size(naming->places);
    struct gk_tensor *tensor = gk_contents_tensor(contents, index);

    if (tensor) {
        tensor->shape[share.axis] += share.shape[share.axis];
        gk_set_shape(tensor, tensor->rank, tensor->shape);
        return;
    }
    if (index == GK_MAX_TENSORS) {
        gk_recovery_fail(recovery, GK_ELIMIT, "the folder would exceed the limit of %zu tensors", index);
        return;
    }

    char *copy = gk_model_allocate(contents->views, strlen(name) + 1);
    if (!copy || !(tensor = gk_buffer_extend(&contents->tensors, sizeof *tensor))) {
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
        return;
    }
    *tensor = (struct gk_tensor){ .name = gk_text_of(memcpy(copy, name, strlen(name) + 1)), .offset = index };
    tensor->type = type_for(recovery, tensor->name, share.rank);
    tensor->type_id = tensor->type->id;
    gk_set_shape(tensor, share.rank, share.shape);
    gk_set_member(recovery, naming->places, name, json_integer((json_int_t)index));
}

static const char *suffix_of(const struct gk_name_rule *rule, const char *suffix)
{
    return gk_text_ends_with(gk_text_of(rule->theirs), ".") ? suffix : "";
}

static void add_shares(struct naming *naming, const struct gk_name_rule *rule, const char *suffix,
                       const struct gk_tensor *tensor)
{
    struct gk_recovery *recovery = naming->recovery;
    struct share share = share_of(&recovery->draft, rule->step, tensor);
    bool is_stack = strchr(rule->theirs, '#');
    char name[GK_THEIR_NAME_BYTES];

    if (tensor->rank > 3 || !tensor->weights || tensor->shape[0] > GK_MAX_SIZE)
        gk_recovery_fail(recovery, GK_EFORMAT, "tensor %s: has a shape that its family cannot have",
                         tensor->name.bytes);
    share.rank = is_stack ? 2 : share.rank;
    for (uint64_t expert = 0; expert < (is_stack ? tensor->shape[2] : 1) && !recovery->status; expert++) {
        gk_their_name(&recovery->draft, recovery->root, naming->stack, naming->block, expert, rule,
                      suffix_of(rule, suffix), name);
        add_share(naming, name, share);
    }
    gk_set_member(recovery, naming->named, tensor->name.bytes, json_true());
}

/* Of the rules for one tensor, the best is one whose name the base has, and then one that the class spells.
 */
static int merit(const struct naming *naming, const struct gk_name_rule *rule, const char *suffix)
{
    const struct gk_recovery *recovery = naming->recovery;
    const struct gk_family *family = recovery->draft.family;
    struct gk_text theirs = gk_text_of(rule->theirs);
    char name[GK_THEIR_NAME_BYTES];
    int merit = !gk_text_starts_with(theirs, "mtp.") || gk_is_spelt(family, "mtp.");

    for (const char *const *word = family->saved.spellings; word && *word; word++)
        merit = gk_text_ends_with(theirs, *word) ? 2 : merit;
    gk_their_name(&recovery->draft, recovery->root, naming->stack, naming->block, 0, rule,
                  suffix_of(rule, suffix), name);
    return merit + 3 * (recovery->contents->base && gk_model_find_tensor(recovery->contents->base, name));
}

static void name_tensor(struct naming *naming, const struct gk_name_rule *first, const char *suffix)
{
    const struct gk_draft *draft = &naming->recovery->draft;
    char name[GK_OUR_NAME_BYTES], other[GK_OUR_NAME_BYTES];
    const struct gk_name_rule *best = first;

    gk_our_name(draft, naming->stack, naming->block, first, suffix, name);

    const struct gk_tensor *tensor = gk_model_find_tensor(naming->recovery->model, name);
    if (!tensor || json_object_get(naming->named, name))
        return;
    for (const struct gk_name_rule *rule = first + 1; rule->theirs; rule++) {
        if (!rule->ours)
            continue;
        gk_our_name(draft, naming->stack, naming->block, rule, suffix, other);
        if (strcmp(name, other) == 0 && merit(naming, rule, suffix) > merit(naming, best, suffix))
            best = rule;
    }
    add_shares(naming, best, suffix, tensor);
}

static void name_set(struct naming *naming, const struct gk_name_rule *set)
{
    const char *const *biases = naming->recovery->draft.family->biases;

    for (const struct gk_name_rule *rule = set; rule && rule->theirs && !naming->recovery->status; rule++) {
        if (!rule->ours)
            continue;
        name_tensor(naming, rule, "weight");
        if (biases && (**biases == '*' || gk_is_one_of(rule->ours, biases)))
            name_tensor(naming, rule, "bias");
    }
}

/* The family's rules would split it. */
static void name_whole_latent(struct naming *naming)
{
    static const struct gk_name_rule rule = { .theirs = "self_attn.kv_b_proj.", .ours = "attn_kv_b." };
    const struct gk_tensor *tensor = gk_tensor_in(naming->recovery, naming->block, "attn_kv_b.weight");

    if (tensor && !gk_tensor_in(naming->recovery, naming->block, "attn_k_b.weight"))
        add_shares(naming, &rule, "weight", tensor);
}

/* The factors of rope become settings. */
static void check_unnamed(const struct naming *naming)
{
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(naming->recovery->model, i)); i++)
        if (!json_object_get(naming->named, tensor->name.bytes) &&
            !gk_text_starts_with(tensor->name, "rope_"))
            gk_check_left_out(naming->recovery, tensor);
}

/* Experts in one tensor are published in either orientation. transformers tells which by the shape, so square
 * ones must be in its own. */
static void follow_base(struct gk_recovery *recovery)
{
    const struct gk_tensor *down = gk_tensor_in_any(recovery, "ffn_down_exps.weight");
    bool may_turn = down && down->shape[0] != down->shape[1] && 2 * down->shape[0] != down->shape[1];
    struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_contents_tensor(recovery->contents, i)); i++) {
        const struct gk_tensor *theirs = gk_model_find_tensor(recovery->contents->base, tensor->name.bytes);

        if (theirs && theirs->weights != tensor->weights)
            gk_recovery_fail(recovery, GK_EUSAGE,
                             "tensor %s has another size in %s, which is of another model",
                             tensor->name.bytes, recovery->base->path);
        else if (theirs && theirs->rank == 3 && may_turn)
            gk_set_shape(tensor, theirs->rank, theirs->shape);
    }
}

void gk_name_tensors(struct gk_recovery *recovery)
{
    struct naming naming = { recovery, json_object(), json_object(), GK_AT_TOP, 0 };
    struct gk_draft *draft = &recovery->draft;
    const struct gk_family *family = draft->family;
    uint32_t mtp_blocks = family->traits & GK_KEEPS_MTP && gk_own_count(recovery, "nextn_predict_layers", 0);

    name_set(&naming, family->top);
    for (naming.stack = GK_IN_BLOCK; naming.block < draft->blocks + mtp_blocks; naming.block++) {
        for (size_t i = 0; i < GK_MOST_SETS; i++) {
            name_set(&naming, family->always[i]);
            name_set(&naming, family->sometimes[i]);
        }
        name_whole_latent(&naming);
    }
    naming.stack = GK_IN_DECODER;
    for (naming.block = 0; family->decoder && naming.block < draft->blocks; naming.block++)
        name_set(&naming, family->decoder);
    check_unnamed(&naming);
    if (recovery->contents->base)
        follow_base(recovery);
    json_decref(naming.places);
    json_decref(naming.named);
}
