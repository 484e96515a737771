/* The job of carrying out plans: which files are to be written, and when they get their names. */
#include "run/convert.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/flags.h"
#include "io/claim.h"
#include "run/hashing.h"
#include "run/produce.h"

struct conversion {
    struct gk_plan *const *plans;
    size_t plan_count;
    unsigned flags;
    const struct gk_gate *gate;

    struct gk_claim *claims; /* in step with the plans */
    struct gk_delivery *deliveries;
    size_t count;
    struct gk_hashing hashing;
    struct gk_input *kept; /* in step with the deliveries: those that are to be hashed */
};

static int check_request(const struct conversion *conversion, const struct gk_plan *plan,
                         struct gk_error *err)
{
    bool is_stdout = strcmp(plan->output, "-") == 0;

    if (plan->model != conversion->plans[0]->model ||
        gk_order_of(plan->recipe) != gk_order_of(conversion->plans[0]->recipe))
        return gk_fail(err, GK_EUSAGE,
                       "plans that are carried out together need one model, and one order of tensors");
    if (conversion->gate && (is_stdout || plan->recipe->only_shard))
        return gk_fail(err, GK_EUSAGE,
                       "--verify needs a whole model to read back; use gguf-verify once it is there");
    if (conversion->flags & GK_CONVERT_RESUME && (is_stdout || plan->model->store.has_pipe))
        return gk_fail(err, GK_EUSAGE, "--resume cannot tell what went through a pipe; name files");
    return 0;
}

/* By its first file, whose name also stands for the rest of a set. */
static int claim_output(struct gk_claim *claim, const struct gk_plan *plan, struct gk_error *err)
{
    if (strcmp(plan->output, "-") == 0 || plan->recipe->only_shard > plan->file_count)
        return 0;
    return gk_claim_take(claim, plan->files[0].path, (uint32_t)plan->recipe->only_shard, err);
}

static void forget_results(struct gk_delivery *delivery)
{
    struct gk_planned_file *file = gk_delivered_file(delivery);

    file->stored_bytes = 0, *file->sha256 = '\0';
    for (size_t i = file->first_tensor; i < gk_delivery_end(delivery); i++) {
        struct gk_planned_tensor *tensor = &delivery->plan->tensors[i];

        tensor->squared_error = tensor->squared_norm = delivery->plan->work[i].weighted_error =
            delivery->plan->work[i].weighted_norm = 0;
        tensor->unweighted_blocks = 0, tensor->measured = false;
    }
}

/* A single plain run has nothing to resume, and leaves nothing but its output. */
static bool wants_stamps(const struct conversion *conversion, const struct gk_plan *plan)
{
    return !plan->model->store.has_pipe && strcmp(plan->output, "-") != 0 &&
           (conversion->flags & GK_CONVERT_RESUME || conversion->plan_count > 1 ||
            gk_is_resplit(plan->recipe) || plan->recipe->only_shard);
}

/* Shards get their names one by one only where none replaces a file, so a stop never leaves a set of old and
 * new. */
static int add_deliveries(struct conversion *conversion, struct gk_plan *plan, struct gk_error *err)
{
    struct gk_delivery *first = conversion->deliveries + conversion->count,
                       *end = first + gk_stored_files(plan);
    struct gk_delivery common = { .plan = plan, .file_count = plan->file_count / gk_stored_files(plan) };
    bool early = wants_stamps(conversion, plan) && !conversion->gate;

    if (wants_stamps(conversion, plan))
        GK_TRY(gk_stamp_fingerprint(plan, common.fingerprint, err));
    for (struct gk_delivery *delivery = first; delivery < end; delivery++, common.first_file++) {
        struct gk_planned_file *file = &plan->files[common.first_file];

        *delivery = common;
        conversion->count++;
        file->kept = !file->skipped && conversion->flags & GK_CONVERT_RESUME && gk_stamp_holds(delivery);
        if (!file->kept)
            forget_results(delivery);
        if (file->kept || file->skipped)
            continue;
        early &= access(file->path, F_OK) != 0;
        GK_TRY(gk_delivery_open(delivery, conversion->flags, err));
    }
    for (struct gk_delivery *delivery = first; delivery < end; delivery++)
        delivery->is_early = early;
    return 0;
}

static int start_hashing(struct conversion *conversion, struct gk_error *err)
{
    struct gk_plan *plan = conversion->plans[0];

    for (size_t i = 0; conversion->flags & GK_CONVERT_HASH_SOURCES && i < plan->source_count; i++)
        gk_hashing_add(&conversion->hashing, gk_plan_source_input(plan, i), plan->sources[i].sha256);
    for (size_t i = 0; conversion->flags & GK_CONVERT_HASH && i < conversion->count; i++) {
        struct gk_planned_file *file = gk_delivered_file(&conversion->deliveries[i]);

        if (file->kept && !*file->sha256) {
            GK_TRY(gk_input_init(&conversion->kept[i], file->path, err));
            gk_hashing_add(&conversion->hashing, &conversion->kept[i], file->sha256);
        }
    }
    gk_hashing_start(&conversion->hashing);
    return 0;
}

static int pass_gate(const struct conversion *conversion, struct gk_error *err)
{
    const char **locations = calloc(conversion->count + 1, sizeof *locations);
    int status = locations ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < conversion->count; i++) {
        const struct gk_delivery *delivery = &conversion->deliveries[i];

        locations[i] = delivery->sink ? gk_output_location(gk_sink_output(delivery->sink))
                                      : gk_delivered_file(delivery)->path;
    }
    for (size_t i = 0, first = 0; !status && i < conversion->plan_count;
         first += gk_stored_files(conversion->plans[i++]))
        status = conversion->gate->pass(conversion->gate->context, i, locations + first,
                                        gk_stored_files(conversion->plans[i]), err);
    free(locations);
    return status;
}

static int run(struct conversion *conversion, struct gk_device *device, struct gk_error *err)
{
    GK_TRY(gk_check_convert_flags(conversion->flags, err));
    GK_TRY(gk_plans_check(conversion->plans, conversion->plan_count, err));
    for (size_t i = 0; i < conversion->plan_count; i++)
        GK_TRY(check_request(conversion, conversion->plans[i], err));
    for (size_t i = 0; i < conversion->plan_count; i++) {
        GK_TRY(claim_output(&conversion->claims[i], conversion->plans[i], err));
        GK_TRY(add_deliveries(conversion, conversion->plans[i], err));
    }
    GK_TRY(start_hashing(conversion, err));
    GK_TRY(gk_produce(conversion->deliveries, conversion->count, device, conversion->flags, err));
    GK_TRY(gk_model_check_unchanged(conversion->plans[0]->model, err));
    if (conversion->gate)
        GK_TRY(pass_gate(conversion, err));
    return gk_deliveries_publish(conversion->deliveries, conversion->count, conversion->flags, err);
}

int gk_convert_gated(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                     const struct gk_gate *gate, struct gk_error *err)
{
    struct conversion conversion = { .plans = plans, .plan_count = count, .flags = flags, .gate = gate };
    size_t most = 1;

    for (size_t i = 0; i < count; i++)
        most += gk_stored_files(plans[i]);
    conversion.claims = calloc(count + 1, sizeof *conversion.claims);
    conversion.deliveries = calloc(most, sizeof *conversion.deliveries);
    conversion.kept = calloc(most, sizeof *conversion.kept);

    int status = conversion.claims && conversion.deliveries && conversion.kept ? run(&conversion, device, err)
                                                                               : gk_fail_memory(err);
    status = gk_hashing_end(&conversion.hashing, device, status, err);
    for (size_t i = 0; i < conversion.count; i++) {
        gk_sink_close(conversion.deliveries[i].sink);
        gk_input_free(&conversion.kept[i]);
    }
    for (size_t i = 0; conversion.claims && i < count; i++)
        gk_claim_release(&conversion.claims[i]);
    free(conversion.claims);
    free(conversion.deliveries);
    free(conversion.kept);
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
