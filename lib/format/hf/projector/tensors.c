#include "format/hf/projector/tensors.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"
#include "model/bounds.h"
#include "model/weight_view.h"

struct listing {
    struct gk_draft *draft;
    const uint64_t *sizes;
    json_t *stored, *unused; /* the tower's tensors: each one's index in the model, by its plain name */
};

struct name {
    char text[GK_MAX_NAME_BYTES + 1];
};

/* Versions of transformers nest a tower in different modules. */
static struct name plain_name(const char *stored)
{
    struct name name;
    char *at;

    snprintf(name.text, sizeof name.text, "%s", stored);
    for (const char *const *part = GK_WORDS("language_model.", "vision_model.", "model."); *part; part++)
        if ((at = strstr(name.text, *part)))
            memmove(at, at + strlen(*part), strlen(at + strlen(*part)) + 1);
    return name;
}

/* SigLIP's head is for another task. */
static bool is_of_tower(struct gk_text name)
{
    return gk_text_starts_with(name, "visual.") || gk_text_starts_with(name, "multi_modal_projector.") ||
           (gk_text_starts_with(name, "vision_tower.") && !gk_text_starts_with(name, "vision_tower.head."));
}

static void list_stored(struct listing *listing)
{
    struct gk_draft *draft = listing->draft;

    for (size_t i = 0; i < draft->model->tensor_count && !draft->status; i++) {
        struct name name = plain_name(draft->model->tensors[i]->name.bytes);
        struct gk_text text = gk_text_of(name.text);

        if (!is_of_tower(text) || gk_text_ends_with(text, "inv_freq") ||
            gk_text_ends_with(text, "position_ids"))
            continue;
        if (json_object_get(listing->stored, name.text))
            gk_refuse_tensor(draft, GK_EFORMAT, draft->model->tensors[i],
                             "is there under two names; remove one");
        if (json_object_set_new(listing->stored, name.text, json_integer((json_int_t)i)))
            gk_draft_try(draft, gk_fail_memory(draft->err));
    }
    if (!(listing->unused = json_copy(listing->stored)))
        gk_draft_try(draft, gk_fail_memory(draft->err));
}

static struct name fill_in(const char *pattern, uint32_t number, const char *suffix)
{
    const char *mark = strchr(pattern, '#');
    struct name name;

    if (mark)
        snprintf(name.text, sizeof name.text, "%.*s%" PRIu32 "%s%s", (int)(mark - pattern), pattern, number,
                 mark + 1, suffix);
    else
        snprintf(name.text, sizeof name.text, "%s%s", pattern, suffix);
    return name;
}

/* A convolution is [outputs, colours, frames, patch, patch], or has no axis for its one frame. */
static bool has_shape(const struct listing *listing, const struct gk_tensor *tensor, enum gk_tower_size rows,
                      enum gk_tower_size cols)
{
    uint64_t patch = gk_setting_size(listing->draft, "patch_size");

    if (cols == GK_PATCH_WEIGHTS ? tensor->rank < 4 || tensor->rank > 5 || tensor->shape[0] != patch ||
                                       tensor->shape[1] != patch || tensor->shape[tensor->rank - 2] != 3
                                 : tensor->rank != (cols ? 2 : 1))
        return false;
    return tensor->shape[tensor->rank - 1] == listing->sizes[rows] &&
           tensor->weights / listing->sizes[rows] == listing->sizes[cols];
}

/* Keeps part WHICH of every COUNT, each of LENGTH weights, and gives what is left that shape. */
static void keep_part(struct gk_draft *draft, struct gk_tensor *tensor, uint64_t length, uint64_t which,
                      uint64_t count, uint32_t rank, const uint64_t *shape)
{
    uint64_t cols = shape[0], rows = length / cols;

    gk_draft_try(draft, gk_view_reshape(draft->model, tensor, 2, (uint64_t[]){ cols, tensor->weights / cols },
                                        draft->err));
    gk_draft_try(draft, gk_view_pick(draft->model, tensor, count * rows, which * rows, rows, draft->err));
    gk_draft_try(draft, gk_view_reshape(draft->model, tensor, rank, shape, draft->err));
}

static void take_step(const struct listing *listing, struct gk_tensor *tensor, enum gk_tower_step step)
{
    uint64_t width = listing->sizes[GK_TOWER_WIDTH], patch = tensor->shape[0];

    if (step == GK_FIRST_FRAME || step == GK_SECOND_FRAME)
        keep_part(listing->draft, tensor, patch * patch, step - GK_FIRST_FRAME, 2, 4,
                  (uint64_t[]){ patch, patch, 3, width });
    else if (step >= GK_FIRST_THIRD && step <= GK_LAST_THIRD)
        keep_part(listing->draft, tensor, tensor->weights / 3, step - GK_FIRST_THIRD, 3, tensor->rank,
                  (uint64_t[]){ width, width });
}

/* llama.cpp has only F32 for what it does not multiply as a matrix, or first transposes. */
static bool needs_f32(const struct gk_tower_rule *rule, const struct gk_tensor *tensor)
{
    return tensor->rank != 2 || rule->rows == GK_POSITIONS || rule->cols == GK_TEXT_WIDTH ||
           tensor->type_id == GK_TYPE_F64;
}

static void add_tensor(struct listing *listing, const struct gk_tower_rule *rule, uint32_t their_number,
                       uint32_t our_number, const char *suffix)
{
    struct gk_draft *draft = listing->draft;
    struct name theirs = fill_in(rule->theirs, their_number, suffix);
    const json_t *index = json_object_get(listing->stored, theirs.text);

    if (!index)
        gk_draft_fail(draft, GK_EFORMAT, "%s: has no tensor %s for its projector; download the model again",
                      draft->folder->path, theirs.text);
    if (draft->status)
        return;
    json_object_del(listing->unused, theirs.text);

    struct gk_tensor tensor = *draft->model->tensors[json_integer_value(index)];
    if (tensor.type->kind != GK_KIND_FLOAT ||
        !has_shape(listing, &tensor, rule->rows, *suffix == 'b' ? GK_NO_AXIS : rule->cols))
        gk_refuse_tensor(draft, GK_EFORMAT, &tensor,
                         "its type or shape does not suit " GK_CONFIG "; one is from another model");
    if (draft->status)
        return;
    take_step(listing, &tensor, rule->step);
    if (needs_f32(rule, &tensor))
        gk_draft_try(draft, gk_view_map(draft->model, &tensor,
                                        (struct gk_map){ .shift = rule->step == GK_PLUS_ONE, .factor = 1 },
                                        draft->err));
    gk_add_tensor(draft, fill_in(rule->ours, our_number, suffix).text, tensor);
}

static void add_set(struct listing *listing, const struct gk_tower_rule *rule, uint32_t theirs, uint32_t ours)
{
    for (; rule->theirs; rule++) {
        bool has_bias = gk_text_ends_with(gk_text_of(rule->theirs), ".");

        add_tensor(listing, rule, theirs, ours, has_bias ? "weight" : "");
        if (has_bias)
            add_tensor(listing, rule, theirs, ours, "bias");
    }
}

/* transformers numbers these by their place in a list, and llama.cpp by the block that feeds them. */
static void add_deepstack(struct listing *listing, const struct gk_tower_rule *set)
{
    struct gk_draft *draft = listing->draft;
    const json_t *blocks = gk_setting(draft, "deepstack_visual_indexes");
    uint8_t is_deepstack[GK_MAX_BLOCKS] = { 0 };

    for (uint32_t i = 0, block; i < json_array_size(blocks) && !draft->status; i++) {
        if (!gk_json_u32(json_array_get(blocks, i), &block) || block >= draft->blocks ||
            is_deepstack[block]++)
            gk_refuse_value(draft, "deepstack_visual_indexes");
        else
            add_set(listing, set, i, block);
    }
    gk_put_array(draft, "vision.is_deepstack_layers", GK_VALUE_BOOL, is_deepstack, draft->blocks);
}

void gk_draft_tower(struct gk_draft *draft, const struct gk_tower *tower,
                    const uint64_t sizes[GK_TOWER_SIZES])
{
    struct listing listing = { draft, sizes, json_object(), NULL };

    list_stored(&listing);
    add_set(&listing, tower->top, 0, 0);
    for (uint32_t block = 0; block < draft->blocks; block++)
        add_set(&listing, tower->block, block, block);
    if (tower->deepstack)
        add_deepstack(&listing, tower->deepstack);

    const json_t *index = json_object_iter_value(json_object_iter(listing.unused));
    if (index)
        gk_refuse_tensor(draft, GK_EUNSUPPORTED, draft->model->tensors[json_integer_value(index)],
                         "has no place in llama.cpp's %s, which would be another model without it; use an "
                         "unchanged release",
                         tower->type);
    json_decref(listing.stored);
    json_decref(listing.unused);
}
