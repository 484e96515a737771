#include "verify/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static char *make_message(const char *format, va_list arguments)
{
    struct gk_error escaped;
    char raw[sizeof escaped.message];

    vsnprintf(raw, sizeof raw, format, arguments);
    gk_set_error(&escaped, GK_OK, 0, "%s", raw);
    return strdup(escaped.message);
}

/* ITEM holds MESSAGE, which the list then owns. */
static void keep(struct gk_report *report, struct gk_buffer *list, const void *item, size_t size,
                 char *message)
{
    if (message)
        gk_buffer_append(list, item, size);
    if (!message || list->failed) {
        free(message);
        report->lost = true;
    }
}

static void add_fault(struct gk_report *report, struct gk_fault fault, const char *format, va_list arguments)
{
    char *message = make_message(format, arguments);

    fault.message = message;
    keep(report, &report->faults, &fault, sizeof fault, message);
}

void gk_report_add(struct gk_report *report, enum gk_fault_kind kind, struct gk_text subject,
                   const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_fault(report, (struct gk_fault){ kind, NULL, subject, SIZE_MAX, GK_NO_ROW }, format, arguments);
    va_end(arguments);
}

void gk_report_add_of(struct gk_report *report, enum gk_fault_kind kind, struct gk_pair *pair, uint64_t row,
                      const char *format, ...)
{
    struct gk_fault fault = { kind, NULL, pair->result.tensor->name, (size_t)(pair - report->pairs), row };
    va_list arguments;

    pair->result.passed = false;
    va_start(arguments, format);
    add_fault(report, fault, format, arguments);
    va_end(arguments);
}

void gk_report_warn(struct gk_report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = make_message(format, arguments);
    va_end(arguments);
    keep(report, &report->warnings, &message, sizeof message, message);
}

const struct gk_fault *gk_report_fault(const struct gk_report *report, size_t index)
{
    const struct gk_fault *faults = (const struct gk_fault *)report->faults.bytes;

    return index < report->faults.size / sizeof *faults ? &faults[index] : NULL;
}

const char *gk_report_warning(const struct gk_report *report, size_t index)
{
    return gk_string_at(&report->warnings, index);
}

const struct gk_verified_tensor *gk_report_tensor(const struct gk_report *report, size_t index)
{
    return index < report->pair_count ? &report->pairs[index].result : NULL;
}

const struct gk_errors *gk_report_expert(const struct gk_report *report, size_t tensor, size_t index)
{
    if (tensor >= report->pair_count || !report->pairs[tensor].result.errors)
        return NULL;
    return index < report->pairs[tensor].expert_count ? &report->pairs[tensor].experts[index] : NULL;
}

void gk_report_free(struct gk_report *report)
{
    if (!report)
        return;
    for (size_t i = 0; gk_report_fault(report, i); i++)
        free((void *)gk_report_fault(report, i)->message);
    for (size_t i = 0; i < report->pair_count; i++) {
        free(report->pairs[i].experts);
        free(report->pairs[i].reshaped);
    }
    gk_buffer_free(&report->faults);
    gk_free_strings(&report->warnings);
    gk_metadata_free(&report->wanted_keys);
    gk_model_close(report->model);
    free(report->pairs);
    free(report);
}
