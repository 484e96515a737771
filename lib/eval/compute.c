#include "eval/compute.h"

#include <assert.h>
#include <ggml-alloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

#define MOST_BACK_ENDS 4
#define MOST_TRANSFERS 8
#define STRIP 16 /* floats in a cache line */

struct transfer {
    struct ggml_tensor *tensor;
    const struct ggml_tensor *original; /* an input that is on another device */
    const void *from;
    void *to;
};

struct gk_compute {
    struct gk_compute *next;
    ggml_backend_dev_t device;
    struct gk_child *child;
    ggml_backend_sched_t scheduler;

    struct ggml_context *context;
    struct ggml_cgraph *graph;
    struct transfer transfers[MOST_TRANSFERS];
    size_t transfer_count;
};

static ggml_backend_dev_t device_of(ggml_backend_buffer_t buffer)
{
    ggml_backend_dev_t device = ggml_backend_buft_get_device(ggml_backend_buffer_get_type(buffer));

    return device && !ggml_backend_buffer_is_host(buffer)
               ? device
               : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
}

static ggml_backend_t open_back_end(ggml_backend_dev_t device, unsigned threads)
{
    ggml_backend_t back_end = ggml_backend_dev_init(device, NULL);
    ggml_backend_set_n_threads_t set_threads =
        (ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device),
                                                                        "ggml_backend_set_n_threads");

    if (back_end && set_threads)
        set_threads(back_end, (int)threads);
    return back_end;
}

/* A GPU, or else any BLAS; and last the CPU, which runs what those cannot. */
static int open_scheduler(struct gk_compute *compute, unsigned threads, struct gk_error *err)
{
    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    ggml_backend_t back_ends[MOST_BACK_ENDS];
    int count = 0;

    for (size_t i = 0; i < ggml_backend_dev_count() && count + 1 < MOST_BACK_ENDS; i++) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);

        if (compute->device == cpu ? ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL
                                   : device == compute->device)
            back_ends[count++] = open_back_end(device, threads);
    }
    back_ends[count++] = open_back_end(cpu, threads);
    for (int i = 0; i < count; i++)
        if (!back_ends[i])
            return gk_child_fail(compute->child, "ggml cannot open its device", err);
    compute->scheduler = ggml_backend_sched_new(back_ends, NULL, count, GK_MOST_NODES, false, false);
    compute->context = ggml_init((struct ggml_init_params){
        .mem_size = GK_MOST_NODES * ggml_tensor_overhead() + ggml_graph_overhead_custom(GK_MOST_NODES, false),
        .no_alloc = true });
    return compute->scheduler && compute->context ? 0 : gk_fail_memory(err);
}

int gk_compute_for(struct gk_compute **list, ggml_backend_buffer_t buffer, struct gk_child *child,
                   unsigned threads, struct gk_compute **out, struct gk_error *err)
{
    while (*list && (*list)->device != device_of(buffer))
        list = &(*list)->next;
    if (*list) {
        *out = *list;
        return 0;
    }
    *out = *list = malloc(sizeof **list);
    if (!*out)
        return gk_fail_memory(err);
    **out = (struct gk_compute){ .device = device_of(buffer), .child = child };
    return open_scheduler(*out, threads, err);
}

int gk_compute_allocate(struct gk_compute *compute, struct ggml_context *context, struct gk_error *err)
{
    ggml_backend_buffer_t buffer =
        ggml_backend_alloc_ctx_tensors_from_buft(context, ggml_backend_dev_buffer_type(compute->device));

    if (!buffer)
        return gk_fail_memory(err);
    /* The scheduler takes operations to the weights, and not weights to the operations. */
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    ggml_backend_buffer_clear(buffer, 0);
    return 0;
}

/* The scheduler keeps its plan of memory for any graph with as many nodes, even if they do other things and
 * would then overwrite each other. So it first plans a graph that is smaller than any of ours. */
static void forget_last_graph(const struct gk_compute *compute)
{
    struct ggml_cgraph *least = ggml_new_graph_custom(compute->context, 2, false);

    ggml_build_forward_expand(
        least, ggml_sqr(compute->context, ggml_new_tensor_1d(compute->context, GGML_TYPE_F32, 1)));
    ggml_backend_sched_reset(compute->scheduler);
    ggml_backend_sched_reserve(compute->scheduler, least);
}

struct ggml_context *gk_graph_begin(struct gk_compute *compute)
{
    ggml_reset(compute->context);
    forget_last_graph(compute);
    compute->graph = ggml_new_graph_custom(compute->context, GK_MOST_NODES, false);
    compute->transfer_count = 0;
    return compute->context;
}

static void add_transfer(struct gk_compute *compute, struct transfer transfer)
{
    assert(compute->transfer_count < MOST_TRANSFERS);
    compute->transfers[compute->transfer_count++] = transfer;
    if (transfer.to)
        ggml_set_output(transfer.tensor);
    else
        ggml_set_input(transfer.tensor);
}

struct ggml_tensor *gk_graph_borrow(struct gk_compute *compute, const struct ggml_tensor *tensor)
{
    struct ggml_tensor *leaf = ggml_dup_tensor(compute->context, tensor);

    memcpy(leaf->nb, tensor->nb, sizeof leaf->nb);
    /* With only some layers on a GPU, where a layer runs depends on the size of the batch. */
    if (device_of(tensor->buffer) != compute->device) {
        add_transfer(compute, (struct transfer){ .tensor = leaf, .original = tensor });
    } else {
        leaf->buffer = tensor->buffer;
        leaf->data = tensor->data;
        leaf->extra = tensor->extra;
    }
    return leaf;
}

struct ggml_tensor *gk_graph_input(struct gk_compute *compute, enum ggml_type type, int64_t ne0, int64_t ne1,
                                   int64_t ne2, const void *values)
{
    struct ggml_tensor *leaf = ggml_new_tensor_3d(compute->context, type, ne0, ne1, ne2);

    add_transfer(compute, (struct transfer){ .tensor = leaf, .from = values });
    return leaf;
}

void gk_graph_add(struct gk_compute *compute, struct ggml_tensor *node, void *values)
{
    if (values)
        add_transfer(compute, (struct transfer){ .tensor = node, .to = values });
    ggml_build_forward_expand(compute->graph, node);
}

int gk_graph_run(struct gk_compute *compute, struct gk_error *err)
{
    const struct transfer *end = compute->transfers + compute->transfer_count;

    if (!ggml_backend_sched_alloc_graph(compute->scheduler, compute->graph))
        return gk_fail_memory(err);
    for (const struct transfer *transfer = compute->transfers; transfer < end; transfer++) {
        if (transfer->from)
            ggml_backend_tensor_set(transfer->tensor, transfer->from, 0, ggml_nbytes(transfer->tensor));
        if (transfer->original)
            ggml_backend_tensor_copy((struct ggml_tensor *)transfer->original, transfer->tensor);
    }

    enum ggml_status status = ggml_backend_sched_graph_compute(compute->scheduler, compute->graph);
    if (status == GGML_STATUS_ALLOC_FAILED)
        return gk_fail_memory(err);
    if (status != GGML_STATUS_SUCCESS)
        return gk_child_fail(compute->child, "ggml cannot measure its activations", err);
    for (const struct transfer *transfer = compute->transfers; transfer < end; transfer++)
        if (transfer->to)
            ggml_backend_tensor_get(transfer->tensor, transfer->to, 0, ggml_nbytes(transfer->tensor));
    return 0;
}

struct gk_text gk_weight_name(const struct ggml_tensor *weight)
{
    const char *mark = strchr(weight->name, '#'), *start = mark ? mark + 1 : weight->name;

    return (struct gk_text){ start, strcspn(start, "# ") };
}

int32_t gk_expert_at(const struct ggml_tensor *ids, const char *values, int64_t choice)
{
    return *(const int32_t *)(values + (size_t)(choice % ids->ne[0]) * ids->nb[0] +
                              (size_t)(choice / ids->ne[0]) * ids->nb[1]);
}

struct ggml_tensor *gk_row_products(struct ggml_context *graph, struct ggml_tensor *a, struct ggml_tensor *b)
{
    struct ggml_tensor *products = ggml_mul_mat(graph, a, b);

    ggml_mul_mat_set_prec(products, GGML_PREC_F32);
    return products;
}

/* ggml's own copies one number at a time on the CPU, which took a tenth of a small model's calibration. */
static void transpose_on_host(struct ggml_tensor *out, int thread, int threads, void *unused)
{
    const struct ggml_tensor *in = out->src[0];
    int64_t rows = in->ne[1], cols = in->ne[0], strips = (cols + STRIP - 1) / STRIP;

    (void)unused;
    for (int64_t strip = thread; strip < strips * in->ne[2]; strip += threads) {
        int64_t first = strip % strips * STRIP, end = GK_MIN(first + STRIP, cols);
        const float *from = (const float *)in->data + strip / strips * rows * cols;
        float *to = (float *)out->data + strip / strips * rows * cols;

        for (int64_t band = 0; band < rows; band += STRIP)
            for (int64_t col = first; col < end; col++)
                for (int64_t row = band; row < GK_MIN(band + STRIP, rows); row++)
                    to[col * rows + row] = from[row * cols + col];
    }
}

struct ggml_tensor *gk_transposed(const struct gk_compute *compute, struct ggml_tensor *matrices)
{
    if (ggml_backend_dev_type(compute->device) != GGML_BACKEND_DEVICE_TYPE_CPU)
        return ggml_cont(compute->context, ggml_transpose(compute->context, matrices));
    return ggml_custom_4d(compute->context, GGML_TYPE_F32, matrices->ne[1], matrices->ne[0], matrices->ne[2],
                          1, &matrices, 1, transpose_on_host, GGML_N_TASKS_MAX, NULL);
}
