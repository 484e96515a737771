#include "convert/output_tensors.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "format/imatrix/sum.h"

#define ORDER_BY(a, b) \
    if ((a) != (b))    \
    return GK_COMPARE(a, b)

static const struct gk_imatrix *imatrix_of(const struct gk_output_tensor *output)
{
    return output->work->importance ? output->delivery->plan->request.imatrix : NULL;
}

static int by_bytes(const struct gk_output_tensor *a, const struct gk_output_tensor *b)
{
    ORDER_BY(a->work->place, b->work->place);
    ORDER_BY(a->tensor->layout, b->tensor->layout);
    ORDER_BY(a->tensor->source->shape[0], b->tensor->source->shape[0]);
    ORDER_BY(a->tensor->type->id, b->tensor->type->id);
    ORDER_BY(a->delivery->plan->request.recipe->effort, b->delivery->plan->request.recipe->effort);
    ORDER_BY(!a->work->factors, !b->work->factors);
    ORDER_BY(!a->work->gains, !b->work->gains);
    ORDER_BY(a->work->correlated.rank, b->work->correlated.rank);
    ORDER_BY((uintptr_t)a->work->refined, (uintptr_t)b->work->refined);
    return gk_imatrix_compare_files(imatrix_of(a), imatrix_of(b));
}

static int by_bytes_then_delivery(const void *first, const void *second)
{
    const struct gk_output_tensor *a = first, *b = second;

    return by_bytes(a, b) ? by_bytes(a, b) : GK_COMPARE(a->delivery, b->delivery);
}

struct gk_output_tensor *gk_same_bytes_end(struct gk_tensor_group group, struct gk_output_tensor *first)
{
    struct gk_output_tensor *end = first + 1;

    while (end < group.end && by_bytes(first, end) == 0)
        end++;
    return end;
}

static struct gk_output_tensor *add_delivery(struct gk_output_tensor *next, struct gk_delivery *delivery)
{
    struct gk_plan *plan = delivery->plan;
    uint64_t start = 0, after = 0;

    for (struct gk_planned_file *file = gk_delivered_file(delivery);
         file < gk_delivered_file(delivery) + delivery->file_count; start += file++->bytes) {
        for (size_t i = file->first_tensor; i < file->first_tensor + file->tensor_count; i++) {
            if (!plan->tensors[i].source->weights)
                continue;
            *next = (struct gk_output_tensor){ delivery,
                                               &plan->tensors[i],
                                               &plan->work[i],
                                               &delivery->results[i],
                                               start + plan->tensors[i].offset,
                                               after,
                                               0 };
            after = next++->offset + plan->tensors[i].bytes;
        }
    }
    return next;
}

int gk_output_tensors_list(struct gk_delivery *deliveries, size_t count, struct gk_output_tensors *out,
                           struct gk_error *err)
{
    size_t most = 1;

    for (size_t i = 0; i < count; i++)
        most += gk_delivery_end(&deliveries[i]) - gk_delivered_file(&deliveries[i])->first_tensor;
    *out = (struct gk_output_tensors){ calloc(most, sizeof *out->all), calloc(most, sizeof *out->groups), 0 };
    if (!out->all || !out->groups)
        return gk_fail_memory(err);

    struct gk_output_tensor *end = out->all;
    for (size_t i = 0; i < count; i++)
        end = deliveries[i].sink ? add_delivery(end, &deliveries[i]) : end;
    qsort(out->all, (size_t)(end - out->all), sizeof *end, by_bytes_then_delivery);
    for (struct gk_output_tensor *output = out->all; output < end; output++) {
        if (output == out->all || output->work->place != output[-1].work->place ||
            output->tensor->layout != output[-1].tensor->layout ||
            output->tensor->source->shape[0] != output[-1].tensor->source->shape[0])
            out->groups[out->group_count++].first = output;
        out->groups[out->group_count - 1].end = output + 1;
    }
    return 0;
}

void gk_output_tensors_free(struct gk_output_tensors *outputs)
{
    free(outputs->all);
    free(outputs->groups);
}
