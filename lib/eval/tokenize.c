#include "eval/tokenize.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

struct tokens {
    llama_token *ids; /* to be freed */
    size_t count;
};

static int tokenize(const struct gk_runtime *runtime, struct gk_text text, bool parse_special,
                    struct tokens *out, struct gk_error *err)
{
    for (int32_t room = (int32_t)text.size + 8;;) {
        free(out->ids);
        out->ids = malloc((size_t)room * sizeof *out->ids);
        if (!out->ids)
            return gk_fail_memory(err);

        int32_t count = llama_tokenize(runtime->vocab, text.bytes, (int32_t)text.size, out->ids, room, false,
                                       parse_special);
        out->count = (size_t)GK_MAX(count, 0);
        if (count >= 0)
            return 0;
        room = -count;
    }
}

static int append(struct tokens tokens, size_t first, struct gk_buffer *out, struct gk_error *err)
{
    for (size_t i = first; i < tokens.count; i++)
        gk_buffer_append(out, &(struct gk_token){ .id = tokens.ids[i] }, sizeof(struct gk_token));
    return out->failed ? gk_fail_memory(err) : 0;
}

static void keep_seam(struct gk_text text, struct gk_seam *seam)
{
    size_t start = text.size - GK_MIN(text.size, sizeof seam->bytes);

    while (start < text.size && (text.bytes[start] & 0xc0) == 0x80)
        start++;
    seam->size = text.size - start;
    memcpy(seam->bytes, text.bytes + start, seam->size);
}

/* A tokenizer may put a space before a text. So a later passage goes in behind the seam, whose tokens are
 * then dropped, and comes out as it would from the whole document. */
int gk_tokenize_text(const struct gk_runtime *runtime, struct gk_text text, struct gk_seam *seam,
                     struct gk_buffer *out, struct gk_error *err)
{
    struct gk_buffer joined = { 0 };
    struct tokens before = { 0 }, all = { 0 };

    if (!text.size)
        return 0;
    gk_buffer_append(&joined, seam->bytes, seam->size);
    gk_buffer_append(&joined, text.bytes, text.size);

    int status = joined.failed ? gk_fail_memory(err) : 0;
    if (!status)
        status = tokenize(runtime, (struct gk_text){ seam->bytes, seam->size }, false, &before, err);
    if (!status)
        status =
            tokenize(runtime, (struct gk_text){ (const char *)joined.bytes, joined.size }, false, &all, err);
    if (!status)
        status = append(all, before.count, out, err);
    keep_seam(text, seam);
    gk_buffer_free(&joined);
    free(before.ids);
    free(all.ids);
    return status;
}

struct chat {
    const struct gk_runtime *runtime;
    const char *template;
    struct llama_chat_message *messages;
    struct tokens whole, start;
};

static int render(const struct chat *chat, size_t turns, bool opens_answer, struct tokens *out,
                  struct gk_error *err)
{
    int32_t size = llama_chat_apply_template(chat->template, chat->messages, turns, opens_answer, NULL, 0);

    if (size < 0)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: has a chat template that libllama does not know; give the chats as \"text\"",
                       chat->runtime->name);

    char *text = malloc((size_t)size + 1);
    if (!text)
        return gk_fail_memory(err);
    llama_chat_apply_template(chat->template, chat->messages, turns, opens_answer, text, size + 1);

    int status = tokenize(chat->runtime, (struct gk_text){ text, (size_t)size }, true, out, err);
    free(text);
    return status;
}

/* How many of the whole chat's tokens its first turns account for. */
static int measure_start(struct chat *chat, size_t turns, bool opens_answer, size_t *count,
                         struct gk_error *err)
{
    GK_TRY(render(chat, turns, opens_answer, &chat->start, err));
    *count = 0;
    while (*count < GK_MIN(chat->start.count, chat->whole.count) &&
           chat->start.ids[*count] == chat->whole.ids[*count])
        ++*count;
    return 0;
}

/* An answer is what the model would generate: from the end of the prompt to the token that stops it. */
static int mark_answer(struct chat *chat, size_t turn, struct gk_token *tokens, struct gk_error *err)
{
    size_t first, end;

    GK_TRY(measure_start(chat, turn, true, &first, err));
    GK_TRY(measure_start(chat, turn + 1, false, &end, err));
    for (size_t i = first; i < end; i++) {
        tokens[i].is_answer = true;
        if (llama_vocab_is_eog(chat->runtime->vocab, tokens[i].id))
            break;
    }
    return 0;
}

static int append_chat(struct chat *chat, size_t turns, struct gk_buffer *out, struct gk_error *err)
{
    size_t before = out->size;

    GK_TRY(render(chat, turns, false, &chat->whole, err));
    GK_TRY(append(chat->whole, 0, out, err));
    for (size_t turn = 0; turn < turns; turn++)
        if (strcmp(chat->messages[turn].role, "assistant") == 0)
            GK_TRY(mark_answer(chat, turn, (struct gk_token *)(out->bytes + before), err));
    return 0;
}

int gk_tokenize_chat(const struct gk_runtime *runtime, const struct gk_passage *passage,
                     struct gk_buffer *out, struct gk_error *err)
{
    struct chat chat = { .runtime = runtime, .template = llama_model_chat_template(runtime->model, NULL) };

    if (!chat.template || runtime->kind != GK_DECODER)
        return gk_fail(err, GK_EUSAGE, "%s: %s, so it cannot take \"messages\"; give it texts", runtime->name,
                       chat.template ? "is not a chat model" : "has no chat template");
    chat.messages = calloc(passage->turn_count, sizeof *chat.messages);
    if (!chat.messages)
        return gk_fail_memory(err);
    for (size_t i = 0; i < passage->turn_count; i++)
        chat.messages[i] = (struct llama_chat_message){ passage->turns[i].role, passage->turns[i].content };

    int status = append_chat(&chat, passage->turn_count, out, err);
    free(chat.messages);
    free(chat.whole.ids);
    free(chat.start.ids);
    return status;
}
