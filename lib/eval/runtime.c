#include "eval/runtime.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/util.h"
#include "model/model.h"

#define DEFAULT_CONTEXT 512
#define MOST_GPUS 16
#define MOST_WINDOWS 16

/* Tokens that are run at once. A GPU needs more, to hide the waits between it and the host. */
#define CPU_BATCH 512
#define GPU_BATCH 2048

/* What older builds lack. */
#if !HAVE_DECL_GGML_BACKEND_DEVICE_TYPE_IGPU
#define GGML_BACKEND_DEVICE_TYPE_IGPU GGML_BACKEND_DEVICE_TYPE_GPU
#endif
#if !HAVE_DECL_LLAMA_MODEL_N_EMBD_OUT
#define llama_model_n_embd_out llama_model_n_embd
#endif

static bool has_logged;

/* A step's first error is the cause, and those after it only repeat that something failed. */
static void log_first_error(enum ggml_log_level level, const char *text, void *context)
{
    (void)context;
    if (level == GGML_LOG_LEVEL_ERROR && !has_logged)
        has_logged = fputs(text, stderr) >= 0;
}

static void begin_step(const struct gk_runtime *runtime)
{
    has_logged = false;
    gk_child_clear_log(runtime->child);
}

/* Even a ggml with back ends built in may get another from GGML_BACKEND_PATH. It looks in the current folder
 * too, which may be a download. */
static int load_back_ends(struct gk_error *err)
{
    int folder = open(".", O_PATH | O_CLOEXEC);
    if (folder < 0 || chdir("/"))
        return gk_fail_errno(err, "cannot leave the current folder");
    ggml_backend_load_all();

    int status = fchdir(folder) ? gk_fail_errno(err, "cannot return to the current folder") : 0;
    close(folder);
    return status;
}

/* "cuda" names CUDA0 and CUDA1, and "cuda:1" the second. */
static bool is_named(ggml_backend_dev_t device, const char *wanted)
{
    const char *name = ggml_backend_dev_name(device);
    size_t letters = strcspn(wanted, ":");

    if (strncasecmp(name, wanted, letters) != 0)
        return false;
    if (wanted[letters])
        return strcmp(name + letters, wanted + letters + 1) == 0;
    return !name[letters] ||
           (isdigit((unsigned char)name[letters]) && !isdigit((unsigned char)name[letters - 1]));
}

static size_t list_gpus(enum ggml_backend_dev_type type, const char *wanted, ggml_backend_dev_t *gpus)
{
    size_t count = 0;

    for (size_t i = 0; i < ggml_backend_dev_count() && count < MOST_GPUS; i++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);

        if (ggml_backend_dev_type(device) == type && (!wanted || is_named(device, wanted)))
            gpus[count++] = device;
    }
    return count;
}

/* A GPU that two back ends reach must be used through only one, so those of the first are kept. */
static int choose_gpus(struct gk_runtime *runtime, const struct gk_eval_options *options,
                       ggml_backend_dev_t gpus[MOST_GPUS + 1], struct gk_error *err)
{
    const char *wanted = options->device && strcasecmp(options->device, "auto") != 0 ? options->device : NULL;
    size_t count = 0, kept = 0;

    if (!wanted || strcasecmp(wanted, "cpu") != 0) {
        count = list_gpus(GGML_BACKEND_DEVICE_TYPE_GPU, wanted, gpus);
        count = count ? count : list_gpus(GGML_BACKEND_DEVICE_TYPE_IGPU, wanted, gpus);
        if (wanted && !count)
            return gk_fail(
                err, GK_EDEVICE,
                "--device %s: this libllama has no such GPU; llama-bench --list-devices names its own",
                wanted);
    }
    while (kept < count && ggml_backend_dev_backend_reg(gpus[kept]) == ggml_backend_dev_backend_reg(gpus[0]))
        kept++;
    gpus[kept] = NULL;
    if (kept)
        snprintf(runtime->device, sizeof runtime->device, "%s (%s)%s", ggml_backend_dev_name(gpus[0]),
                 ggml_backend_dev_description(gpus[0]), kept > 1 ? " and its like" : "");
    else
        snprintf(runtime->device, sizeof runtime->device, "cpu (%u threads)", runtime->threads);
    return 0;
}

static uint64_t read_setting(const struct gk_model *model, const char *name, uint64_t otherwise)
{
    struct gk_text architecture = gk_metadata_text(gk_model_metadata(model), GK_KEY_ARCHITECTURE);
    char key[256];
    uint64_t value;

    snprintf(key, sizeof key, "%.*s.%s", (int)GK_MIN(architecture.size, 128), architecture.bytes, name);
    return gk_metadata_unsigned(gk_model_metadata(model), key, &value) ? value : otherwise;
}

static enum gk_runtime_kind find_kind(const struct llama_model *loaded, const struct gk_model *model)
{
    uint64_t pooling = read_setting(model, "pooling_type", LLAMA_POOLING_TYPE_NONE);

    if (pooling == LLAMA_POOLING_TYPE_RANK || gk_model_find_tensor(model, "cls.output.weight"))
        return GK_RERANKER;
    if (llama_model_has_encoder(loaded))
        return llama_model_has_decoder(loaded) ? GK_ENCODER_DECODER : GK_EMBEDDER;
    return pooling != LLAMA_POOLING_TYPE_NONE || !read_setting(model, "attention.causal", true) ? GK_EMBEDDER
                                                                                                : GK_DECODER;
}

static bool gives_logits(const struct gk_runtime *runtime)
{
    return runtime->kind == GK_DECODER || runtime->kind == GK_ENCODER_DECODER;
}

static int make_batch(struct gk_runtime *runtime, struct gk_error *err)
{
    size_t tokens = (size_t)runtime->most_windows * runtime->context;

    free(runtime->batch.lengths);
    free(runtime->batch.tokens);
    free(runtime->batch.is_scored);
    free(runtime->places);
    llama_batch_free(runtime->input);
    runtime->batch = (struct gk_batch){ .lengths = calloc(runtime->most_windows, sizeof(uint32_t)),
                                        .tokens = calloc(tokens, sizeof(llama_token)),
                                        .is_scored = calloc(tokens, sizeof(bool)) };
    runtime->places = calloc(tokens, sizeof *runtime->places);
    if (!runtime->batch.lengths || !runtime->batch.tokens || !runtime->batch.is_scored || !runtime->places)
        return gk_fail_memory(err);
    runtime->input = llama_batch_init((int32_t)tokens, 0, 1);
    return 0;
}

static int choose_sizes(struct gk_runtime *runtime, const struct gk_eval_options *options,
                        struct gk_error *err)
{
    int32_t trained = llama_model_n_ctx_train(runtime->model);

    runtime->context = options->context;
    if (!runtime->context)
        runtime->context = (uint32_t)GK_MIN(GK_MAX(trained, GK_LEAST_CONTEXT), DEFAULT_CONTEXT);
    runtime->most_windows = GK_MIN(GK_MAX(runtime->at_once / runtime->context, 1), MOST_WINDOWS);
    /* libllama keeps one encoder's output. */
    if (runtime->kind == GK_ENCODER_DECODER)
        runtime->most_windows = 1;
    runtime->width = (uint32_t)(gives_logits(runtime) ? llama_vocab_n_tokens(runtime->vocab)
                                                      : llama_model_n_embd_out(runtime->model));

    return make_batch(runtime, err);
}

static struct llama_context_params context_params(const struct gk_runtime *runtime)
{
    struct llama_context_params params = llama_context_default_params();

    params.n_seq_max = runtime->most_windows;
    params.n_ctx = params.n_batch = runtime->most_windows * runtime->context;
    /* Attention that looks ahead needs all of a window at once. */
    params.n_ubatch = runtime->kind == GK_DECODER ? GK_MIN(params.n_batch, runtime->at_once) : params.n_batch;
    params.n_threads = params.n_threads_batch = (int32_t)runtime->threads;
    params.embeddings = !gives_logits(runtime);
    if (runtime->kind == GK_EMBEDDER && !read_setting(runtime->file, "pooling_type", LLAMA_POOLING_TYPE_NONE))
        params.pooling_type = LLAMA_POOLING_TYPE_MEAN;
    return params;
}

/* llama.cpp's own message has only the number of a type that it does not know. */
static const char *describe_refusal(const struct gk_model *model)
{
    switch (gk_model_engines(model)) {
    case GK_ENGINE_LOAD_MODEL:
        return "llama.cpp cannot load its tiles, which gguf-repack --layout gguf undoes";
    case GK_ENGINE_IK:
        return "llama.cpp cannot load its types, which are ik_llama.cpp's";
    default:
        return "llama.cpp cannot load it";
    }
}

int gk_runtime_load(struct gk_runtime *runtime, struct gk_child *child, const struct gk_eval_options *options,
                    const struct gk_runnable *runnable, struct gk_error *err)
{
    struct llama_model_params loading = llama_model_default_params();
    static ggml_backend_dev_t gpus[MOST_GPUS + 1];

    *runtime = (struct gk_runtime){ .child = child,
                                    .name = runnable->name,
                                    .file = runnable->model,
                                    .threads = options->threads ? options->threads : gk_core_count() };
    llama_log_set(log_first_error, NULL);
    GK_TRY(load_back_ends(err));
    llama_backend_init();
    GK_TRY(choose_gpus(runtime, options, gpus, err));
    loading.devices = runtime->gpus = gpus;
    loading.n_gpu_layers = options->gpu_layers == GK_AUTOMATIC ? INT16_MAX : (int32_t)options->gpu_layers;
    begin_step(runtime);
    runtime->model = llama_model_load_from_splits(runnable->paths, runnable->count, loading);
    if (!runtime->model)
        return gk_child_fail(child, describe_refusal(runnable->model), err);
    runtime->vocab = llama_model_get_vocab(runtime->model);
    if (llama_vocab_type(runtime->vocab) == LLAMA_VOCAB_TYPE_NONE)
        return gk_fail(err, GK_EREJECTED, "%s: has no tokenizer, so it cannot read text", runtime->name);
    runtime->kind = find_kind(runtime->model, runnable->model);
    runtime->at_once = gpus[0] ? GPU_BATCH : CPU_BATCH;
    return choose_sizes(runtime, options, err);
}

int gk_runtime_take_at_once(struct gk_runtime *runtime, uint32_t windows, struct gk_error *err)
{
    runtime->most_windows = windows;
    runtime->at_once = windows * runtime->context;
    return make_batch(runtime, err);
}

int gk_runtime_start(struct gk_runtime *runtime, ggml_backend_sched_eval_callback watch, void *watcher,
                     struct gk_error *err)
{
    struct llama_context_params params = context_params(runtime);

    params.cb_eval = watch;
    params.cb_eval_user_data = watcher;
    begin_step(runtime);
    runtime->state = llama_init_from_model(runtime->model, params);
    return runtime->state ? 0 : gk_child_fail(runtime->child, "llama.cpp cannot run it", err);
}

static int32_t add_token(struct llama_batch *input, llama_token token, uint32_t window, uint32_t position,
                         bool has_output)
{
    int32_t place = input->n_tokens++;

    input->token[place] = token;
    input->pos[place] = (llama_pos)position;
    input->n_seq_id[place] = 1;
    input->seq_id[place][0] = (llama_seq_id)window;
    input->logits[place] = (int8_t)has_output;
    return place;
}

/* Leaves the decoder's first token as the input. */
static int encode(struct gk_runtime *runtime, uint32_t count, bool all_outputs, struct gk_error *err)
{
    llama_token start = llama_model_decoder_start_token(runtime->model);

    for (uint32_t i = 0; i < count; i++)
        add_token(&runtime->input, runtime->batch.tokens[i], 0, i, true);
    if (llama_vocab_get_add_eos(runtime->vocab))
        add_token(&runtime->input, llama_vocab_eos(runtime->vocab), 0, count, true);
    if (llama_encode(runtime->state, runtime->input))
        return gk_child_fail(runtime->child, "llama.cpp cannot run it", err);
    runtime->input.n_tokens = 0;
    add_token(&runtime->input, start == LLAMA_TOKEN_NULL ? llama_vocab_bos(runtime->vocab) : start, 0, 0,
              all_outputs);
    return 0;
}

int gk_runtime_run(struct gk_runtime *runtime, bool all_outputs, struct gk_error *err)
{
    const struct gk_batch *batch = &runtime->batch;
    uint32_t encoded = runtime->kind == GK_ENCODER_DECODER ? batch->lengths[0] / 2 : 0;

    begin_step(runtime);
    llama_memory_clear(llama_get_memory(runtime->state), true);
    runtime->input.n_tokens = 0;
    if (encoded)
        GK_TRY(encode(runtime, encoded, all_outputs, err));
    for (uint32_t window = 0; window < batch->windows; window++) {
        for (uint32_t i = encoded; i < batch->lengths[window]; i++) {
            size_t at = (size_t)window * runtime->context + i;

            runtime->places[at] =
                add_token(&runtime->input, batch->tokens[at], window, i - encoded + (encoded > 0),
                          all_outputs || !gives_logits(runtime) || batch->is_scored[at]);
        }
    }
    if (llama_decode(runtime->state, runtime->input))
        return gk_child_fail(runtime->child, "llama.cpp cannot run it", err);
    llama_synchronize(runtime->state);
    return 0;
}

void gk_runtime_gpu_memory(const struct gk_runtime *runtime, uint64_t *total, uint64_t *used)
{
    size_t least = SIZE_MAX, fullest = 0, count = 0;

    for (ggml_backend_dev_t *gpu = runtime->gpus;
         *gpu && ggml_backend_dev_type(*gpu) == GGML_BACKEND_DEVICE_TYPE_GPU; gpu++, count++) {
        size_t free_bytes, bytes;

        ggml_backend_dev_memory(*gpu, &free_bytes, &bytes);
        least = GK_MIN(least, bytes);
        fullest = GK_MAX(fullest, bytes - free_bytes);
    }
    *total = count * least;
    *used = count * fullest;
}

const float *gk_runtime_logits(const struct gk_runtime *runtime, size_t token)
{
    return llama_get_logits_ith(runtime->state, runtime->places[token]);
}

const float *gk_runtime_embedding(const struct gk_runtime *runtime, uint32_t window)
{
    return llama_get_embeddings_seq(runtime->state, (llama_seq_id)window);
}
