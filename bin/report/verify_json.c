/* A verification as JSON. */
#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"
#include "report/verify_report.h"

static json_t *errors_json(const struct gk_errors *errors)
{
    return json_pack("{so so so so so so so so}", "relative_rmse", real_json(errors->relative_rmse),
                     "largest_error", real_json(errors->largest_error), "cosine", real_json(errors->cosine),
                     "worst_row", count_json(errors->worst_row), "worst_row_rmse",
                     real_json(errors->worst_row_rmse), "worst_block_rmse",
                     real_json(errors->worst_block_rmse), "worst_block_shape",
                     real_json(errors->worst_block_shape), "worst_row_unlikeness",
                     real_json(errors->worst_row_unlikeness));
}

static json_t *tensor_json(const struct gk_report *report, size_t index)
{
    const struct gk_verified_tensor *verified = gk_report_tensor(report, index);
    const struct gk_tensor *tensor = verified->tensor;
    json_t *object =
        allocated(json_pack("{so ss ss ss? so sb}", "name", text_json(tensor->name), "type",
                            tensor->type->name, "layout", layout_name(tensor->layout), "reference_type",
                            verified->reference ? verified->reference->type->name : NULL, "shape",
                            shape_json(tensor), "passed", verified->passed));

    if (verified->errors) {
        set_field(object, "weighted", json_boolean(verified->weighted));
        set_field(object, "errors", errors_json(verified->errors));
    }
    if (verified->multiplied)
        set_field(object, "kernel_error", real_json(verified->kernel_error));
    if (verified->multiplied && verified->errors)
        set_field(object, "product_rmse", real_json(verified->product_rmse));
    if (gk_report_expert(report, index, 0)) {
        json_t *experts = json_array();

        for (size_t i = 0; gk_report_expert(report, index, i); i++)
            append_element(experts, errors_json(gk_report_expert(report, index, i)));
        set_field(object, "experts", experts);
    }
    return object;
}

json_t *verdict_json(const struct gk_report *report)
{
    json_t *faults = json_array();
    const struct gk_fault *fault;

    for (size_t i = 0; (fault = gk_report_fault(report, i)); i++)
        append_element(faults, json_pack("{ss so so so}", "kind", fault_kind_name(fault->kind), "subject",
                                         fault->subject.size ? text_json(fault->subject) : json_null(), "row",
                                         fault->row == GK_NO_ROW ? json_null() : count_json(fault->row),
                                         "message", text_json(text_of(fault->message))));
    return allocated(json_pack("{sb so}", "passed", !gk_report_fault(report, 0), "faults", faults));
}

static json_t *path_json(const struct gk_model *model)
{
    return model ? text_json(text_of(gk_model_file(model, 0)->path)) : json_null();
}

json_t *verify_json(const struct verify_report *report)
{
    json_t *object = verdict_json(report->report), *warnings = json_array(), *tensors = json_array();

    for (size_t i = 0; gk_report_warning(report->report, i); i++)
        append_element(warnings, json_string(gk_report_warning(report->report, i)));
    for (size_t i = 0; gk_report_tensor(report->report, i); i++)
        append_element(tensors, tensor_json(report->report, i));
    set_field(object, "warnings", warnings);
    set_field(object, "reference", path_json(report->reference));
    set_field(object, "file", path_json(report->model));
    set_field(object, "device", json_string(report->device));
    set_field(object, "seconds", json_real(report->seconds));
    set_field(object, "tensors", tensors);
    return object;
}
