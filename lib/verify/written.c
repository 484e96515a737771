/* Verifying a conversion's outputs, by reading them as any other model while they still have no names. */
#include <stdlib.h>

#include "base/error.h"
#include "run/convert.h"
#include "verify/verify.h"

struct inspection {
    const struct gk_plan *plan;
    const struct gk_criteria *criteria;
    struct gk_device *device;
    struct gk_report *report;
};

static int open_outputs(const struct gk_plan *plan, struct gk_output *const *outputs, struct gk_model **out,
                        struct gk_error *err)
{
    const char **paths = calloc(2 * plan->file_count, sizeof *paths);

    if (!paths)
        return gk_fail_memory(err);

    const char **locations = paths + plan->file_count;
    for (size_t i = 0; i < plan->file_count; i++) {
        paths[i] = plan->files[i].path;
        locations[i] = gk_output_location(outputs[i]);
    }

    int status = gk_model_open_at(paths, locations, plan->file_count, out, err);
    free(paths);
    return status;
}

/* ERR says why the outputs make no sense as a model. That is their fault, not trouble in reading them. */
static int report_unreadable(struct inspection *inspection, struct gk_error *err)
{
    inspection->report = calloc(1, sizeof *inspection->report);
    if (!inspection->report)
        return gk_fail_memory(err);
    gk_report_add(inspection->report, GK_FAULT_LOADING, (struct gk_text){ "", 0 }, "%s", err->message);
    return inspection->report->lost ? gk_fail_memory(err) : 0;
}

static int make_report(struct inspection *inspection, struct gk_output *const *outputs, struct gk_error *err)
{
    const struct gk_plan *plan = inspection->plan;
    struct gk_model *model = NULL;
    int status = open_outputs(plan, outputs, &model, err);

    if (!status) {
        struct gk_verification verification = {
            .reference = plan->model, .model = model, .plan = plan, .criteria = inspection->criteria
        };
        status = gk_verification_run(verification, inspection->device, &inspection->report, err);
    }
    if (status)
        gk_model_close(model);
    else
        inspection->report->model = model;
    if (status == GK_EFORMAT || status == GK_ETRUNCATED || status == GK_ELIMIT || status == GK_EUNSUPPORTED)
        return report_unreadable(inspection, err);
    return status;
}

static int inspect(void *context, struct gk_output *const *outputs, struct gk_error *err)
{
    struct inspection *inspection = context;

    GK_TRY(make_report(inspection, outputs, err));
    if (!gk_report_fault(inspection->report, 0))
        return 0;
    return gk_fail(err, GK_EREJECTED, "%s: failed verification, so it was not written",
                   inspection->plan->files[0].path);
}

int gk_convert_verified(struct gk_plan *plan, struct gk_device *device, unsigned flags,
                        const struct gk_criteria *criteria, struct gk_report **out, struct gk_error *err)
{
    struct inspection inspection = { plan, criteria, device, NULL };
    int status = gk_convert_gated(plan, device, flags, &(struct gk_gate){ inspect, &inspection }, err);

    *out = inspection.report;
    if (status && status != GK_EREJECTED) {
        gk_report_free(*out);
        *out = NULL;
    }
    return status;
}
