#include "report/plan_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"
#include "report/error_report.h"
#include "report/key_report.h"
#include "report/tally.h"

const struct gk_planned_file *stored_file(const struct gk_plan *plan, size_t index)
{
    const struct gk_planned_file *file = gk_plan_file(plan, index);

    return file && (!index || !file->member) ? file : NULL;
}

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

double plan_bits(const struct gk_plan *plan)
{
    struct totals totals = add_up(plan);
    double bits = tally_bits(&totals.tally);

    tally_free(&totals.tally);
    return bits;
}

double plan_fallback_share(const struct gk_plan *plan)
{
    struct totals totals = add_up(plan);

    tally_free(&totals.tally);
    return totals.fallback_share;
}

bool has_tiles(const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++)
        if (tensor->layout == GK_LAYOUT_MMQ)
            return true;
    return false;
}

bool is_on_disk(const struct gk_plan *plan)
{
    for (size_t i = 0; stored_file(plan, i); i++)
        if (access(stored_file(plan, i)->path, F_OK))
            return false;
    return true;
}

struct fate fate_of(const struct gk_plan *plan)
{
    const struct gk_planned_file *file;
    struct fate fate = { 0 };

    for (; (file = stored_file(plan, fate.files)); fate.files++) {
        fate.kept += file->kept;
        fate.written += !file->kept && !file->skipped;
    }
    return fate;
}

double output_error(const struct plan_report *report, size_t index)
{
    return report->outcomes[index].is_gone ? number_field(report->outcomes[index].entry, "relative_rmse")
                                           : sum_errors(report->plans[index], NULL).relative_rmse;
}

json_t *list_warnings(const struct plan_report *report)
{
    json_t *list = allocated(json_array()), *warned_by = allocated(json_object());
    const char *warning;

    for (size_t i = 0; i < report->count; i++) {
        for (size_t n = 0; (warning = gk_plan_warning(report->plans[i], n)); n++) {
            if (!json_object_get(warned_by, warning))
                set_field(warned_by, warning, count_json(i));
            if ((size_t)json_integer_value(json_object_get(warned_by, warning)) == i)
                append_element(list, json_string(warning));
        }
    }
    json_decref(warned_by);
    return list;
}

json_t *planned_tensor_json(const struct gk_planned_tensor *tensor)
{
    json_t *object = allocated(
        json_pack("{so ss ss so so sb}", "name", text_json(tensor->name), "type", tensor->type->name,
                  "source_type", file_type_of(tensor->source)->name, "shape", shape_json(tensor->source),
                  "bytes", count_json(tensor->bytes), "imatrix", tensor->has_importance));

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

static json_t *file_json(const struct plan_report *report, size_t index, const struct gk_planned_file *file)
{
    json_t *tensors = json_array();
    json_t *object =
        allocated(json_pack("{so ss so sb sb}", "path", text_json(text_of(file->path)), "type",
                            gk_recipe_preset(report->recipes[index]), "bytes", count_json(file->bytes),
                            "kept", file->kept || report->outcomes[index].is_gone, "skipped", file->skipped));

    if (file->member)
        set_field(object, "member", text_json(text_of(file->member)));
    for (size_t i = 0; i < file->tensor_count; i++)
        append_element(tensors,
                       planned_tensor_json(gk_plan_tensor(report->plans[index], file->first_tensor + i)));
    set_field(object, "tensors", tensors);
    return object;
}

static void add_figures(json_t *object, const struct plan_report *report, size_t index)
{
    const struct outcome *outcome = &report->outcomes[index];
    struct totals totals = add_up(report->plans[index]);
    struct error_sum error = sum_errors(report->plans[index], NULL);

    set_field(object, "bits_per_weight", json_real(tally_bits(&totals.tally)));
    set_field(object, "engines", engines_json(gk_plan_engines(report->plans[index])));
    set_field(object, "fallback_share", json_real(totals.fallback_share));
    if (error.tensors) {
        set_field(object, "relative_rmse", real_json(error.relative_rmse));
        set_field(object, "unweighted_blocks", count_json(error.unweighted_blocks));
    }
    if (gk_plan_key_change(report->plans[index], 0))
        set_field(object, "key_changes", plan_key_changes_json(report->plans[index]));
    if (outcome->verdict)
        set_field(object, "verify", json_incref(outcome->verdict));
    copy_field(object, outcome->entry, "score");
    set_field(object, "pass", count_json(outcome->pass));
    set_field(object, "sent", json_boolean(outcome->is_handed_over));
    tally_free(&totals.tally);
}

void print_plan_json(const struct plan_report *report)
{
    json_t *object = allocated(json_pack("{ss sb sf}", "device", report->device, "dry_run", report->dry_run,
                                         "seconds", report->seconds));
    json_t *presets = json_array(), *outputs = json_array();
    const struct gk_planned_file *file;

    if (report->scoring_seconds > 0)
        set_field(object, "scoring_seconds", json_real(report->scoring_seconds));
    if (report->count == 1)
        add_figures(object, report, 0);
    for (size_t i = 0; i < report->count; i++) {
        json_t *preset = allocated(json_pack("{ss}", "type", gk_recipe_preset(report->recipes[i])));

        add_figures(preset, report, i);
        append_element(presets, preset);
        for (size_t f = 0; (file = gk_plan_file(report->plans[i], f)); f++)
            append_element(outputs, file_json(report, i, file));
    }
    set_field(object, "presets", presets);
    set_field(object, "warnings", list_warnings(report));
    set_field(object, "outputs", outputs);
    print_json(object);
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
        printf("  %-8s %-8s %12s  %s", file_type_of(tensor->source)->name, tensor->type->name,
               format_bytes(tensor->bytes).text, format_shape(tensor->source).text);
        if (tensor->wanted)
            printf("  (fell back from %s)", tensor->wanted->name);
        puts(tensor->layout == GK_LAYOUT_MMQ ? "  (tiled)" : "");
    }
    putchar('\n');
}

static void print_fate(const struct plan_report *report)
{
    struct fate fate = fate_of(report->plans[0]);
    bool is_verified = report->outcomes->verdict;

    if (report->outcomes->is_gone) {
        puts("sent by an earlier run");
    } else if (report->dry_run || !(fate.kept + fate.written)) {
        puts("not written");
    } else if (!fate.written) {
        printf("%skept from an earlier run%s\n", fate.kept < fate.files ? "one shard " : "",
               is_verified ? ", and verified" : "");
    } else {
        if (fate.written < fate.files)
            printf("%zu of %zu shards ", fate.written, fate.files);
        printf("written%s in %.1f s\n", is_verified ? " and verified" : "", report->seconds);
    }
}

static void print_score(const json_t *score)
{
    if (json_object_get(score, "cosine_mean"))
        printf("\nscore: mean cosine %.6f\n", number_field(score, "cosine_mean"));
    else if (score)
        printf("\nscore: mean KL divergence %.5f, same top token %.1f%%\n", number_field(score, "kl_mean"),
               100 * number_field(score, "same_top"));
}

static void print_why_fallen(const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        if (tensor->wanted && tensor->source->shape[0] % tensor->wanted->block_weights) {
            printf(
                "a type falls back where its blocks do not divide the rows, as %s's %u do not divide %" PRIu64
                "\n",
                tensor->wanted->name, tensor->wanted->block_weights, tensor->source->shape[0]);
            return;
        }
    }
}

void print_plan_summary(const struct plan_report *report)
{
    const struct gk_plan *plan = report->plans[0];
    struct totals totals = add_up(plan);
    uint64_t bytes = plan_bytes(plan);
    size_t files = 0;

    if (report->dry_run)
        print_tensors(plan);
    while (gk_plan_file(plan, files))
        files++;
    print_text(text_of(gk_plan_file(plan, 0)->path), 0);
    if (files > 1)
        printf(gk_plan_file(plan, 0)->member ? " with %zu shards" : " and %zu more",
               gk_plan_file(plan, 0)->member ? files : files - 1);
    printf(": %s, %.2f bits a weight, ", gk_recipe_preset(report->recipes[0]), tally_bits(&totals.tally));
    if (totals.tiled)
        printf("%zu of %" PRIu64 " tensors tiled, ", totals.tiled, totals.tally.total.tensors);
    if (totals.fallbacks)
        printf("%.1f%% of the weights fell back to another type (%zu of %" PRIu64 " tensors), ",
               100 * totals.fallback_share, totals.fallbacks, totals.tally.total.tensors);
    printf("%s (%" PRIu64 " bytes), ", format_bytes(bytes).text, bytes);
    print_fate(report);
    print_why_fallen(plan);
    tally_print(&totals.tally);
    print_errors(plan);
    print_score(json_object_get(report->outcomes->entry, "score"));
    tally_free(&totals.tally);
}
