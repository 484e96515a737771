#include "eval/collector.h"

#include <stdlib.h>
#include <string.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "model/model.h"

/* An eighth of the columns holds most of what correlations are worth. The caps keep the file of a dense 8B
 * model under 1 GB, and that of a model with many experts in proportion. */
#define COLUMNS_A_VECTOR 8
#define MOST_VECTORS 448
#define MOST_VECTORS_A_SLICE 128

/* Where a graph had the input of some moments. Its tensors last only as long as that graph. */
struct source {
    const struct ggml_tensor *input, *ids;
    uint64_t batch;
    char name[GGML_MAX_NAME];
};

int gk_collector_open(struct gk_collector *collector, struct gk_child *child,
                      const struct gk_eval_options *options, const struct gk_model *model,
                      struct gk_error *err)
{
    *collector =
        (struct gk_collector){ .weights = calloc(model->tensor_count + 1, sizeof *collector->weights),
                               .weight_count = model->tensor_count,
                               .child = child,
                               .threads = options->threads ? options->threads : gk_core_count(),
                               .rank = options->rank };
    if (!collector->weights)
        return gk_fail_memory(err);
    for (size_t i = 0; i < model->tensor_count; i++)
        collector->weights[i].tensor = model->by_name[i];
    return 0;
}

static int by_name(const void *name, const void *weight)
{
    return gk_text_compare(*(const struct gk_text *)name, ((const struct gk_weight *)weight)->tensor->name);
}

static struct gk_weight *find_weight(const struct gk_collector *collector, const struct ggml_tensor *tensor)
{
    struct gk_text name = gk_weight_name(tensor);

    return bsearch(&name, collector->weights, collector->weight_count, sizeof *collector->weights, by_name);
}

static int64_t choose_rank(const struct gk_collector *collector, int64_t cols, int64_t slices)
{
    if (collector->rank != GK_AUTOMATIC)
        return GK_MIN(collector->rank, cols);
    return GK_MIN((cols + COLUMNS_A_VECTOR - 1) / COLUMNS_A_VECTOR,
                  slices > 1 ? MOST_VECTORS_A_SLICE : MOST_VECTORS);
}

static struct source source_of(const struct gk_collector *collector, const struct ggml_tensor *input,
                               const struct ggml_tensor *ids)
{
    struct source source = { .input = input, .ids = ids, .batch = collector->batch };

    while (source.input->op == GGML_OP_RESHAPE)
        source.input = source.input->src[0];
    memcpy(source.name, source.input->name, sizeof source.name);
    return source;
}

static bool has_same_sizes(const struct gk_moments *a, const struct gk_moments *b)
{
    return a->cols == b->cols && a->slices == b->slices && a->rank == b->rank;
}

/* Copying a basis on a GPU is far quicker than drawing it again. */
static const struct gk_moments *find_twin(const struct gk_collector *collector,
                                          const struct gk_moments *wanted)
{
    struct gk_moments *const *all = (struct gk_moments *const *)collector->moments.bytes;

    for (size_t i = 0; i < collector->moments.size / sizeof(void *); i++)
        if (all[i]->compute == wanted->compute && has_same_sizes(all[i], wanted))
            return all[i];
    return NULL;
}

static struct gk_moments *find_shared(const struct gk_collector *collector, const struct source *source,
                                      const struct gk_moments *wanted)
{
    const struct source *sources = (const struct source *)collector->sources.bytes;

    for (size_t i = collector->sources.size / sizeof *sources; i-- > 0;) {
        struct gk_moments *moments = ((struct gk_moments **)collector->moments.bytes)[i];

        if (sources[i].input == source->input && sources[i].ids == source->ids &&
            sources[i].batch == source->batch && strcmp(sources[i].name, source->name) == 0 &&
            has_same_sizes(moments, wanted))
            return moments;
    }
    return NULL;
}

/* *IS_NEW is whether no earlier weight had the same input. */
static int find_moments(struct gk_collector *collector, const struct ggml_tensor *input,
                        const struct ggml_tensor *ids, struct gk_moments wanted, struct gk_moments **out,
                        bool *is_new, struct gk_error *err)
{
    struct source source = source_of(collector, input, ids);

    *out = find_shared(collector, &source, &wanted);
    *is_new = !*out;
    if (*out)
        return 0;
    GK_TRY(gk_compute_for(&collector->computes, input->buffer, collector->child, collector->threads,
                          &wanted.compute, err));

    const struct gk_moments *twin = find_twin(collector, &wanted);
    *out = malloc(sizeof **out);
    gk_buffer_append(&collector->moments, out, sizeof(void *));
    gk_buffer_append(&collector->sources, &source, sizeof source);
    if (!*out || collector->moments.failed || collector->sources.failed)
        return gk_fail_memory(err);
    **out = wanted;
    return gk_moments_open(*out, twin, err);
}

static const struct ggml_tensor *ids_of(const struct ggml_tensor *product)
{
    return product->op == GGML_OP_MUL_MAT_ID ? product->src[2] : NULL;
}

static int assign(struct gk_collector *collector, struct gk_weight *weight, const struct ggml_tensor *product,
                  struct gk_error *err)
{
    const struct ggml_tensor *input = product->src[1], *ids = ids_of(product);
    struct gk_moments own = { .name = weight->tensor->name.bytes,
                              .cols = input->ne[0],
                              .slices = product->src[0]->ne[2] };
    struct gk_moments pooled = {
        .name = own.name, .cols = own.cols, .slices = 1, .rank = choose_rank(collector, own.cols, 1)
    };

    /* A down projection reads its own expert's neurons, which have nothing to do with another's. */
    bool is_pooled = ids && !gk_text_contains(weight->tensor->name, "down");
    own.rank = is_pooled ? 0 : choose_rank(collector, own.cols, own.slices);
    GK_TRY(find_moments(collector, input, ids, own, &weight->importances, &weight->adds_importances, err));
    weight->correlations = own.rank ? weight->importances : NULL;
    if (is_pooled && pooled.rank)
        return find_moments(collector, input, NULL, pooled, &weight->correlations, &weight->adds_correlations,
                            err);
    return 0;
}

/* The weight of a product whose input has that weight's columns and slices, or NULL. */
static struct gk_weight *multiplied_weight(const struct gk_collector *collector,
                                           const struct ggml_tensor *node)
{
    if ((node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) || !ggml_nelements(node))
        return NULL;

    const struct ggml_tensor *matrices = node->src[0];
    struct gk_weight *weight = find_weight(collector, matrices);
    if (strstr(matrices->name, "(transposed)") || strstr(matrices->name, "(permuted)"))
        return NULL;
    if (!weight || weight->tensor->shape[0] != (uint64_t)matrices->ne[0] ||
        weight->tensor->shape[2] != (uint64_t)matrices->ne[2] || matrices->ne[3] > 1)
        return NULL;
    return matrices->ne[2] == 1 || node->src[1]->ne[3] == 1 ? weight : NULL;
}

static void note_other_uses(const struct gk_collector *collector, const struct ggml_tensor *node)
{
    if (node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID || node->view_src)
        return;
    for (size_t i = 0; i < GGML_MAX_SRC && node->src[i]; i++) {
        struct gk_weight *weight = find_weight(collector, node->src[i]);

        if (weight)
            weight->has_other_use = true;
    }
}

static int add_input(const struct gk_weight *weight, const struct ggml_tensor *product, struct gk_error *err)
{
    if (weight->adds_importances)
        GK_TRY(gk_moments_add(weight->importances, product->src[1], ids_of(product), err));
    return weight->adds_correlations ? gk_moments_add(weight->correlations, product->src[1], NULL, err) : 0;
}

/* Saying yes when asked makes libllama stop after the node, and call again while its inputs are valid. */
bool gk_collector_watch(struct ggml_tensor *node, bool is_asking, void *context)
{
    struct gk_collector *collector = context;
    struct gk_weight *weight = multiplied_weight(collector, node);

    if (collector->failure.status)
        return false;
    if (!is_asking)
        return !add_input(weight, node, &collector->failure);
    if (!collector->batch)
        note_other_uses(collector, node);
    if (!weight || (!weight->importances && assign(collector, weight, node, &collector->failure)))
        return false;
    return weight->adds_importances || weight->adds_correlations;
}
