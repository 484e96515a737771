#include "format/hf/family/pooling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"
#include "model/row_view.h"

#define MODULES "modules.json"
#define RANK_POOLING 4

/* The prompt that these rerankers were trained on. */
#define RERANK_TEMPLATE                                                                                    \
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "    \
    "Instruct "                                                                                            \
    "provided. Note that the answer can only be \"yes\" or "                                               \
    "\"no\".<|im_end|>\n<|im_start|>user\n<Instruct>: Given "                                              \
    "a web search query, retrieve relevant passages that answer the query\n<Query>: {query}\n<Document>: " \
    "{document}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"

/* llama.cpp's number for the one mode that POOLING has, or 0. */
static uint32_t pooling_type(json_t *pooling)
{
    static const char *const modes[][2] = { { "mean", "pooling_mode_mean_tokens" },
                                            { "cls", "pooling_mode_cls_token" },
                                            { "lasttoken", "pooling_mode_lasttoken" } };
    uint32_t type = 0, flags = 0;
    const char *name;
    json_t *value;

    json_object_foreach(pooling, name, value)
    {
        flags += json_is_true(value) && gk_text_starts_with(gk_text_of(name), "pooling_mode_");
    }
    for (uint32_t i = 0; i < GK_COUNT(modes); i++)
        if (gk_json_is(pooling, "pooling_mode", modes[i][0]) ||
            (flags == 1 && gk_json_flag(pooling, modes[i][1], false)))
            type = i + 1;
    return type;
}

static void read_pooling(struct gk_draft *draft, const char *subfolder)
{
    json_t *pooling = NULL;
    char name[256];

    snprintf(name, sizeof name, "%.200s/" GK_CONFIG, subfolder);
    gk_draft_try(draft, gk_folder_read_json(draft->folder, name, &pooling, draft->err));
    if (pooling_type(pooling))
        gk_put_count(draft, "pooling_type", pooling_type(pooling));
    else if (!draft->status)
        gk_folder_warn(draft->folder, name, "%s, so choose one with llama.cpp's --pooling",
                       pooling ? "llama.cpp does not have its pooling mode"
                               : "is missing with its pooling mode");
    json_decref(pooling);
}

void gk_draft_pooling(struct gk_draft *draft)
{
    char *text = NULL;

    gk_draft_try(draft, gk_folder_read_text(draft->folder, MODULES, GK_MAX_MODULES_BYTES, &text, draft->err));

    json_t *modules = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !json_is_array(modules))
        gk_draft_try(draft, gk_folder_fail(draft->folder, MODULES, draft->err, GK_EFORMAT,
                                           "is not a JSON list; mend it"));
    for (size_t i = 0; i < json_array_size(modules) && !draft->status; i++) {
        const json_t *module = json_array_get(modules, i);
        struct gk_text type = gk_text_of(gk_json_text(module, "type"));

        if (gk_text_ends_with(type, ".Pooling"))
            read_pooling(draft, gk_json_text(module, "path"));
        else if (!gk_text_ends_with(type, ".Transformer") && !gk_text_ends_with(type, ".Normalize"))
            gk_folder_warn(draft->folder, MODULES,
                           "llama.cpp will not run %s, so apply that to its embeddings yourself", type.bytes);
    }
    json_decref(modules);
    free(text);
}

static void pick_token(struct gk_draft *draft, struct gk_tensor *head, const char *token)
{
    struct gk_array tokens;
    struct gk_value element;
    struct gk_text text;

    gk_value_array(gk_metadata_find(&draft->metadata, "tokenizer.ggml.tokens")->value, &tokens);
    for (uint64_t id = 0; gk_array_next(&tokens, &element); id++) {
        if (gk_value_text(element, &text) && gk_text_is(text, token)) {
            gk_draft_try(draft, gk_view_pick(draft->model, head, head->rows, id, 1, draft->err));
            return;
        }
    }
    gk_draft_fail(draft, GK_EFORMAT, "%s: is named as a reranker, but has no token '%s'", draft->folder->path,
                  token);
}

void gk_draft_reranker(struct gk_draft *draft)
{
    static const char *const labels[] = { "yes", "no" };
    struct gk_text name = gk_metadata_text(&draft->metadata, GK_KEY_NAME);
    const struct gk_tensor *head = gk_drafted(draft, "output.weight");
    struct gk_tensor rows[GK_COUNT(labels)], classifier = { 0 };

    if (!gk_text_contains(name, "Rerank") && !gk_text_contains(name, "rerank"))
        return;
    for (size_t i = 0; i < GK_COUNT(labels); i++) {
        rows[i] = head ? *head : *gk_drafted(draft, "token_embd.weight");
        pick_token(draft, &rows[i], labels[i]);
    }
    gk_draft_try(draft, gk_view_join(draft->model, rows, GK_COUNT(rows), &classifier, draft->err));
    gk_add_tensor(draft, "cls.output.weight", classifier);
    gk_put_count(draft, "pooling_type", RANK_POOLING);
    gk_put_texts(draft, "classifier.output_labels",
                 &(struct gk_buffer){ .bytes = (uint8_t *)labels, .size = sizeof labels });
    gk_draft_try(draft, gk_metadata_set_text(&draft->metadata, "tokenizer.chat_template.rerank",
                                             RERANK_TEMPLATE, draft->err));
}
