#include "convert/delivery.h"

#include "base/error.h"

int gk_delivery_begin(struct gk_delivery *delivery, unsigned flags, struct gk_error *err)
{
    struct gk_plan *plan = delivery->plan;

    for (size_t i = gk_delivered_file(delivery)->first_tensor; i < gk_delivery_end(delivery); i++)
        delivery->bytes_left += plan->tensors[i].bytes;
    delivery->has_weights = delivery->bytes_left > 0;
    GK_TRY(gk_sink_create(gk_delivered_file(delivery)->path, plan->request.output.wrapping,
                          plan->layout.members + delivery->first_file, delivery->file_count,
                          flags & GK_CONVERT_HASH, &delivery->sink, err));
    if (*delivery->fingerprint)
        gk_delivery_output(delivery)->keeps_checksum = true;
    return 0;
}

int gk_delivery_finish(struct gk_delivery *delivery, struct gk_error *err)
{
    struct gk_planned_file *file = gk_delivered_file(delivery);
    struct gk_plan *plan = delivery->plan;

    for (size_t i = file->first_tensor; i < gk_delivery_end(delivery); i++) {
        const struct gk_tensor *source = plan->tensors[i].source;

        if (i == file->first_tensor || source->view || source->file != plan->tensors[i - 1].source->file)
            GK_TRY(gk_tensor_check_unchanged(plan->request.model, source, err));
        gk_report_result(&plan->tensors[i], &delivery->results[i]);
        if (plan->work[i].must_be_exact &&
            plan->tensors[i].squared_error > GK_EXACT_ERROR * plan->tensors[i].squared_norm)
            return gk_fail(
                err, GK_EVALUE,
                "%s: tensor %s: %s holds the rows that were sampled, but not all; give it another type "
                "with --tensor-type",
                gk_tensor_path(plan->request.model, plan->tensors[i].source), plan->tensors[i].name.bytes,
                plan->tensors[i].type->name);
    }
    if (plan->request.imatrix)
        GK_TRY(gk_imatrix_check_unchanged(plan->request.imatrix, err));
    GK_TRY(gk_sink_finish(delivery->sink, &file->stored_bytes, file->sha256, err));

    struct gk_output *output = gk_delivery_output(delivery);
    if (!output)
        return 0;
    delivery->checksum = output->checksum;
    return delivery->is_sealed_early ? gk_output_seal(output, delivery->must_sync, err) : 0;
}
