#include "format/hf/family/tensors.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/family/match.h"
#include "format/hf/json.h"
#include "model/packed/view.h"
#include "model/weight_view.h"

#define EMBEDDING "token_embd.weight"
#define HEAD "output.weight"
#define COMPARED_BYTES ((uint64_t)1 << 18)

static bool are_alike(const struct gk_tensor *a, const struct gk_tensor *b)
{
    return a->type == b->type && memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

static bool are_equal(struct gk_draft *draft, const struct gk_tensor *a, const struct gk_tensor *b)
{
    uint64_t row_bytes = a->bytes / a->rows, step = COMPARED_BYTES / row_bytes + 1;
    struct gk_reader readers[2] = { 0 };
    uint8_t *rows = malloc(2 * step * row_bytes);
    bool equal = rows && are_alike(a, b);

    if (!rows)
        gk_draft_try(draft, gk_fail_memory(draft->err));
    for (uint64_t row = 0; equal && row < a->rows; row += step) {
        struct gk_window window = { row, 0, (uint32_t)GK_MIN(step, a->rows - row), (uint32_t)a->shape[0] };

        gk_draft_try(draft, gk_tensor_read(draft->model, a, window, &readers[0], rows, draft->err));
        gk_draft_try(
            draft, gk_tensor_read(draft->model, b, window, &readers[1], rows + step * row_bytes, draft->err));
        equal = !draft->status && memcmp(rows, rows + step * row_bytes, window.rows * row_bytes) == 0;
    }
    gk_reader_close(&readers[0]);
    gk_reader_close(&readers[1]);
    free(rows);
    return equal;
}

static void map(struct gk_draft *draft, struct gk_tensor *tensor, float shift)
{
    gk_draft_try(
        draft, gk_view_map(draft->model, tensor, (struct gk_map){ .shift = shift, .factor = 1 }, draft->err));
}

/* Some experts of a quantized model may have been left as floats. */
static void stack_experts(struct gk_draft *draft, const struct gk_match *matches, size_t count,
                          struct gk_tensor *out)
{
    const struct gk_tensor *first = matches->source;
    struct gk_tensor *sources = calloc(count, sizeof *sources);
    bool has_packed = false;

    if (!sources)
        gk_draft_try(draft, gk_fail_memory(draft->err));
    for (size_t i = 0; i < count; i++)
        has_packed |= gk_packing_of_view(matches[i].source) != NULL;
    for (size_t i = 0; sources && i < count; i++) {
        sources[i] = *matches[i].source;
        if (has_packed && sources[i].type_id != GK_TYPE_F32)
            map(draft, &sources[i], 0);
        if (matches[i].expert != i)
            gk_refuse_tensor(draft, GK_EFORMAT, &sources[i],
                             "stands where expert %zu should; download the model again", i);
        if (sources[i].rank != 2 || !are_alike(sources, &sources[i]))
            gk_refuse_tensor(draft, GK_EFORMAT, &sources[i], "is not a matrix of the type and shape of %s",
                             first->name.bytes);
    }
    gk_draft_try(draft, gk_view_join(draft->model, sources, count, out, draft->err));
    gk_draft_try(draft, gk_view_reshape(draft->model, out, 3,
                                        (uint64_t[]){ first->shape[0], first->rows, count }, draft->err));
    free(sources);
}

bool gk_needs_f32(struct gk_text name, const struct gk_tensor *tensor)
{
    for (const char *const *part = GK_WORDS("_norm.", "ffn_gate_inp", "position_embd.", "token_types.",
                                            "ssm_conv1d.", "shortconv.conv.", "indexer.proj.", "attn_rel_b.");
         *part; part++)
        if (gk_text_contains(name, *part))
            return true;
    return tensor->rank < 2 || !gk_text_ends_with(name, ".weight") || tensor->type_id == GK_TYPE_F64;
}

static void check_source(struct gk_draft *draft, const struct gk_tensor *source)
{
    if (!source->type || source->type->kind != GK_KIND_FLOAT)
        gk_refuse_tensor(draft, GK_EUNSUPPORTED, source,
                         "holds integers, as a quantized model does; use the model's BF16 release");
    if (!source->weights || source->rank > 3 || source->shape[0] > GK_MAX_SIZE)
        gk_refuse_tensor(draft, GK_EFORMAT, source,
                         "its shape does not suit " GK_CONFIG "; one is from another model");
}

/* All the matches have one name: they are experts, or copies of a tied tensor. */
static void make_tensor(struct gk_draft *draft, const struct gk_match *matches, size_t count)
{
    struct gk_text name = gk_text_of(matches->name);
    struct gk_tensor tensor = *matches->source;

    for (size_t i = 0; i < count; i++)
        check_source(draft, matches[i].source);
    if (matches->expert != GK_NO_EXPERT)
        stack_experts(draft, matches, count, &tensor);
    for (size_t i = 1; matches->expert == GK_NO_EXPERT && i < count && !draft->status; i++)
        if (!are_equal(draft, &tensor, matches[i].source))
            gk_refuse_tensor(draft, GK_EUNSUPPORTED, &tensor,
                             "differs from %s, but llama.cpp has one %s for both",
                             matches[i].source->name.bytes, name.bytes);
    if (draft->family->traits & GK_NORMS_FROM_ZERO && gk_text_ends_with(name, "norm.weight") &&
        !gk_text_ends_with(name, "ssm_norm.weight"))
        map(draft, &tensor, 1);
    if (matches->rule->step && !draft->status)
        matches->rule->step(draft, &tensor);
    if (tensor.type_id != GK_TYPE_F32 && gk_needs_f32(name, &tensor))
        map(draft, &tensor, 0);
    tensor.rank = GK_MAX(tensor.rank, 1);
    gk_add_tensor(draft, name.bytes, tensor);
}

static int by_name_then_expert(const void *a, const void *b)
{
    const struct gk_match *first = a, *second = b;
    int order = strverscmp(first->name, second->name);

    if (order || first->expert != second->expert)
        return order ? order : GK_COMPARE(first->expert, second->expert);
    return gk_text_compare(first->source->name, second->source->name);
}

void gk_sort_matches(struct gk_match *matches, size_t count)
{
    if (count)
        qsort(matches, count, sizeof *matches, by_name_then_expert);
}

void gk_make_tensors(struct gk_draft *draft, struct gk_match *matches, size_t count)
{
    gk_sort_matches(matches, count);
    for (size_t first = 0, end; first < count && !draft->status; first = end) {
        for (end = first + 1; end < count && strcmp(matches[end].name, matches[first].name) == 0;)
            end++;
        make_tensor(draft, matches + first, end - first);
    }
}

static void remove_tensor(struct gk_draft *draft, const char *name)
{
    struct gk_tensor *gone = (struct gk_tensor *)gk_drafted(draft, name);
    struct gk_tensor *last = (struct gk_tensor *)(draft->tensors.bytes + draft->tensors.size) - 1;

    json_integer_set(json_object_get(draft->places, last->name.bytes),
                     gone - (struct gk_tensor *)draft->tensors.bytes);
    json_object_del(draft->places, name);
    *gone = *last;
    draft->tensors.size -= sizeof *last;
}

/* Models for embeddings often keep the class of the language model that they were tuned from. */
static bool predicts_tokens(struct gk_draft *draft)
{
    struct gk_text class_name = gk_text_of(draft->class_name);
    const struct gk_input *modules = NULL;

    gk_draft_try(draft, gk_folder_find(draft->folder, "modules.json", &modules, draft->err));
    return !modules && (!gk_text_ends_with(class_name, "Model") || gk_text_contains(class_name, "LMHead"));
}

/* Without a head, llama.cpp takes the embedding for one in silence. A tied head may be stored all the same,
 * and may have been trained apart since. */
static void settle_head(struct gk_draft *draft)
{
    bool is_tied = gk_setting_flag(draft, "tie_word_embeddings", false) ||
                   gk_json_flag(draft->config, "tie_word_embeddings", false);
    unsigned traits = draft->family->traits;

    if (is_tied && !gk_drafted(draft, EMBEDDING) && gk_drafted(draft, HEAD))
        gk_add_tensor(draft, EMBEDDING, *gk_drafted(draft, HEAD));

    const struct gk_tensor *embedding = gk_drafted(draft, EMBEDDING), *head = gk_drafted(draft, HEAD);
    if (!embedding || traits & GK_ENCODER || draft->status)
        return;
    if (head && is_tied && !(traits & GK_NEEDS_HEAD) && are_equal(draft, embedding, head))
        remove_tensor(draft, HEAD);
    else if (head && traits & GK_REFUSES_HEAD)
        gk_draft_fail(draft, GK_EUNSUPPORTED,
                      "%s: lm_head.weight is not tied to the embedding, as llama.cpp's %s needs",
                      draft->folder->path, draft->family->architecture);
    else if (!head && !is_tied && predicts_tokens(draft))
        gk_draft_fail(
            draft, GK_EFORMAT,
            "%s: has no lm_head.weight, and tie_word_embeddings is not true; download the model again",
            draft->folder->path);
    else if (!head && traits & GK_NEEDS_HEAD)
        gk_add_tensor(draft, HEAD, *embedding);
}

void gk_draft_tensors(struct gk_draft *draft)
{
    struct gk_buffer matches = { 0 };

    gk_match_tensors(draft, &matches);
    gk_make_tensors(draft, (struct gk_match *)matches.bytes, matches.size / sizeof(struct gk_match));
    gk_buffer_free(&matches);
    settle_head(draft);
}
