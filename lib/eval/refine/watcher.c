#include "eval/refine/watcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

struct known_product {
    const struct gk_tensor *weight;
    struct gk_streams streams;
};

/* The model's tensor, if NODE multiplies by it or looks rows up in it, just as it is stored. */
static const struct gk_tensor *weight_of(const struct gk_watcher *watcher, const struct ggml_tensor *node)
{
    if ((node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID && node->op != GGML_OP_GET_ROWS) ||
        !ggml_nelements(node))
        return NULL;

    const struct ggml_tensor *used = node->src[0], *input = node->src[1];
    struct gk_text own = gk_weight_name(used);
    char name[GGML_MAX_NAME];

    snprintf(name, sizeof name, "%.*s", (int)own.size, own.bytes);

    const struct gk_tensor *weight = gk_model_find_tensor(watcher->model, name);
    if (!weight || strchr(used->name, '(') || weight->shape[0] != (uint64_t)used->ne[0] ||
        weight->rows != (uint64_t)ggml_nrows(used) || (used->ne[2] > 1 && node->op != GGML_OP_MUL_MAT_ID))
        return NULL;
    return node->type == GGML_TYPE_F32 && ggml_is_contiguous(node) && ggml_is_contiguous(input) &&
                   (input->type == GGML_TYPE_F32 || node->op == GGML_OP_GET_ROWS)
               ? weight
               : NULL;
}

static int64_t count_tokens(const struct ggml_tensor *node)
{
    return node->op == GGML_OP_MUL_MAT_ID ? node->ne[2] : ggml_nrows(node);
}

int gk_watcher_begin(struct gk_watcher *watcher, int64_t tokens, struct gk_error *err)
{
    for (size_t i = 0; i < gk_count_nodes(&watcher->nodes); i++) {
        const struct ggml_tensor *node = gk_node_at(&watcher->nodes, i);
        struct known_product known = { .weight = weight_of(watcher, node) };

        if (known.weight && node->op != GGML_OP_GET_ROWS) {
            known.streams = gk_find_streams(&watcher->nodes, i);
            gk_buffer_append(&watcher->known, &known, sizeof known);
        }
    }
    watcher->nodes.size = 0;
    watcher->tokens = tokens;
    return watcher->nodes.failed || watcher->known.failed ? gk_fail_memory(err) : 0;
}

/* One that has gone to another device may have been overwritten since. */
static const struct ggml_tensor *find_beside(const struct gk_watcher *watcher, const char *name,
                                             const struct ggml_tensor *node, int64_t elements)
{
    const struct ggml_tensor *found = *name ? gk_find_node(&watcher->nodes, name) : NULL;

    return found && found->buffer == node->buffer && ggml_nelements(found) == elements ? found : NULL;
}

static void find_streams(const struct gk_watcher *watcher, struct gk_twin_product *product)
{
    const struct known_product *known = (const struct known_product *)watcher->known.bytes;
    const struct ggml_tensor *node = product->node;
    const struct gk_tensor *weight = weight_of(watcher, node);
    size_t at = 0, count = watcher->known.size / sizeof *known;

    while (at < count && known[at].weight != weight)
        at++;
    if (at == count)
        return;

    const struct gk_streams *streams = &known[at].streams;
    product->gates = find_beside(watcher, streams->gates, node, ggml_nrows(node));
    for (size_t i = 0; i < streams->count && (product->gates || node->op == GGML_OP_MUL_MAT); i++) {
        product->streams[product->stream_count] =
            find_beside(watcher, streams->names[i], node, node->ne[0] * count_tokens(node));
        product->gains[product->stream_count] = streams->gains[i];
        product->stream_count += product->streams[product->stream_count] != NULL;
    }
}

static int multiply(struct gk_watcher *watcher, const struct ggml_tensor *node, struct gk_error *err)
{
    struct gk_twin_product product = { .rounder = watcher->rounder,
                                       .node = node,
                                       .takes_correction = watcher->state == GK_TAKES_CORRECTION };

    GK_TRY(gk_compute_for(&watcher->computes, node->buffer, watcher->child, watcher->threads,
                          &product.compute, err));
    find_streams(watcher, &product);
    return gk_refine_product(&product, err);
}

/* VALUES are the second copy's rows, which were looked up by IDS. */
static int add_table_errors(const struct gk_watcher *watcher, const struct ggml_tensor *table,
                            const int32_t *ids, float *values, struct gk_error *err)
{
    int64_t cols = table->ne[0], at_once = gk_rows_to_ask(table);

    for (int64_t first = 0; first < table->ne[1]; first += at_once) {
        int64_t rows = GK_MIN(at_once, table->ne[1] - first);

        GK_TRY(gk_ask_errors(watcher->rounder, table, first, rows, 0, err));
        for (int64_t token = 0; token < watcher->tokens; token++)
            for (int64_t col = 0; ids[token] >= first && ids[token] < first + rows && col < cols; col++)
                values[token * cols + col] += watcher->rounder->exchange[(ids[token] - first) * cols + col];
    }
    return 0;
}

/* The tokens show whether the batch is laid out as everything here takes it to be. */
static int look_up(struct gk_watcher *watcher, struct ggml_tensor *node, struct gk_error *err)
{
    size_t tokens = (size_t)watcher->tokens, half = ggml_nbytes(node) / 2;
    int32_t *ids = malloc(2 * tokens * sizeof *ids);
    float *values = malloc(half);
    int status = ids && values ? 0 : gk_fail_memory(err);
    bool has_both = false;

    if (!status && ggml_nrows(node) == 2 * watcher->tokens) {
        ggml_backend_tensor_get(node->src[1], ids, 0, 2 * tokens * sizeof *ids);
        has_both = memcmp(ids, ids + tokens, tokens * sizeof *ids) == 0;
    }
    watcher->has_seen_both |= has_both;
    if (has_both && watcher->state != GK_STAYS_EXACT) {
        ggml_backend_tensor_get(node, values, half, half);
        status = add_table_errors(watcher, node->src[0], ids, values, err);
        ggml_backend_tensor_set(node, values, half, half);
    }
    free(ids);
    free(values);
    return status;
}

/* Saying yes when asked makes libllama stop after the node, and call again while its inputs are valid. */
bool gk_watch_twins(struct ggml_tensor *node, bool is_asking, void *context)
{
    struct gk_watcher *watcher = context;
    struct gk_error *err = &watcher->failure;

    if (err->status)
        return false;
    if (!is_asking)
        return !(node->op == GGML_OP_GET_ROWS ? look_up(watcher, node, err) : multiply(watcher, node, err));
    gk_buffer_append(&watcher->nodes, &node, sizeof(void *));
    if (!watcher->tokens || !weight_of(watcher, node) ||
        gk_ask_state(watcher->rounder, node->src[0], &watcher->state, err))
        return false;
    return node->op == GGML_OP_GET_ROWS ||
           (watcher->has_seen_both && watcher->state != GK_STAYS_EXACT && count_tokens(node) % 2 == 0);
}
