#include "plan_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "error_report.h"
#include "format.h"
#include "json.h"
#include "tool.h"
#include "verify_report.h"

uint64_t plan_bytes(const struct gk_plan *plan)
{
    const struct gk_planned_file *file;
    uint64_t bytes = 0;

    for (size_t i = 0; (file = gk_plan_file(plan, i)); i++)
        bytes += file->bytes;
    return bytes;
}

struct totals {
    struct tally tally;
    size_t fallbacks, tiled;
    double fallback_share; /* of the weights */
};

static struct totals add_up(const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;
    struct totals totals = { 0 };
    uint64_t fallen = 0;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        tally_add(&totals.tally, tensor->type, tensor->source->weights, tensor->bytes);
        totals.fallbacks += tensor->wanted != NULL;
        totals.tiled += tensor->layout == GK_LAYOUT_MMQ;
        fallen += tensor->wanted ? tensor->source->weights : 0;
    }
    tally_sort(&totals.tally);
    totals.fallback_share = fallen ? (double)fallen / (double)totals.tally.total.weights : 0;
    return totals;
}

static json_t *tensor_json(const struct gk_planned_tensor *tensor)
{
    json_t *object = allocated(json_pack("{so ss ss so so sb}", "name", text_json(tensor->name), "type",
                                         tensor->type->name, "source_type", tensor->source->type->name,
                                         "shape", shape_json(tensor->source), "bytes",
                                         count_json(tensor->bytes), "imatrix", tensor->has_importance));

    set_field(object, "layout", json_string(layout_name(tensor->layout)));
    if (tensor->wanted)
        set_field(object, "fallback_from", json_string(tensor->wanted->name));
    if (tensor->measured) {
        set_field(object, "relative_rmse", real_json(tensor->relative_rmse));
        set_field(object, "weighted_rmse", real_json(tensor->weighted_rmse));
        set_field(object, "unweighted_blocks", count_json(tensor->unweighted_blocks));
    }
    return object;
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

    struct totals totals = add_up(report->plan);
    struct error_sum error = sum_errors(report->plan, NULL);
    json_t *object = allocated(json_pack("{ss sb sf sf sf}", "device", report->device, "dry_run",
                                         report->dry_run, "seconds", report->seconds, "bits_per_weight",
                                         tally_bits(&totals.tally), "fallback_share", totals.fallback_share));

    if (error.tensors) {
        set_field(object, "relative_rmse", real_json(error.relative_rmse));
        set_field(object, "unweighted_blocks", count_json(error.unweighted_blocks));
    }
    if (report->verified)
        set_field(object, "verify", verdict_json(report->verified));
    set_field(object, "warnings", warnings);
    set_field(object, "outputs", outputs);
    print_json(object);
    tally_free(&totals.tally);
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
        printf("  %-8s %-8s %12s  %s", tensor->source->type->name, tensor->type->name,
               format_bytes(tensor->bytes).text, format_shape(tensor->source).text);
        if (tensor->wanted)
            printf("  (fell back from %s)", tensor->wanted->name);
        puts(tensor->layout == GK_LAYOUT_MMQ ? "  (tiled)" : "");
    }
    putchar('\n');
}

void print_plan_summary(const struct plan_report *report)
{
    struct totals totals = add_up(report->plan);
    uint64_t bytes = plan_bytes(report->plan);
    size_t files = 0;

    if (report->dry_run)
        print_tensors(report->plan);
    while (gk_plan_file(report->plan, files))
        files++;
    print_text(text_of(gk_plan_file(report->plan, 0)->path), 0);
    if (files > 1)
        printf(" and %zu more", files - 1);
    printf(": %s, %.2f bits a weight, ", report->type, tally_bits(&totals.tally));
    if (totals.tiled)
        printf("%zu of %" PRIu64 " tensors tiled, ", totals.tiled, totals.tally.total.tensors);
    if (totals.fallbacks)
        printf("%.1f%% of the weights fell back to another type (%zu of %" PRIu64 " tensors), ",
               100 * totals.fallback_share, totals.fallbacks, totals.tally.total.tensors);
    printf("%s (%" PRIu64 " bytes), ", format_bytes(bytes).text, bytes);
    if (report->dry_run)
        puts("not written");
    else
        printf("written%s in %.1f s\n", report->verified ? " and verified" : "", report->seconds);
    tally_print(&totals.tally);
    print_errors(report->plan);
    tally_free(&totals.tally);
}
