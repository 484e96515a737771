/* The job of carrying out plans: which files are to be written, and when they get their names. */
#include "convert/convert.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/flags.h"
#include "convert/clearance.h"
#include "convert/fingerprint.h"
#include "convert/hashing.h"
#include "convert/naming.h"
#include "convert/produce.h"
#include "convert/streaming.h"
#include "io/lock.h"
#include "io/space.h"
#include "run/feeding.h"

struct conversion {
    struct gk_plan *const *plans;
    size_t plan_count;
    unsigned flags;
    gk_prepare_fn *before;
    const struct gk_gate *gate;
    bool any_order; /* the files are filled as the model arrives, and so are hashed afterwards */

    struct gk_output_lock *locks;    /* in step with the plans */
    struct gk_clearance *clearances; /* likewise */
    struct gk_stamps stamps;
    struct gk_delivery *deliveries;
    size_t count;
    struct gk_tensor_result *results; /* for the tensors of each plan in turn */
    size_t result_count;
    struct gk_hashing hashing;
    struct gk_input *kept; /* in step with the deliveries: those that are read to be hashed */
};

static int check_request(const struct conversion *conversion, const struct gk_plan *plan,
                         struct gk_error *err)
{
    bool is_stdout = strcmp(plan->request.output.path, "-") == 0;

    if (plan->request.model != conversion->plans[0]->request.model ||
        gk_order_of(plan->request.recipe) != gk_order_of(conversion->plans[0]->request.recipe))
        return gk_fail(err, GK_EUSAGE,
                       "plans that are carried out together need one model, and one order of tensors");
    if (conversion->gate && (is_stdout || plan->request.recipe->only_shard))
        return gk_fail(err, GK_EUSAGE,
                       "--verify needs a whole model to read back; use gguf-verify once it is there");
    if (gk_is_refined(plan->request.recipe) && plan->request.recipe->only_shard)
        return gk_fail(err, GK_EUSAGE,
                       "--refine makes each layer depend on all before it, so it takes no --only-shard");
    if (conversion->flags & GK_CONVERT_RESUME && (is_stdout || plan->request.model->store.has_pipe))
        return gk_fail(err, GK_EUSAGE, "--resume cannot tell what went through a pipe; name files");
    return 0;
}

/* By its first file, whose name also stands for the rest of a set. */
static int lock_output(struct gk_output_lock *lock, const struct gk_plan *plan, struct gk_error *err)
{
    if (strcmp(plan->request.output.path, "-") == 0 || plan->request.recipe->only_shard > plan->layout.count)
        return 0;
    return gk_lock_output(lock, plan->layout.files[0].path, (uint32_t)plan->request.recipe->only_shard, err);
}

static void forget_results(struct gk_delivery *delivery)
{
    struct gk_planned_file *file = gk_delivered_file(delivery);

    file->stored_bytes = 0, *file->sha256 = '\0';
    for (size_t i = file->first_tensor; i < gk_delivery_end(delivery); i++)
        gk_report_result(&delivery->plan->tensors[i], NULL);
}

/* A single plain run has nothing to resume, and leaves nothing but its output. */
static bool wants_stamps(const struct conversion *conversion, const struct gk_plan *plan)
{
    return !plan->request.model->store.has_pipe && strcmp(plan->request.output.path, "-") != 0 &&
           (conversion->flags & (GK_CONVERT_RESUME | GK_CONVERT_STAMP) || conversion->plan_count > 1 ||
            gk_is_resplit(plan->request.recipe) || plan->request.recipe->only_shard);
}

static int add_deliveries(struct conversion *conversion, struct gk_clearance *clearance, struct gk_error *err)
{
    struct gk_plan *plan = clearance->plan;
    struct gk_delivery common = { .plan = plan,
                                  .results = conversion->results + conversion->result_count,
                                  .file_count = plan->layout.count / gk_stored_files(plan) };

    if (wants_stamps(conversion, plan))
        GK_TRY(gk_job_fingerprint(plan, conversion->stamps.device, common.fingerprint, err));
    memcpy(plan->fingerprint, common.fingerprint, GK_SHA256_SIZE);
    conversion->result_count += plan->tensor_count;
    clearance->deliveries = conversion->deliveries + conversion->count;
    for (; common.first_file < gk_stored_files(plan); common.first_file++) {
        conversion->deliveries[conversion->count++] = common;
        plan->layout.files[common.first_file].kept = false;
    }
    return gk_clearance_begin(clearance, &conversion->stamps, conversion->flags & GK_CONVERT_RESUME, err);
}

/* Shards get their names one by one only where no file is replaced, so a stop never leaves a set of old and
 * new; and only where the input is known to be sound. */
static int begin_deliveries(struct conversion *conversion, const struct gk_clearance *clearance,
                            struct gk_error *err)
{
    const struct gk_plan *plan = clearance->plan;
    bool replaces = gk_clearance_replaces(clearance);

    for (size_t i = 0; i < gk_stored_files(plan); i++) {
        struct gk_delivery *delivery = &clearance->deliveries[i];
        const struct gk_planned_file *file = gk_delivered_file(delivery);

        if (!file->kept)
            forget_results(delivery);
        if (file->kept || file->skipped)
            continue;
        delivery->must_sync = replaces || conversion->flags & GK_CONVERT_SYNC;
        delivery->is_early = wants_stamps(conversion, plan) && !replaces && !conversion->gate &&
                             !plan->request.recipe->only_shard && !gk_is_arriving(plan->request.model);
        GK_TRY(gk_delivery_begin(delivery, conversion->any_order ? 0 : conversion->flags, err));
        GK_TRY(gk_clearance_check_judged(clearance, delivery, err));
    }
    return 0;
}

/* The rest of the limit is left to the inputs and the caller. */
static bool may_all_be_open(size_t files)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && files <= limit.rlim_cur / 4;
}

/* If there are too many to be open at once, each is open only from its first piece to its last. */
static int open_outputs(struct conversion *conversion, struct gk_error *err)
{
    struct gk_output **outputs = calloc(conversion->count + 1, sizeof(void *));
    size_t count = 0;

    if (!outputs)
        return gk_fail_memory(err);
    for (size_t i = 0; i < conversion->count; i++)
        if (gk_delivery_output(&conversion->deliveries[i]))
            outputs[count++] = gk_delivery_output(&conversion->deliveries[i]);

    bool opens_all = may_all_be_open(count);
    int status = gk_check_space(outputs, count, err);
    for (size_t i = 0; !status && opens_all && i < count; i++)
        status = gk_output_open(outputs[i], err);
    for (size_t i = 0; i < conversion->count; i++)
        conversion->deliveries[i].is_sealed_early = !opens_all;
    free(outputs);
    return status;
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

static int hash_outputs(struct conversion *conversion, struct gk_device *device, struct gk_error *err)
{
    struct gk_hashing hashing = { 0 };
    int status = 0;

    for (size_t i = 0; !status && i < conversion->count; i++) {
        struct gk_output *output = gk_delivery_output(&conversion->deliveries[i]);

        status = gk_input_init_at(&conversion->kept[i], output->path, gk_output_location(output), err);
        gk_hashing_add(&hashing, &conversion->kept[i], gk_delivered_file(&conversion->deliveries[i])->sha256);
    }
    if (!status)
        gk_hashing_start(&hashing);
    return gk_hashing_end(&hashing, device, status, err);
}

static int pass_gate(const struct conversion *conversion, struct gk_error *err)
{
    const char **locations = calloc(conversion->count + 1, sizeof *locations);
    int status = locations ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < conversion->count; i++) {
        const struct gk_delivery *delivery = &conversion->deliveries[i];

        locations[i] = delivery->sink ? gk_output_location(gk_delivery_output(delivery))
                                      : gk_delivered_file(delivery)->path;
    }
    for (size_t i = 0, first = 0; !status && i < conversion->plan_count;
         first += gk_stored_files(conversion->plans[i++]))
        status = conversion->gate->pass(conversion->gate->context, i, locations + first,
                                        gk_stored_files(conversion->plans[i]), err);
    free(locations);
    return status;
}

/* Every step that can fail for want of space comes before the first name is given. */
static int name_outputs(struct conversion *conversion, struct gk_error *err)
{
    for (size_t i = 0; i < conversion->plan_count; i++)
        if (conversion->plans[i]->request.recipe->only_shard)
            GK_TRY(gk_clearance_find_stale_shards(&conversion->clearances[i], &conversion->stamps, err));
    for (size_t i = 0; i < conversion->count; i++) {
        const struct gk_delivery *delivery = &conversion->deliveries[i];

        if (gk_delivery_output(delivery))
            GK_TRY(gk_output_seal(gk_delivery_output(delivery), delivery->must_sync, err));
    }
    for (size_t i = 0; i < conversion->plan_count; i++) {
        const struct gk_clearance *clearance = &conversion->clearances[i];

        GK_TRY(gk_name_deliveries(clearance->deliveries, gk_stored_files(clearance->plan), clearance->earlier,
                                  &conversion->stamps, conversion->flags, err));
    }
    return 0;
}

/* In any order, all the files may be open at once. */
static int choose_reading(struct conversion *conversion, struct gk_device *device, struct gk_error *err)
{
    const struct gk_model *model = conversion->plans[0]->request.model;
    const char *why =
        gk_why_read_twice(conversion->plans, conversion->plan_count, conversion->flags, conversion->gate);
    size_t files = 0;

    if (why)
        GK_TRY(gk_spool_for_job(model, why, device, err));
    for (size_t i = 0; i < conversion->plan_count; i++)
        files += gk_stored_files(conversion->plans[i]);
    conversion->any_order = gk_is_arriving(model) &&
                            gk_take_any_order(conversion->plans, conversion->plan_count) &&
                            may_all_be_open(files);
    return 0;
}

static int prepare(struct conversion *conversion, struct gk_device *device, struct gk_error *err)
{
    GK_TRY(gk_check_convert_flags(conversion->flags, err));
    GK_TRY(gk_plans_check(conversion->plans, conversion->plan_count, err));
    for (size_t i = 0; i < conversion->plan_count; i++)
        GK_TRY(check_request(conversion, conversion->plans[i], err));
    GK_TRY(choose_reading(conversion, device, err));

    const struct gk_model *model = conversion->plans[0]->request.model;
    bool was_arriving = gk_is_arriving(model);
    if (!was_arriving)
        GK_TRY(gk_model_check_source(model, err));
    GK_TRY(gk_stamps_init(&conversion->stamps, model, device, err));
    for (size_t i = 0; i < conversion->plan_count; i++) {
        conversion->clearances[i].plan = conversion->plans[i];
        GK_TRY(lock_output(&conversion->locks[i], conversion->plans[i], err));
        GK_TRY(add_deliveries(conversion, &conversion->clearances[i], err));
        GK_TRY(begin_deliveries(conversion, &conversion->clearances[i], err));
    }
    /* Judging an earlier file may have spooled it. */
    if (was_arriving && !gk_is_arriving(model))
        GK_TRY(gk_model_check_source(model, err));
    GK_TRY(open_outputs(conversion, err));
    for (struct gk_plan *const *plan = conversion->plans; plan < conversion->plans + conversion->plan_count;
         plan++)
        if ((*plan)->survey_record && wants_stamps(conversion, *plan))
            gk_stamp_save((*plan)->survey_name, (*plan)->survey_record);
    return 0;
}

static int run(struct conversion *conversion, struct gk_device *device, struct gk_error *err)
{
    GK_TRY(prepare(conversion, device, err));
    GK_TRY(start_hashing(conversion, err));
    if (conversion->before)
        GK_TRY(conversion->before(conversion->deliveries, conversion->count, device, err));
    GK_TRY(gk_produce(conversion->deliveries, conversion->count, &conversion->stamps, device,
                      conversion->flags, conversion->any_order, err));
    GK_TRY(gk_model_check_unchanged(conversion->plans[0]->request.model, err));
    /* A pipe's size is known only now. */
    for (struct gk_plan *const *plan = conversion->plans; plan < conversion->plans + conversion->plan_count;
         plan++)
        (*plan)->sources[0].bytes = gk_plan_source_input(*plan, 0)->bytes;
    if (conversion->any_order && conversion->flags & GK_CONVERT_HASH)
        GK_TRY(hash_outputs(conversion, device, err));
    if (conversion->gate)
        GK_TRY(pass_gate(conversion, err));
    GK_TRY(gk_hashing_end(&conversion->hashing, device, 0, err));
    return name_outputs(conversion, err);
}

int gk_run_conversion(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                      gk_prepare_fn *before, const struct gk_gate *gate, struct gk_error *err)
{
    struct conversion conversion = {
        .plans = plans, .plan_count = count, .flags = flags, .before = before, .gate = gate
    };
    size_t most = 1, tensors = 1;

    for (size_t i = 0; i < count; i++) {
        most += gk_stored_files(plans[i]);
        tensors += plans[i]->tensor_count;
    }
    conversion.results = calloc(tensors, sizeof *conversion.results);
    conversion.locks = calloc(count + 1, sizeof *conversion.locks);
    conversion.clearances = calloc(count + 1, sizeof *conversion.clearances);
    conversion.deliveries = calloc(most, sizeof *conversion.deliveries);
    conversion.kept = calloc(most, sizeof *conversion.kept);

    bool has_memory = conversion.results && conversion.locks && conversion.clearances &&
                      conversion.deliveries && conversion.kept;
    int status = has_memory ? run(&conversion, device, err) : gk_fail_memory(err);
    status = gk_hashing_end(&conversion.hashing, device, status, err);
    for (size_t i = 0; i < conversion.count; i++) {
        gk_sink_close(conversion.deliveries[i].sink);
        gk_input_free(&conversion.kept[i]);
    }
    for (size_t i = 0; has_memory && i < count; i++) {
        gk_unlock_output(&conversion.locks[i]);
        gk_earlier_free(&conversion.clearances[i].earlier);
    }
    gk_stamps_free(&conversion.stamps);
    free(conversion.results);
    free(conversion.clearances);
    free(conversion.locks);
    free(conversion.deliveries);
    free(conversion.kept);
    return status;
}
