#include "plan_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "format.h"
#include "json.h"
#include "tool.h"

uint64_t plan_bytes(const struct gk_plan *plan)
{
    const struct gk_planned_file *file;
    uint64_t bytes = 0;

    for (size_t i = 0; (file = gk_plan_file(plan, i)); i++)
        bytes += file->bytes;
    return bytes;
}

static json_t *tensor_json(const struct gk_planned_tensor *tensor)
{
    return json_pack("{so ss ss so so}", "name", text_json(tensor->name), "type", tensor->type->name,
                     "source_type", tensor->source->type->name, "shape", shape_json(tensor->source), "bytes",
                     count_json(tensor->bytes));
}

static json_t *file_json(const struct plan_report *report, const struct gk_planned_file *file)
{
    json_t *tensors = json_array();

    for (size_t i = 0; i < file->tensor_count; i++)
        append_element(tensors, tensor_json(gk_plan_tensor(report->plan, file->first_tensor + i)));
    return json_pack("{so ss so so}", "path", text_json(text_of(file->path)), "type", report->type, "bytes",
                     count_json(file->bytes), "tensors", tensors);
}

void print_plan_json(const struct plan_report *report)
{
    json_t *outputs = json_array(), *warnings = json_array();
    const struct gk_planned_file *file;
    const char *warning;

    for (size_t i = 0; (file = gk_plan_file(report->plan, i)); i++)
        append_element(outputs, file_json(report, file));
    for (size_t i = 0; (warning = gk_plan_warning(report->plan, i)); i++)
        append_element(warnings, json_string(warning));
    print_json(allocated(json_pack("{ss sb sf so so}", "device", report->device, "dry_run", report->dry_run,
                                   "seconds", report->seconds, "warnings", warnings, "outputs", outputs)));
}

static void print_tensors(const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;
    int width = 6;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++)
        width = widen_column(width, tensor->name);
    printf("%-*s  %-8s %-8s %12s  shape\n", width, "tensor", "from", "to", "size");
    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        print_text(tensor->name, width);
        printf("  %-8s %-8s %12s  %s\n", tensor->source->type->name, tensor->type->name,
               format_bytes(tensor->bytes).text, format_shape(tensor->source).text);
    }
    putchar('\n');
}

void print_plan_summary(const struct plan_report *report)
{
    const struct gk_planned_tensor *tensor;
    struct tally tally = { 0 };
    uint64_t bytes = plan_bytes(report->plan);

    if (report->dry_run)
        print_tensors(report->plan);
    for (size_t i = 0; (tensor = gk_plan_tensor(report->plan, i)); i++)
        tally_add(&tally, tensor->type, tensor->source->weights, tensor->bytes);
    tally_sort(&tally);

    print_text(text_of(gk_plan_file(report->plan, 0)->path), 0);
    printf(": %s, %.2f bits a weight, %s (%" PRIu64 " bytes), ", report->type, tally_bits(&tally),
           format_bytes(bytes).text, bytes);
    if (report->dry_run)
        puts("not written");
    else
        printf("written in %.1f s\n", report->seconds);
    tally_print(&tally);
    tally_free(&tally);
}
