/* Verifying a conversion's outputs, by reading them as any other model while they still have no names. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "convert/jobs.h"
#include "format/open.h"
#include "format/safetensors/checkpoint_tensors.h"
#include "run/device.h"
#include "verify/verify.h"

struct inspection {
    struct gk_plan *const *plans;
    const struct gk_criteria *criteria;
    struct gk_device *device;
    struct gk_report **reports;
};

/* What is compressed is unpacked beside the output, where there is likelier to be room than in a folder for
 * temporary files. Any architecture will do for safetensors, whose keys are not compared. */
static int open_outputs(const struct gk_plan *plan, const char *const *locations, size_t count,
                        struct gk_model **out, struct gk_error *err)
{
    const char **paths = calloc(count, sizeof *paths);
    char *output = strdup(plan->request.output.path);
    int status = paths && output ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < count; i++)
        paths[i] = plan->layout.files[i].path;
    if (!status)
        status = gk_model_open_at(
            paths, locations, count,
            &(struct gk_open_options){
                .temp_dir = dirname(output),
                .architecture = !plan->request.output.format->has_keys ? gk_any_architecture : NULL },
            out, err);
    free(paths);
    free(output);
    return status;
}

static bool any_kept(const struct gk_plan *plan)
{
    for (size_t i = 0; i < plan->layout.count; i++)
        if (plan->layout.files[i].kept)
            return true;
    return false;
}

/* ERR says why the outputs make no sense as a model. That is their fault, not trouble in reading them. */
static int report_unreadable(struct gk_report **out, struct gk_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return gk_fail_memory(err);
    gk_report_add(*out, GK_FAULT_LOADING, (struct gk_text){ "", 0 }, "%s", err->message);
    return (*out)->lost ? gk_fail_memory(err) : 0;
}

/* No weight is verified until the outputs are unpacked. */
static int report_no_progress(const void *device, struct gk_error *err)
{
    return gk_device_report(device, 0, 1, err);
}

static int inspect(void *context, size_t index, const char *const *locations, size_t count,
                   struct gk_error *err)
{
    struct inspection *inspection = context;
    const struct gk_plan *plan = inspection->plans[index];
    struct gk_report **report = &inspection->reports[index];
    struct gk_model *model = NULL;

    gk_watch_for_cancel(report_no_progress, inspection->device);

    int status = open_outputs(plan, locations, count, &model, err);
    gk_watch_for_cancel(NULL, NULL);
    if (!status) {
        struct gk_verification verification = {
            .reference = plan->request.model, .model = model, .plan = plan, .criteria = inspection->criteria
        };
        status = gk_verification_run(verification, inspection->device, report, err);
    }
    if (status)
        gk_model_close(model);
    else
        (*report)->model = model;
    if (gk_blames_content(status))
        status = report_unreadable(report, err);
    if (status || !gk_report_fault(*report, 0))
        return status;
    return gk_fail(err, GK_EREJECTED, "%s: failed verification%s", plan->layout.files[0].path,
                   any_kept(plan) ? " with what an earlier run wrote; run again without --resume"
                                  : ", so it was not written");
}

int gk_convert_all_verified(struct gk_plan *const *plans, size_t count, struct gk_device *device,
                            unsigned flags, const struct gk_criteria *criteria, struct gk_report **reports,
                            struct gk_error *err)
{
    struct inspection inspection = { plans, criteria, device, reports };

    for (size_t i = 0; i < count; i++)
        reports[i] = NULL;

    int status =
        gk_convert_gated(plans, count, device, flags, &(struct gk_gate){ inspect, &inspection }, err);
    for (size_t i = 0; status && status != GK_EREJECTED && i < count; i++) {
        gk_report_free(reports[i]);
        reports[i] = NULL;
    }
    return status;
}

int gk_convert_verified(struct gk_plan *plan, struct gk_device *device, unsigned flags,
                        const struct gk_criteria *criteria, struct gk_report **out, struct gk_error *err)
{
    return gk_convert_all_verified(&plan, 1, device, flags, criteria, out, err);
}
