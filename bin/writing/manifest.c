/* What was made from what, and how, as JSON. */
#include <stdlib.h>

#include "common/format.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"
#include "report/error_report.h"
#include "writing/printers.h"

static json_t *output_json(const char *path, const struct plan_report *report, size_t index)
{
    const struct gk_plan *plan = report->plans[index];
    json_t *files = json_array(), *tensors = json_array();
    const struct gk_planned_tensor *tensor;
    const struct gk_planned_file *file;

    for (size_t i = 0; (file = stored_file(plan, i)); i++) {
        char *name = relative_path(path, file->path);

        append_element(files, json_pack("{so so ss}", "path", text_json(text_of(name)), "bytes",
                                        count_json(file->stored_bytes), "sha256", file->sha256));
        free(name);
    }
    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++)
        append_element(tensors, planned_tensor_json(tensor));
    return json_pack("{ss sf so so so}", "type", gk_recipe_preset(report->recipes[index]), "bits_per_weight",
                     plan_bits(plan), "relative_rmse", real_json(sum_errors(plan, NULL).relative_rmse),
                     "files", files, "tensors", tensors);
}

static json_t *given_json(const char *option)
{
    return option ? text_json(text_of(option)) : NULL;
}

/* Folders are left out, so that it does not tell of its maker's machine. */
void print_manifest(FILE *out, const char *path, json_t *options, const struct plan_report *report)
{
    json_t *inputs = json_array(), *outputs = json_array();
    const struct gk_source *source;

    for (size_t i = 0; (source = gk_plan_source(report->plans[0], i)); i++)
        append_element(inputs, json_pack("{so ss so ss}", "name", text_json(text_of(last_name(source->path))),
                                         "role", source->is_imatrix ? "imatrix" : "model", "bytes",
                                         count_json(source->bytes), "sha256", source->sha256));
    for (size_t i = 0; i < report->count; i++)
        append_element(outputs, output_json(path, report, i));

    json_t *manifest = allocated(json_pack(
        "{ss ss so* so* so* sO so so}", "tool", tool.name, "version", gk_version(), "member",
        given_json(tool.opening.member), "arch", given_json(tool.opening.architecture), "pre_tokenizer",
        given_json(tool.pre_tokenizer), "options", options, "inputs", inputs, "outputs", outputs));
    if (json_dumpf(manifest, out, JSON_INDENT(1) | JSON_ENSURE_ASCII))
        allocated(NULL);
    fputc('\n', out);
    json_decref(manifest);
}
