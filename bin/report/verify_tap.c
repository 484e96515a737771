/* A verification as TAP: a test for each kind of fault that no one tensor has, then one for each tensor. */
#include <stdio.h>
#include <stdlib.h>

#include "common/tool.h"
#include "report/verify_report.h"

/* A bare # would start a directive, and a tensor's name could then turn a failure into a TODO. */
static void print_description(struct gk_text text)
{
    char *printable = new_escaped(text, GK_ESCAPE_UNPRINTABLE);

    for (const char *c = printable; *c; c++)
        printf(*c == '#' || *c == '\\' ? "\\%c" : "%c", *c);
    free(printable);
}

static bool is_general(const struct gk_fault *fault, enum gk_fault_kind kind)
{
    return fault->kind == kind && fault->tensor == SIZE_MAX;
}

static void print_general_test(const struct gk_report *report, size_t number, enum gk_fault_kind kind)
{
    const struct gk_fault *fault;
    bool passed = true;

    for (size_t i = 0; (fault = gk_report_fault(report, i)); i++)
        passed &= !is_general(fault, kind);
    printf("%sok %zu - %s\n", passed ? "" : "not ", number, fault_kind_name(kind));
    for (size_t i = 0; (fault = gk_report_fault(report, i)); i++)
        if (is_general(fault, kind))
            printf("# %s\n", fault->message);
}

static int by_tensor(const void *a, const void *b)
{
    const struct gk_fault *first = *(const struct gk_fault *const *)a,
                          *second = *(const struct gk_fault *const *)b;

    if (first->tensor != second->tensor)
        return first->tensor < second->tensor ? -1 : 1;
    return (first > second) - (first < second);
}

void print_verify_tap(const struct verify_report *report)
{
    size_t fault_count = count_faults(report->report), number = 0;
    const struct gk_fault **faults = allocated(calloc(fault_count + 1, sizeof(void *))), **next = faults;
    const struct gk_verified_tensor *verified;

    for (size_t i = 0; i < fault_count; i++)
        faults[i] = gk_report_fault(report->report, i);
    qsort(faults, fault_count, sizeof(void *), by_tensor);

    printf("1..%zu\n", count_verified(report->report) + (report->reference ? 3 : 1));
    if (report->reference) {
        print_general_test(report->report, ++number, GK_FAULT_STRUCTURE);
        print_general_test(report->report, ++number, GK_FAULT_METADATA);
    }
    print_general_test(report->report, ++number, GK_FAULT_LOADING);
    for (size_t i = 0; (verified = gk_report_tensor(report->report, i)); i++) {
        printf("%sok %zu - tensor ", verified->passed ? "" : "not ", ++number);
        print_description(verified->tensor->name);
        putchar('\n');
        for (; *next && (*next)->tensor == i; next++)
            printf("# %s\n", (*next)->message);
    }
    free(faults);
}
