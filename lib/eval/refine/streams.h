/* What a matrix's products are added to. One that writes to the residual stream can make up for the errors
 * that the stream has gathered, and not only for those of its own input.
 *
 * This is read from a graph of the model, so it holds for any architecture. Later graphs have other nodes,
 * with the same names. */
#ifndef GK_EVAL_REFINE_STREAMS_H
#define GK_EVAL_REFINE_STREAMS_H

#include <ggml.h>

#include "base/buffer.h"

#define GK_MOST_STREAMS 3

/* The sum is that of the products, each times its expert's gate, and of the streams, each over its gain. */
struct gk_streams {
    char gates[GGML_MAX_NAME]; /* empty unless the products are of experts, and are added up */
    char names[GK_MOST_STREAMS][GGML_MAX_NAME];
    float gains[GK_MOST_STREAMS];
    size_t count;
};

/* NODES are pointers to all of a graph's, in order. Only what was computed before node PRODUCT counts. */
struct gk_streams gk_find_streams(const struct gk_buffer *nodes, size_t product);

static inline size_t gk_count_nodes(const struct gk_buffer *nodes)
{
    return nodes->size / sizeof(void *);
}

static inline struct ggml_tensor *gk_node_at(const struct gk_buffer *nodes, size_t index)
{
    return ((struct ggml_tensor **)nodes->bytes)[index];
}

/* The last of that name, or NULL. */
struct ggml_tensor *gk_find_node(const struct gk_buffer *nodes, const char *name);

#endif
