#include "convert/results.h"

#include <math.h>

#include "plan/plan.h"

void gk_report_result(struct gk_planned_tensor *tensor, const struct gk_tensor_result *result)
{
    struct gk_distance sums = result ? result->distance : (struct gk_distance){ 0 };

    tensor->measured = result && gk_is_encoded(tensor);
    tensor->squared_error = sums.error;
    tensor->squared_norm = sums.norm;
    tensor->relative_rmse = sums.norm > 0 ? sqrt(sums.error / sums.norm) : 0;
    tensor->weighted_rmse = tensor->has_importance && sums.weighted_norm > 0
                                ? sqrt(sums.weighted_error / sums.weighted_norm)
                                : tensor->relative_rmse;
    tensor->unweighted_blocks = result ? result->unweighted_blocks : 0;
}
