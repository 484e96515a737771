#include "convert/output_tensors.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

#define ORDER_BY(a, b) \
    if ((a) != (b))    \
    return GK_COMPARE(a, b)

static uintptr_t imatrix_file(const struct gk_target *target)
{
    return target->work->importance ? (uintptr_t)target->delivery->plan->request.imatrix->input.inode : 0;
}

static uintptr_t imatrix_disk(const struct gk_target *target)
{
    return target->work->importance ? (uintptr_t)target->delivery->plan->request.imatrix->input.device : 0;
}

static int by_bytes(const struct gk_target *a, const struct gk_target *b)
{
    ORDER_BY(a->work->place, b->work->place);
    ORDER_BY(a->tensor->layout, b->tensor->layout);
    ORDER_BY(a->tensor->type->id, b->tensor->type->id);
    ORDER_BY(a->delivery->plan->request.recipe->effort, b->delivery->plan->request.recipe->effort);
    ORDER_BY(!a->work->factors, !b->work->factors);
    ORDER_BY(imatrix_file(a), imatrix_file(b));
    return GK_COMPARE(imatrix_disk(a), imatrix_disk(b));
}

static int by_bytes_then_delivery(const void *first, const void *second)
{
    const struct gk_target *a = first, *b = second;

    return by_bytes(a, b) ? by_bytes(a, b) : GK_COMPARE(a->delivery, b->delivery);
}

struct gk_target *gk_twins_end(struct gk_fan fan, struct gk_target *first)
{
    struct gk_target *end = first + 1;

    while (end < fan.end && by_bytes(first, end) == 0)
        end++;
    return end;
}

static struct gk_target *add_delivery(struct gk_target *next, struct gk_delivery *delivery)
{
    struct gk_plan *plan = delivery->plan;
    uint64_t start = 0, after = 0;

    for (struct gk_planned_file *file = gk_delivered_file(delivery);
         file < gk_delivered_file(delivery) + delivery->file_count; start += file++->bytes) {
        for (size_t i = file->first_tensor; i < file->first_tensor + file->tensor_count; i++) {
            if (!plan->tensors[i].source->weights)
                continue;
            *next = (struct gk_target){ delivery, &plan->tensors[i], &plan->work[i],
                                        start + plan->tensors[i].offset, after };
            after = next++->offset + plan->tensors[i].bytes;
        }
    }
    return next;
}

int gk_targets_list(struct gk_delivery *deliveries, size_t count, struct gk_targets *out,
                    struct gk_error *err)
{
    size_t most = 1;

    for (size_t i = 0; i < count; i++)
        most += gk_delivery_end(&deliveries[i]) - gk_delivered_file(&deliveries[i])->first_tensor;
    *out = (struct gk_targets){ calloc(most, sizeof *out->all), calloc(most, sizeof *out->fans), 0 };
    if (!out->all || !out->fans)
        return gk_fail_memory(err);

    struct gk_target *end = out->all;
    for (size_t i = 0; i < count; i++)
        end = deliveries[i].sink ? add_delivery(end, &deliveries[i]) : end;
    qsort(out->all, (size_t)(end - out->all), sizeof *end, by_bytes_then_delivery);
    for (struct gk_target *target = out->all; target < end; target++) {
        if (target == out->all || target->work->place != target[-1].work->place ||
            target->tensor->layout != target[-1].tensor->layout)
            out->fans[out->fan_count++].first = target;
        out->fans[out->fan_count - 1].end = target + 1;
    }
    return 0;
}

void gk_targets_free(struct gk_targets *targets)
{
    free(targets->all);
    free(targets->fans);
}
