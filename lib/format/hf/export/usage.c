#include "format/hf/export/usage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/export/base.h"
#include "format/hf/json.h"
#include "format/hf/vocab/roles.h"

#define TEMPLATE "tokenizer.chat_template"
#define GENERATION "generation_config.json"
#define MOST_NAME_BYTES 200
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static void add_template(struct gk_recovery *recovery, const struct gk_key *key, const char *name)
{
    struct gk_text text;

    if (!gk_value_text(key->value, &text) || !text.size || recovery->status)
        return;
    if (!gk_is_utf8(text) || memchr(text.bytes, 0, text.size))
        gk_recovery_fail(recovery, GK_EFORMAT, "key %s is not a text in UTF-8; mend it with --set-file",
                         key->name.bytes);
    else
        recovery->status = gk_contents_add_file(recovery->contents, name, strndup(text.bytes, text.size),
                                                text.size, recovery->err);
}

/* Publishers mend templates, so the model's replace a base's. A reranker's is for llama.cpp alone. */
static void add_templates(struct gk_recovery *recovery)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_model_key(recovery->model, i)); i++) {
        char file[MOST_NAME_BYTES + 64];

        if (gk_text_is(key->name, TEMPLATE))
            add_template(recovery, key, "chat_template.jinja");
        if (!gk_text_starts_with(key->name, TEMPLATE ".") || gk_text_is(key->name, TEMPLATE ".rerank"))
            continue;

        const char *name = key->name.bytes + strlen(TEMPLATE ".");
        size_t size = strspn(name, NAME_CHARACTERS);
        if (!size || size > MOST_NAME_BYTES || size != key->name.size - strlen(TEMPLATE "."))
            gk_recovery_fail(recovery, GK_EFORMAT, "key %s cannot name a file; drop it with --remove",
                             key->name.bytes);
        snprintf(file, sizeof file, "additional_chat_templates/%.200s.jinja", name);
        add_template(recovery, key, file);
    }
}

static bool is_known_stop(const struct gk_stored_token *token)
{
    char text[64] = { 0 };

    if (token->type == GK_TOKEN_NORMAL || token->text.size >= sizeof text)
        return false;
    memcpy(text, token->text.bytes, token->text.size);
    return gk_is_known_stop(text);
}

static void add_stop(struct gk_recovery *recovery, json_t *stops, uint32_t id)
{
    for (size_t i = 0; i < json_array_size(stops); i++)
        if (json_integer_value(json_array_get(stops, i)) == id)
            return;
    if (id != GK_NO_TOKEN)
        gk_add_element(recovery, stops, json_integer(id));
}

/* llama.cpp stops at more than the keys name. Those of a base are its publisher's whole list. */
static void set_stops(struct gk_recovery *recovery, const struct gk_tokens *tokens, json_t *generation)
{
    json_t *listed = gk_json_get(generation, "eos_token_id"), *stops = json_array(), *stop;

    for (size_t i = 0; (stop = gk_json_item(listed, i)); i++)
        gk_add_element(recovery, stops, json_incref(stop));
    for (size_t role = GK_ROLE_EOS; role <= GK_ROLE_EOM; role++)
        add_stop(recovery, stops, tokens->roles[role]);
    for (uint32_t id = 0; !listed && id < tokens->count; id++)
        if (is_known_stop(&tokens->all[id]))
            add_stop(recovery, stops, id);
    if (json_array_size(stops))
        gk_set_member(recovery, generation, "eos_token_id",
                      json_incref(json_array_size(stops) > 1 ? stops : json_array_get(stops, 0)));
    json_decref(stops);
}

static json_t *new_generation(struct gk_recovery *recovery, const struct gk_tokens *tokens)
{
    static const char *const sampling[][2] = { { "general.sampling.temp", "temperature" },
                                               { "general.sampling.top_k", "top_k" },
                                               { "general.sampling.top_p", "top_p" },
                                               { "general.sampling.min_p", "min_p" } };
    json_t *generation = json_object();
    double number;

    if (tokens->roles[GK_ROLE_BOS] != GK_NO_TOKEN)
        gk_set_member(recovery, generation, "bos_token_id", json_integer(tokens->roles[GK_ROLE_BOS]));
    if (tokens->roles[GK_ROLE_PAD] != GK_NO_TOKEN)
        gk_set_member(recovery, generation, "pad_token_id", json_integer(tokens->roles[GK_ROLE_PAD]));
    if (recovery->draft.family->decoder)
        gk_set_member(recovery, generation, "decoder_start_token_id",
                      json_integer((json_int_t)gk_key_count(&recovery->draft, "decoder_start_token_id")));
    for (size_t i = 0; i < GK_COUNT(sampling); i++) {
        const struct gk_key *key = gk_model_find_key(recovery->model, sampling[i][0]);

        if (!key || !gk_number_at(key->value, 0, &number) || number < 0 || number > INT32_MAX)
            continue;
        if (i == 0 && number == 0)
            break;
        gk_set_member(recovery, generation, "do_sample", json_true());
        gk_set_member(recovery, generation, sampling[i][1],
                      i == 1 ? json_integer((json_int_t)number) : json_real(gk_shortest(number)));
    }
    return generation;
}

static void add_generation(struct gk_recovery *recovery, const struct gk_tokens *tokens)
{
    json_t *generation = recovery->base ? gk_read_base_json(recovery, GENERATION) : NULL;

    generation = generation ? generation : new_generation(recovery, tokens);
    set_stops(recovery, tokens, generation);
    gk_add_json_file(recovery, GENERATION, generation);
}

/* For sentence-transformers. TYPE is llama.cpp's number. */
static void add_pooling(struct gk_recovery *recovery, uint32_t type)
{
    gk_add_json_file(recovery, "modules.json",
                     json_pack("[{si ss ss ss} {si ss ss ss}]", "idx", 0, "name", "0", "path", "", "type",
                               "sentence_transformers.models.Transformer", "idx", 1, "name", "1", "path",
                               "1_Pooling", "type", "sentence_transformers.models.Pooling"));
    gk_add_json_file(recovery, "1_Pooling/" GK_CONFIG,
                     json_pack("{sI sb sb sb}", "word_embedding_dimension",
                               (json_int_t)gk_key_count(&recovery->draft, "embedding_length"),
                               "pooling_mode_mean_tokens", type == 1, "pooling_mode_cls_token", type == 2,
                               "pooling_mode_lasttoken", type == 3));
}

void gk_recover_usage(struct gk_recovery *recovery, const struct gk_tokens *tokens)
{
    uint32_t pooling = gk_own_count(recovery, "pooling_type", 0);

    add_templates(recovery);
    if (!(recovery->draft.family->traits & GK_ENCODER))
        add_generation(recovery, tokens);
    if (pooling >= 1 && pooling <= 3 && !gk_contents_find_file(recovery->contents, "modules.json"))
        add_pooling(recovery, pooling);
}
