#include "eval/windows.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "eval/tokenize.h"

/* The second half of fewer has no token with another after it. */
#define LEAST_WINDOW 3

struct gk_window_source {
    struct gk_text_reader *reader;
    struct gk_buffer queue; /* struct gk_token, all of one document */
    size_t first;           /* of those that are still to be given */
    struct gk_seam seam;
    uint64_t tokenized, windows;
    bool is_in_document, is_chat, is_spent;
};

int gk_windows_open(struct gk_windows *windows, struct gk_runtime *runtime, struct gk_corpus *corpus,
                    const struct gk_eval_options *options, bool only_scored, struct gk_error *err)
{
    int32_t trained = llama_model_n_ctx_train(runtime->model);

    *windows = (struct gk_windows){ .runtime = runtime,
                                    .sources = calloc(corpus->count, sizeof *windows->sources),
                                    .source_count = corpus->count,
                                    .most_tokens = options->tokens ? options->tokens : UINT64_MAX,
                                    .only_scored = only_scored };
    if (!windows->sources)
        return gk_fail_memory(err);
    for (size_t i = 0; i < corpus->count; i++)
        windows->sources[i].reader = &corpus->readers[i];
    if (runtime->context > (uint32_t)trained)
        gk_child_warn(runtime->child, "%s: was trained with a context of %d, and --context is %" PRIu32,
                      runtime->name, trained, runtime->context);

    int32_t marks =
        llama_tokenize(runtime->vocab, "", 0, windows->marks, GK_COUNT(windows->marks), true, false);
    windows->opening = marks > 0 && windows->marks[0] == llama_vocab_bos(runtime->vocab) &&
                       (marks > 1 || llama_vocab_get_add_bos(runtime->vocab));
    if (marks > 0 && (runtime->kind == GK_EMBEDDER || runtime->kind == GK_RERANKER))
        windows->closing = (uint32_t)marks - windows->opening;
    return 0;
}

static bool is_embedded(const struct gk_windows *windows)
{
    return windows->runtime->kind == GK_EMBEDDER || windows->runtime->kind == GK_RERANKER;
}

static size_t queued(const struct gk_window_source *source)
{
    return source->queue.size / sizeof(struct gk_token) - source->first;
}

static int queue_passage(const struct gk_windows *windows, struct gk_window_source *source,
                         struct gk_error *err)
{
    struct gk_buffer *queue = &source->queue;
    size_t before = queued(source);
    struct gk_passage passage;

    if (before)
        memmove(queue->bytes, (struct gk_token *)queue->bytes + source->first,
                before * sizeof(struct gk_token));
    queue->size = before * sizeof(struct gk_token);
    source->first = 0;
    GK_TRY(gk_text_reader_next(source->reader, &passage, err));
    source->is_spent = passage.is_past_end;
    if (source->is_spent)
        return 0;
    if (!source->is_in_document) {
        source->seam.size = 0;
        if (windows->opening && !is_embedded(windows))
            gk_buffer_append(queue, &(struct gk_token){ .id = windows->marks[0] }, sizeof(struct gk_token));
    }
    source->is_in_document = !passage.ends_document;
    source->is_chat = passage.turn_count > 0;
    GK_TRY(source->is_chat ? gk_tokenize_chat(windows->runtime, &passage, queue, err)
                           : gk_tokenize_text(windows->runtime, passage.text, &source->seam, queue, err));
    source->tokenized += queued(source) - before;
    return 0;
}

/* As llama-perplexity has it: the opening mark takes the place of the first token, and the second half is
 * scored. Returns whether the window has anything to score. */
static bool put_window(const struct gk_windows *windows, const struct gk_window_source *source,
                       uint32_t count)
{
    struct gk_batch *batch = &windows->runtime->batch;
    size_t start = (size_t)batch->windows * windows->runtime->context;
    const struct gk_token *from = (const struct gk_token *)source->queue.bytes + source->first;
    uint32_t shift = is_embedded(windows) ? windows->opening : 0;
    bool has_scored = is_embedded(windows);

    for (uint32_t i = 0; i < count; i++) {
        bool is_scored = i + 1 < count && (source->is_chat ? from[i + 1].is_answer : i >= count / 2);

        batch->tokens[start + shift + i] = from[i].id;
        batch->is_scored[start + i] = is_scored;
        has_scored |= is_scored;
    }
    memcpy(batch->tokens + start, windows->marks, windows->opening * sizeof(llama_token));
    memcpy(batch->tokens + start + shift + count, windows->marks + windows->opening,
           windows->closing * sizeof(llama_token));
    batch->lengths[batch->windows] = shift + count + windows->closing;
    return has_scored;
}

/* Adds the source's next window to the batch, unless it is spent. */
static int add_window(struct gk_windows *windows, struct gk_window_source *source, struct gk_error *err)
{
    struct gk_batch *batch = &windows->runtime->batch;
    uint32_t room =
        windows->runtime->context - (is_embedded(windows) ? windows->opening + windows->closing : 0);

    while (!source->is_spent) {
        if (!queued(source) || (queued(source) < room && source->is_in_document)) {
            GK_TRY(queue_passage(windows, source, err));
            continue;
        }

        /* llama.cpp's tools drop what is left of a plain text after its last whole window. */
        uint32_t count = (uint32_t)GK_MIN(queued(source), room);
        bool is_kept = (count == room || source->reader->is_json || !source->windows) &&
                       (count >= LEAST_WINDOW || is_embedded(windows));
        is_kept = is_kept && (put_window(windows, source, count) || !windows->only_scored);
        source->first += count;
        if (is_kept) {
            source->windows++;
            windows->count++;
            windows->tokens += batch->lengths[batch->windows++];
            return 0;
        }
    }
    if (!source->windows)
        return gk_fail(err, GK_EUSAGE, "%s: has %s", source->reader->path,
                       source->is_chat ? "no turn of the assistant's to score"
                                       : "too little text for one window");
    return 0;
}

int gk_windows_next(struct gk_windows *windows, struct gk_error *err)
{
    struct gk_batch *batch = &windows->runtime->batch;

    batch->windows = 0;
    for (size_t spent = 0; spent < windows->source_count && batch->windows < windows->runtime->most_windows &&
                           windows->tokens < windows->most_tokens;) {
        struct gk_window_source *source = &windows->sources[windows->turn++ % windows->source_count];

        GK_TRY(add_window(windows, source, err));
        spent = source->is_spent ? spent + 1 : 0;
    }
    return 0;
}

double gk_windows_share(const struct gk_windows *windows)
{
    double given = 0, bytes = 0, of_limit = (double)windows->tokens / (double)windows->most_tokens;

    for (size_t i = 0; i < windows->source_count; i++) {
        const struct gk_window_source *source = &windows->sources[i];

        if (!S_ISREG(source->reader->identity.st_mode))
            return of_limit;
        bytes += (double)source->reader->identity.st_size;
        if (source->tokenized > queued(source))
            given += (double)source->reader->taken * (1 - (double)queued(source) / (double)source->tokenized);
    }
    return GK_MAX(of_limit, given / bytes);
}
