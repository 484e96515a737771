#include "eval/refine/streams.h"

#include <string.h>

struct ggml_tensor *gk_find_node(const struct gk_buffer *nodes, const char *name)
{
    for (size_t i = gk_count_nodes(nodes); i-- > 0;)
        if (strcmp(gk_node_at(nodes, i)->name, name) == 0)
            return gk_node_at(nodes, i);
    return NULL;
}

/* The one node that reads node AT, or the first of several views, which take the experts apart; else 0. */
static size_t find_reader(const struct gk_buffer *nodes, size_t at)
{
    size_t found = 0;

    for (size_t i = at + 1; i < gk_count_nodes(nodes); i++) {
        const struct ggml_tensor *node = gk_node_at(nodes, i);

        for (size_t n = 0; n < GGML_MAX_SRC; n++) {
            if (node->src[n] != gk_node_at(nodes, at))
                continue;
            if (found && (node->op != GGML_OP_VIEW || gk_node_at(nodes, found)->op != GGML_OP_VIEW))
                return 0;
            found = found ? found : i;
        }
    }
    return found;
}

static bool is_ready(const struct gk_buffer *nodes, size_t product, const struct ggml_tensor *operand)
{
    struct gk_buffer earlier = { .bytes = nodes->bytes, .size = product * sizeof(void *) };

    return operand->type == GGML_TYPE_F32 && ggml_is_contiguous(operand) &&
           gk_find_node(&earlier, operand->name) == operand;
}

struct gk_streams gk_find_streams(const struct gk_buffer *nodes, size_t product)
{
    const struct ggml_tensor *last = gk_node_at(nodes, product);
    bool needs_gates = last->op == GGML_OP_MUL_MAT_ID;
    struct gk_streams found = { 0 };
    char gates[GGML_MAX_NAME] = "";
    float gain = 1;

    for (size_t at = product; (at = find_reader(nodes, at)); last = gk_node_at(nodes, at)) {
        const struct ggml_tensor *node = gk_node_at(nodes, at), *other = node->src[node->src[0] == last];

        if (needs_gates) {
            if (node->op != GGML_OP_MUL || other->ne[0] != 1 || ggml_nrows(other) != ggml_nrows(node) ||
                !is_ready(nodes, product, other))
                break;
            memcpy(gates, other->name, sizeof gates);
            needs_gates = false;
        } else if (node->op == GGML_OP_VIEW && *gates && last->op == GGML_OP_MUL) {
            memcpy(found.gates, gates, sizeof gates);
        } else if (node->op == GGML_OP_SCALE && *gates == *found.gates) {
            float factor;

            memcpy(&factor, node->op_params, sizeof factor);
            gain *= factor;
        } else if (node->op == GGML_OP_ADD && *gates == *found.gates) {
            if (found.count == GK_MOST_STREAMS || gain == 0 || !ggml_are_same_shape(node, other) ||
                !is_ready(nodes, product, other))
                continue;
            memcpy(found.names[found.count], other->name, GGML_MAX_NAME);
            found.gains[found.count++] = gain;
        } else if (node->op != GGML_OP_RESHAPE && node->op != GGML_OP_CONT) {
            break;
        }
    }
    return found;
}
