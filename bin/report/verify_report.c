/* A verification as people read it: the worst tensors, a chart by layer, the faults and the verdict. */
#include "report/verify_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/format.h"
#include "common/tool.h"

#define TENSORS_SHOWN 10
#define CHART_COLUMNS 64
#define CHART_LINES 7
#define LEAST_SPREAD 0.01

struct squares {
    double error, norm;
};

const char *fault_kind_name(enum gk_fault_kind kind)
{
    static const char *const names[] = { [GK_FAULT_STRUCTURE] = "structure",
                                         [GK_FAULT_METADATA] = "metadata",
                                         [GK_FAULT_LOADING] = "loading",
                                         [GK_FAULT_VALUES] = "values",
                                         [GK_FAULT_KERNEL] = "kernel" };

    return names[kind];
}

size_t count_faults(const struct gk_report *report)
{
    size_t count = 0;

    while (gk_report_fault(report, count))
        count++;
    return count;
}

size_t count_verified(const struct gk_report *report)
{
    size_t count = 0;

    while (gk_report_tensor(report, count))
        count++;
    return count;
}

static double badness(const struct gk_verified_tensor *tensor)
{
    return tensor->errors ? tensor->errors->relative_rmse : tensor->multiplied ? tensor->kernel_error : -1;
}

static int worst_first(const void *a, const void *b)
{
    const struct gk_verified_tensor *first = *(const struct gk_verified_tensor *const *)a,
                                    *second = *(const struct gk_verified_tensor *const *)b;

    if (first->passed != second->passed)
        return first->passed - second->passed;
    if (badness(first) != badness(second))
        return badness(first) < badness(second) ? 1 : -1;
    return (first > second) - (first < second);
}

static void print_row(const struct gk_verified_tensor *tensor, int width, bool compared)
{
    const struct gk_errors *errors = tensor->errors;

    print_text(tensor->tensor->name, width);
    printf("  %-8s", tensor->tensor->type->name);
    if (errors)
        printf(" %7.3g%%%c %8.2g %9.6f %7.3g%% %7" PRIu64, 100 * errors->relative_rmse,
               tensor->weighted ? '*' : ' ', errors->largest_error, errors->cosine,
               100 * errors->worst_row_rmse, errors->worst_row);
    else if (compared)
        printf(" %8s  %8s %9s %8s %7s", "-", "-", "-", "-", "-");
    if (tensor->multiplied)
        printf(" %8.1e", tensor->kernel_error);
    else
        printf(" %8s", "-");
    puts(tensor->passed ? "" : "  FAILED");
}

static void print_table(const struct verify_report *report, bool all)
{
    size_t count = count_verified(report->report),
           shown = all || count < TENSORS_SHOWN ? count : TENSORS_SHOWN;
    const struct gk_verified_tensor **sorted = allocated(calloc(count + 1, sizeof(void *)));
    int width = (int)sizeof "worst tensors" - 1;
    bool weighted = false;

    for (size_t i = 0; i < count; i++)
        sorted[i] = gk_report_tensor(report->report, i);
    qsort(sorted, count, sizeof(void *), worst_first);
    for (size_t i = 0; i < shown; i++) {
        width = widen_column(width, sorted[i]->tensor->name);
        weighted |= sorted[i]->weighted;
    }
    printf("%-*s  %-8s", width, "worst tensors", "type");
    if (report->reference)
        printf(" %8s  %8s %9s %16s", "error", "largest", "cosine", "worst row");
    printf(" %8s\n", "kernels");
    for (size_t i = 0; i < shown; i++)
        print_row(sorted[i], width, report->reference);
    puts(weighted ? "* weighted by the imatrix\n" : "");
    free(sorted);
}

static void add_squares(struct squares *sum, const struct gk_errors *errors)
{
    sum->error += errors->squared_error;
    sum->norm += errors->squared_norm;
}

static double rmse_of(struct squares sum)
{
    return sum.norm > 0 ? sqrt(sum.error / sum.norm) : 0;
}

/* Layers differ by a small share of their error, so the scale runs from the least to the most, and each is
 * one mark. */
static void draw_chart(const struct squares *columns, int count, long last_layer)
{
    int cell = count <= CHART_COLUMNS / 2 ? 2 : 1;
    double low = INFINITY, top = 0;

    for (int i = 0; i < count; i++) {
        low = columns[i].norm > 0 ? fmin(low, rmse_of(columns[i])) : low;
        top = fmax(top, rmse_of(columns[i]));
    }
    if (top > 0 && top - low < top * LEAST_SPREAD)
        printf("error by layer: %.3g%% in each, to within %g%% of that\n\n", 100 * top, 100 * LEAST_SPREAD);
    if (!(top > 0) || top - low < top * LEAST_SPREAD)
        return;
    puts("error by layer");
    for (int line = CHART_LINES - 1; line >= 0; line--) {
        int drawn = 0;

        printf("%#7.4g%% |", 100 * (low + (top - low) * line / (CHART_LINES - 1)));
        for (int i = 0; i < count; i++)
            if (columns[i].norm > 0 &&
                lround((rmse_of(columns[i]) - low) / (top - low) * (CHART_LINES - 1)) == line)
                drawn += printf("%*c", cell * (i + 1) - drawn, '#');
        putchar('\n');
    }
    printf("%*d%*ld\n\n", 10 + cell, 0, cell * (count - 1), last_layer);
}

/* A deep model has several layers to a column. */
static void print_chart(const struct gk_report *report)
{
    struct squares columns[CHART_COLUMNS] = { 0 };
    const struct gk_verified_tensor *tensor;
    long last = 0;

    for (size_t i = 0; (tensor = gk_report_tensor(report, i)); i++)
        if (tensor->errors && tensor->layer > last)
            last = tensor->layer;

    long layers_each = last / CHART_COLUMNS + 1;
    for (size_t i = 0; (tensor = gk_report_tensor(report, i)); i++)
        if (tensor->errors && tensor->layer >= 0 && tensor->tensor->rows > 1)
            add_squares(&columns[tensor->layer / layers_each], tensor->errors);
    if (last)
        draw_chart(columns, (int)(last / layers_each) + 1, last);
}

static void print_verdict(const struct verify_report *report, size_t faults)
{
    const struct gk_verified_tensor *tensor;
    struct squares sum = { 0 };
    size_t count = 0;
    bool compared = false;

    for (; (tensor = gk_report_tensor(report->report, count)); count++) {
        if (tensor->errors)
            add_squares(&sum, tensor->errors);
        compared |= tensor->errors != NULL;
    }
    print_text(text_of(gk_model_file(report->model, 0)->path), 0);
    if (faults)
        printf(": FAILED with %zu fault%s", faults, faults == 1 ? "" : "s");
    else
        printf(": passed");
    printf("; %zu tensor%s, ", count, count == 1 ? "" : "s");
    if (compared)
        printf("%.3g%% from the reference, ", 100 * rmse_of(sum));
    else if (report->reference)
        printf("none compared, ");
    else
        printf("no reference, ");
    printf("verified in %.1f s\n", report->seconds);
}

void print_verify_summary(const struct verify_report *report, bool all)
{
    size_t faults = count_faults(report->report),
           shown = all || faults < FAULTS_SHOWN ? faults : FAULTS_SHOWN;

    if ((all || !tool.quiet) && gk_report_tensor(report->report, 0)) {
        print_table(report, all);
        print_chart(report->report);
    }
    for (size_t i = 0; i < shown; i++)
        puts(gk_report_fault(report->report, i)->message);
    if (shown < faults)
        printf("and %zu more; --all lists them\n", faults - shown);
    if (!tool.quiet)
        print_verdict(report, faults);
}
