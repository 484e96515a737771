#include "model/view.h"

void gk_set_shape(struct gk_tensor *tensor, uint32_t rank, const uint64_t *shape)
{
    tensor->rank = rank;
    tensor->rows = 1;
    for (uint32_t d = 0; d < GK_MAX_RANK; d++) {
        tensor->shape[d] = d < rank ? shape[d] : 1;
        tensor->rows *= d ? tensor->shape[d] : 1;
    }
    tensor->weights = tensor->rows * tensor->shape[0];
    tensor->bytes = tensor->rows * gk_row_bytes(tensor->type, tensor->shape[0]);
    tensor->stored_bytes = tensor->storage ? tensor->weights : tensor->bytes;
}

void *gk_wrap_tensor(struct gk_model *model, struct gk_tensor *tensor, gk_view_fn *read, size_t bytes)
{
    struct gk_single_view *single = gk_model_allocate(model, bytes);

    if (single) {
        *single = (struct gk_single_view){ { read, &single->source, 1, 0 }, *tensor };
        tensor->view = &single->view;
    }
    return single;
}
