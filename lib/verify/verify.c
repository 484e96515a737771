#include "verify/verify.h"

#include <math.h>
#include <stdlib.h>

#include "arch/roles.h"
#include "base/error.h"
#include "model/download.h"

/* What cannot be decoded can still be compared with the bytes that a plan has copied. */
static int check_readable(const struct gk_model *model, bool is_planned, struct gk_error *err)
{
    for (size_t i = 0; model && i < model->tensor_count; i++) {
        GK_TRY(gk_tensor_check_readable(model, model->tensors[i], err));
        if (model->tensors[i]->type->kind == GK_KIND_OPAQUE && !is_planned)
            return gk_tensor_refuse_opaque(model, model->tensors[i], err);
    }
    return 0;
}

/* A demand that nothing would be held to must not seem to be met. */
static int check_criteria(const struct gk_verification *verification, struct gk_error *err)
{
    const struct gk_criteria *criteria = verification->criteria;
    const char *option = criteria->exact                     ? "exact"
                         : criteria->imatrix_path            ? "imatrix"
                         : isfinite(criteria->most_rmse)     ? "max-rmse"
                         : isfinite(criteria->most_row_rmse) ? "max-row-rmse"
                         : isfinite(criteria->most_error)    ? "max-error"
                                                             : NULL;

    if (verification->reference || !option)
        return 0;
    return gk_fail(err, GK_EUSAGE, "--%s needs a reference; name one before the file", option);
}

static int start_report(struct gk_verification *verification, struct gk_error *err)
{
    const struct gk_model *model = verification->model;
    struct gk_report *report = verification->report = calloc(1, sizeof *report);

    if (report)
        report->pairs = calloc(model->tensor_count + 1, sizeof *report->pairs);
    if (!report || !report->pairs)
        return gk_fail_memory(err);
    report->pair_count = model->tensor_count;
    for (size_t i = 0; i < model->tensor_count; i++)
        report->pairs[i].result = (struct gk_verified_tensor){ .tensor = model->tensors[i],
                                                               .layer = gk_layer_of(model->tensors[i]->name),
                                                               .passed = true };
    return 0;
}

static int attach_imatrix(struct gk_verification *verification, struct gk_error *err)
{
    struct gk_facts facts = gk_facts_of(verification->reference, &(struct gk_metadata){ 0 });
    struct gk_report *report = verification->report;
    size_t attached = 0;

    GK_TRY(gk_imatrix_open(verification->criteria->imatrix_path, &verification->imatrix, err));
    for (struct gk_pair *pair = report->pairs; pair < report->pairs + report->pair_count; pair++) {
        const struct gk_tensor *tensor = pair->result.reference;
        struct gk_imatrix_entry *entry = tensor ? gk_imatrix_find(verification->imatrix, tensor->name) : NULL;

        if (!entry ||
            (!gk_imatrix_fits(entry, tensor) && gk_role_of(&facts, tensor->name) == GK_ROLE_EMBEDDING))
            continue;
        GK_TRY(gk_imatrix_bind_tensor(verification->imatrix, entry, tensor, err));
        pair->importance = entry;
        attached++;
    }
    if (!attached)
        gk_report_warn(
            report, "%s: has no entry for any tensor, so no error is weighted; use this model's own imatrix",
            verification->imatrix->input.path);
    return 0;
}

/* Passes on a status, unless it is a finding, which becomes a fault. */
static int report_finding(struct gk_report *report, enum gk_fault_kind kind, int status,
                          const struct gk_error *err)
{
    if (status != GK_EVALUE)
        return status;
    gk_report_add(report, kind, (struct gk_text){ "", 0 }, "%s", err->message);
    return 0;
}

/* A reference shows which zeros belong. A plan's source was checked before converting. */
static int check_downloads(const struct gk_verification *verification, struct gk_error *err)
{
    const struct gk_model *model = verification->model, *reference = verification->reference;
    struct gk_report *report = verification->report;

    GK_TRY(report_finding(report, GK_FAULT_STRUCTURE, gk_model_check_surplus(model, err), err));
    if (!reference)
        return report_finding(report, GK_FAULT_VALUES, gk_model_check_filled(model, err), err);
    return verification->plan ? 0 : gk_model_check_source(reference, err);
}

static int take_steps(struct gk_verification *verification, struct gk_device *device, struct gk_error *err)
{
    GK_TRY(check_criteria(verification, err));
    GK_TRY(check_readable(verification->reference, verification->plan, err));
    GK_TRY(check_readable(verification->model, verification->plan, err));
    GK_TRY(start_report(verification, err));
    GK_TRY(check_downloads(verification, err));

    /* A safetensors file has no keys, and is not for llama.cpp. */
    bool has_keys = verification->model->has_keys;
    if (verification->reference && has_keys)
        GK_TRY(gk_verify_keys(verification, err));
    if (verification->reference)
        GK_TRY(gk_verify_tensors(verification, err));
    if (has_keys)
        gk_verify_loading(verification);
    if (verification->criteria->imatrix_path)
        GK_TRY(attach_imatrix(verification, err));
    GK_TRY(gk_verify_values(verification, device, err));

    GK_TRY(gk_model_check_unchanged(verification->model, err));
    if (verification->reference)
        GK_TRY(gk_model_check_unchanged(verification->reference, err));
    if (verification->imatrix)
        GK_TRY(gk_imatrix_check_unchanged(verification->imatrix, err));
    return verification->report->lost ? gk_fail_memory(err) : 0;
}

int gk_verification_run(struct gk_verification verification, struct gk_device *device, struct gk_report **out,
                        struct gk_error *err)
{
    if (!verification.criteria)
        verification.criteria = &gk_default_criteria;

    int status = take_steps(&verification, device, err);
    gk_imatrix_close(verification.imatrix);
    if (status)
        gk_report_free(verification.report);
    else
        *out = verification.report;
    return status;
}

int gk_verify(const struct gk_model *reference, const struct gk_model *model,
              const struct gk_criteria *criteria, struct gk_device *device, struct gk_report **out,
              struct gk_error *err)
{
    struct gk_verification verification = { .reference = reference, .model = model, .criteria = criteria };

    return gk_verification_run(verification, device, out, err);
}
