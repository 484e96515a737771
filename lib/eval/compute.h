/* Our own small graphs, run by ggml on whichever device holds a model's activations. So those never cross to
 * the host, whatever the back end is. One graph is built at a time. */
#ifndef GK_EVAL_COMPUTE_H
#define GK_EVAL_COMPUTE_H

#include <ggml-backend.h>

#include "eval/child.h"

#define GK_MOST_NODES 1024

struct gk_compute;

/* The one for the device that BUFFER is on. *LIST holds those that have been opened, and starts as NULL. */
int gk_compute_for(struct gk_compute **list, ggml_backend_buffer_t buffer, struct gk_child *child,
                   unsigned threads, struct gk_compute **out, struct gk_error *err);

/* Gives the tensors of CONTEXT lasting memory on the device, zeroed. */
int gk_compute_allocate(struct gk_compute *compute, struct ggml_context *context, struct gk_error *err);

struct ggml_context *gk_graph_begin(struct gk_compute *compute);

/* A tensor of the model's graph, which has been computed, as a leaf of ours. */
struct ggml_tensor *gk_graph_borrow(struct gk_compute *compute, const struct ggml_tensor *tensor);

/* A leaf that gets VALUES, which must last until the graph has run. */
struct ggml_tensor *gk_graph_input(struct gk_compute *compute, enum ggml_type type, int64_t ne0, int64_t ne1,
                                   int64_t ne2, const void *values);

/* Nodes run in the order that they are added. Unless VALUES is NULL, it gets NODE's. */
void gk_graph_add(struct gk_compute *compute, struct ggml_tensor *node, void *values);

int gk_graph_run(struct gk_compute *compute, struct gk_error *err);

/* The name in the model's file, of a weight in its graph. A copy on a device is named like "CUDA0#name#0",
 * and a view like "name (reshaped)". */
struct gk_text gk_weight_name(const struct ggml_tensor *weight);

/* IDS has a row for each token, of the experts that it chose, and VALUES are its bytes. */
int32_t gk_expert_at(const struct ggml_tensor *ids, const char *values, int64_t choice);

/* For each pair of matrices, the product of every row of A with every row of B, summed in F32. */
struct ggml_tensor *gk_row_products(struct ggml_context *graph, struct ggml_tensor *a, struct ggml_tensor *b);

/* Of contiguous F32 matrices. */
struct ggml_tensor *gk_transposed(const struct gk_compute *compute, struct ggml_tensor *matrices);

#endif
