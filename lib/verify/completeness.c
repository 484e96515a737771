/* What a language model must have for llama.cpp, beyond a sound file: its layers, its tokenizer, and keys of
 * the right types. */
#include <stdlib.h>
#include <string.h>

#include "arch/keys.h"
#include "base/error.h"
#include "base/text.h"
#include "verify/steps.h"

static void check_key(const struct gk_verification *verification, const struct gk_facts *facts,
                      const struct gk_key *key)
{
    const struct gk_known_key *known = gk_known_key_of(facts, key->name.bytes);
    enum gk_value_type type = key->value.type;
    uint64_t id, tokens;

    /* An architecture that is not known may have any of its numbers by layer. */
    if (!known || (type == GK_VALUE_ARRAY && (known->traits & GK_KEY_PER_LAYER || !facts->known->name)))
        return;
    if (type != known->type)
        gk_report_add(verification->report, GK_FAULT_LOADING, key->name,
                      "%s: key %s: llama.cpp cannot load it as %s, only as %s",
                      gk_verified_path(verification), key->name.bytes, gk_value_type_name(type),
                      gk_value_type_name(known->type));
    else if (known->traits & GK_KEY_TOKEN_ID && gk_value_unsigned(key->value, &id) && id != UINT32_MAX &&
             (tokens = gk_vocabulary_size(facts, gk_model_metadata(facts->model))) && id >= tokens)
        gk_report_warn(verification->report,
                       "key %s: there is no token %" PRIu64 ", so llama.cpp takes its own default",
                       key->name.bytes, id);
}

static void check_tokenizer(const struct gk_verification *verification, const struct gk_facts *facts)
{
    const struct gk_metadata *keys = gk_model_metadata(facts->model);
    const char *missing = !gk_metadata_find(keys, GK_KEY_TOKENIZER) ? GK_KEY_TOKENIZER
                          : !gk_needs_tokens(keys)                  ? NULL
                          : !gk_metadata_find(keys, GK_KEY_TOKENS)  ? GK_KEY_TOKENS
                                                                    : NULL;

    if (missing)
        gk_report_add(verification->report, GK_FAULT_LOADING, gk_text_of(missing),
                      "%s: key %s: is missing, and llama.cpp cannot load a model without its tokenizer",
                      gk_verified_path(verification), missing);
}

/* Some models have layers that do nothing, and list a width of 0 for them. */
static void excuse_empty_layers(const struct gk_facts *facts, bool *present, size_t count)
{
    const struct gk_key *key =
        gk_model_find_key(facts->model, gk_architecture_key(facts, "feed_forward_length").text);
    struct gk_array widths;
    struct gk_value element;
    uint64_t width;

    if (!key || !gk_value_array(key->value, &widths))
        return;
    for (size_t layer = 0; layer < count && gk_array_next(&widths, &element); layer++)
        present[layer] |= gk_value_unsigned(element, &width) && !width;
}

static void check_layers(const struct gk_verification *verification, const struct gk_facts *facts)
{
    const struct gk_model *model = facts->model;
    size_t count = facts->layers <= model->tensor_count ? facts->layers : model->tensor_count + 1, first = 0;
    bool *present = calloc(count + 1, sizeof *present);
    uint64_t drafts = 0, lowest = UINT64_MAX;

    if (!present) {
        verification->report->lost = true;
        return;
    }
    for (size_t i = 0; i < model->tensor_count; i++) {
        long layer = gk_layer_of(model->tensors[i]->name);

        if (layer >= 0 && (size_t)layer < count)
            present[layer] = true;
        if (layer >= 0 && (uint64_t)layer < lowest)
            lowest = (uint64_t)layer;
    }
    excuse_empty_layers(facts, present, count);
    while (present[first])
        first++;
    free(present);

    /* Layers may be named otherwise, as T5's are; and a file may have the draft layers alone. */
    gk_metadata_unsigned(gk_model_metadata(model), gk_architecture_key(facts, "nextn_predict_layers").text,
                         &drafts);
    if (first < count && lowest != UINT64_MAX && !(drafts && lowest + drafts == facts->layers))
        gk_report_add(verification->report, GK_FAULT_LOADING, gk_text_of(""),
                      "%s: layer %zu has no tensor, and llama.cpp cannot load fewer than the %" PRIu32
                      " layers that block_count states",
                      gk_verified_path(verification), first, facts->layers);
}

void gk_verify_completeness(const struct gk_verification *verification, const struct gk_facts *facts)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_model_key(facts->model, i)); i++)
        check_key(verification, facts, key);
    /* Without an embedding it is an adapter, a projector or an excerpt. */
    if (!facts->layers || !gk_model_find_tensor(facts->model, "token_embd.weight"))
        return;
    check_tokenizer(verification, facts);
    check_layers(verification, facts);
}
