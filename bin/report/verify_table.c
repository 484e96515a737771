/* The verifications of several models, with a line for each. */
#include <math.h>
#include <stdio.h>

#include "common/format.h"
#include "report/verify_report.h"

void print_verify_head(int name_width)
{
    printf("%-*s  %11s %6s %8s %13s  result\n", name_width, "model", "size", "bits", "error", "worst tensor");
}

void print_verify_row(const char *path, int name_width, const struct verify_report *report)
{
    const struct gk_verified_tensor *tensor;
    double error = 0, norm = 0, worst = -1, weights = 0, bits = 0;
    size_t faults = count_faults(report->report);
    uint64_t bytes = 0;

    for (size_t i = 0; gk_model_file(report->model, i); i++)
        bytes += gk_model_file(report->model, i)->bytes;
    for (size_t i = 0; (tensor = gk_report_tensor(report->report, i)); i++) {
        weights += (double)tensor->tensor->weights;
        bits += 8 * (double)tensor->tensor->bytes;
        if (tensor->errors) {
            error += tensor->errors->squared_error;
            norm += tensor->errors->squared_norm;
            worst = fmax(worst, tensor->errors->relative_rmse);
        }
    }
    print_text(text_of(path), name_width);
    printf("  %11s %6.2f ", format_bytes(bytes).text, weights > 0 ? bits / weights : 0);
    if (worst < 0)
        printf("%8s %13s", "-", "-");
    else
        printf("%7.3g%% %12.3g%%", norm > 0 ? 100 * sqrt(error / norm) : 0, 100 * worst);
    if (faults)
        printf("  FAILED with %zu fault%s\n", faults, faults == 1 ? "" : "s");
    else
        puts("  passed");
}
