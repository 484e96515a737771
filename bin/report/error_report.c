#include "report/error_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/format.h"

#define WORST_SHOWN 5

struct error_sum sum_errors(const struct gk_plan *plan, const struct gk_type *type)
{
    const struct gk_planned_tensor *tensor;
    struct error_sum sum = { 0 };
    double error = 0, norm = 0;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        if (tensor->measured && (!type || tensor->type == type)) {
            sum.tensors++;
            sum.unweighted_blocks += tensor->unweighted_blocks;
            error += tensor->squared_error;
            norm += tensor->squared_norm;
        }
    }
    sum.relative_rmse = norm > 0 ? sqrt(error / norm) : 0;
    return sum;
}

static void print_worst(const struct gk_plan *plan)
{
    const struct gk_planned_tensor *worst[WORST_SHOWN + 1], *tensor;
    size_t count = 0;
    int width = (int)sizeof "worst tensors" - 1;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        size_t place = count;

        if (!tensor->measured)
            continue;
        for (; place && worst[place - 1]->relative_rmse < tensor->relative_rmse; place--)
            worst[place] = worst[place - 1];
        worst[place] = tensor;
        count += count < WORST_SHOWN;
    }
    for (size_t i = 0; i < count; i++)
        width = widen_column(width, worst[i]->name);
    printf("%-*s  %-8s %8s %9s\n", width, "worst tensors", "type", "error", "weighted");
    for (size_t i = 0; i < count; i++) {
        print_text(worst[i]->name, width);
        printf("  %-8s %7.2f%%", worst[i]->type->name, 100 * worst[i]->relative_rmse);
        if (worst[i]->has_importance)
            printf(" %8.2f%%", 100 * worst[i]->weighted_rmse);
        putchar('\n');
    }
}

void print_errors(const struct gk_plan *plan)
{
    struct error_sum all = sum_errors(plan, NULL);
    const struct gk_type *type;

    if (!all.tensors)
        return;
    printf("\nerror (relative RMS): %.2f%% overall", 100 * all.relative_rmse);
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        struct error_sum sum = sum_errors(plan, type);

        if (sum.tensors)
            printf(", %s %.2f%%", type->name, 100 * sum.relative_rmse);
    }
    putchar('\n');
    print_worst(plan);
    if (all.unweighted_blocks)
        printf("blocks fitted unweighted, since the imatrix gives them no importance: %" PRIu64 "\n",
               all.unweighted_blocks);
}
