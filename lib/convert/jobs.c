/* The ways to start a conversion. Refining may need a plain copy of the model, which is a conversion too. */
#include "convert/jobs.h"

#include "convert/refine.h"

int gk_convert_gated(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                     const struct gk_gate *gate, struct gk_error *err)
{
    int status = gk_run_conversion(plans, count, device, flags, gk_refine, gate, err);

    for (size_t i = 0; i < count; i++)
        gk_forget_refined(plans[i]);
    return status;
}

int gk_convert_all(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                   struct gk_error *err)
{
    return gk_convert_gated(plans, count, device, flags, NULL, err);
}

int gk_convert(struct gk_plan *plan, struct gk_device *device, unsigned flags, struct gk_error *err)
{
    return gk_convert_all(&plan, 1, device, flags, err);
}
