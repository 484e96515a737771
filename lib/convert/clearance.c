#include "convert/clearance.h"

#include <string.h>

#include "base/error.h"
#include "convert/clashes.h"
#include "convert/remake.h"
#include "convert/replace.h"
#include "io/publish.h"

static bool is_forced(const struct gk_plan *plan)
{
    return plan->request.recipe->flags & GK_RECIPE_FORCE;
}

static bool has_input(const struct gk_plan *plan, struct gk_earlier set)
{
    struct gk_error ignored;

    for (const struct gk_earlier_file *file = set.first; file != set.end; file++)
        if (gk_plan_check_not_input(plan, file->path, &ignored))
            return true;
    return false;
}

static bool is_all_current(struct gk_earlier set)
{
    for (const struct gk_earlier_file *file = set.first; file != set.end; file++)
        if (!file->is_current)
            return false;
    return true;
}

static int check_unless_forced(const struct gk_plan *plan, struct gk_earlier set, struct gk_device *device,
                               struct gk_error *err)
{
    return is_forced(plan) || is_all_current(set) ? 0 : gk_check_replacing_model(plan, set, device, err);
}

static bool may_split(const struct gk_plan *plan)
{
    return gk_is_resplit(plan->request.recipe) || plan->request.recipe->flags & GK_RECIPE_KEEP_SPLIT;
}

/* Files with the output's name but another count of shards. Old shards cannot stay beside new ones. If a job
 * that splits comes out as one file they do no harm, so there they stay if the rule protects them, even under
 * --force. A job that does not split never named them. */
static int clear_other_set(const struct gk_plan *plan, struct gk_earlier set, struct gk_device *device,
                           struct gk_error *err)
{
    if (!set.first->shards || !may_split(plan))
        return 0;
    if (gk_named_shards(plan)) {
        GK_TRY(check_unless_forced(plan, set, device, err));
    } else {
        int status = gk_check_replacing_model(plan, set, device, err);

        if (status)
            return status == GK_EUSAGE ? 0 : status;
    }
    for (struct gk_earlier_file *file = set.first; file != set.end; file++)
        file->is_obsolete = true;
    return 0;
}

/* A plan that is not finished does not know its count of shards. */
static bool is_own_set(const struct gk_plan *plan, struct gk_earlier set)
{
    if (plan->layout.files)
        return set.first->shards == gk_named_shards(plan);
    return !set.first->shards && (!may_split(plan) || gk_is_archive(plan->request.output.wrapping));
}

/* A link is written through, so the set that it leads to has to be replaced as a whole too. */
static int check_links(const struct gk_plan *plan, struct gk_earlier set, struct gk_error *err)
{
    const char *link = NULL;
    size_t links = 0;
    struct stat name;

    for (const struct gk_earlier_file *file = set.first; file != set.end; file++)
        if (lstat(file->path, &name) == 0 && S_ISLNK(name.st_mode) && !links++)
            link = file->path;
    if (!link || !set.first->shards || (links == set.first->shards && !plan->request.recipe->only_shard))
        return 0;
    return gk_fail(
        err, GK_EUSAGE,
        "%s: is a symbolic link, and the job would replace only some of the shards where the links "
        "lead; remove the links, or choose another name",
        link);
}

static int clear_sets(const struct gk_plan *plan, struct gk_earlier all, struct gk_device *device,
                      struct gk_error *err)
{
    for (struct gk_earlier set = gk_earlier_set(all, all.first); set.first != all.end;
         set = gk_earlier_set(all, set.end)) {
        if (has_input(plan, set))
            continue;
        if (is_own_set(plan, set)) {
            GK_TRY(check_links(plan, set, err));
            GK_TRY(check_unless_forced(plan, set, device, err));
        } else if (plan->layout.files) {
            GK_TRY(clear_other_set(plan, set, device, err));
        }
    }
    return 0;
}

static int warn_of_leftovers(struct gk_plan *plan, struct gk_earlier all, struct gk_error *err)
{
    for (struct gk_earlier set = gk_earlier_set(all, all.first); set.first != all.end;
         set = gk_earlier_set(all, set.end))
        if (!is_own_set(plan, set) && !set.first->is_obsolete && !has_input(plan, set))
            GK_TRY(gk_plan_warn(plan, err,
                                "%s: is left beside the output, under the same name but split otherwise; "
                                "move it away before publishing",
                                set.first->path));
    return 0;
}

static int list_obsolete(struct gk_plan *plan, struct gk_earlier all, struct gk_error *err)
{
    for (const struct gk_earlier_file *file = all.first; file != all.end; file++)
        if (file->is_obsolete)
            GK_TRY(gk_keep_string(&plan->obsolete, strdup(file->path), err));
    return 0;
}

static bool has_work(const struct gk_plan *plan)
{
    return !plan->layout.files || plan->request.recipe->only_shard <= plan->layout.count;
}

/* Runs that write other shards replace and remove files meanwhile, and then the folder is looked at again. */
static bool must_look_again(const struct gk_plan *plan, struct gk_earlier earlier, int status)
{
    return status && status != GK_ECANCELLED && plan->request.recipe->only_shard &&
           gk_earlier_has_changed(earlier);
}

int gk_clearance_preview(struct gk_plan *plan, struct gk_error *err)
{
    struct gk_earlier earlier = { 0 };
    int status;

    if (!has_work(plan))
        return 0;
    do {
        gk_earlier_free(&earlier);
        status = gk_earlier_list(plan, &earlier, err);
        if (!status)
            status = clear_sets(plan, earlier, NULL, err);
    } while (must_look_again(plan, earlier, status));
    if (!status && plan->layout.files)
        status = warn_of_leftovers(plan, earlier, err);
    if (!status)
        status = list_obsolete(plan, earlier, err);
    gk_earlier_free(&earlier);
    return status;
}

/* NULL unless FILE has the name of one of the plan's. */
static struct gk_delivery *delivery_for(const struct gk_clearance *clearance,
                                        const struct gk_earlier_file *file)
{
    if (file->shards != gk_named_shards(clearance->plan))
        return NULL;
    return &clearance->deliveries[file->shard ? file->shard - 1 : 0];
}

struct inquiry {
    struct gk_stamps *stamps;
    bool resume, finds_stale;
};

/* A shard without a stamp may have been copied here, or have just been named, so its bytes decide. */
static int inquire_of_other_shard(struct gk_delivery *delivery, struct gk_earlier_file *file,
                                  struct inquiry inquiry, struct gk_error *err)
{
    GK_TRY(gk_stamp_check(inquiry.stamps, delivery, &file->is_current, err));
    if (file->is_current || !inquiry.finds_stale)
        return 0;
    GK_TRY(gk_file_is_as_planned(delivery->plan, delivery->first_file, inquiry.stamps->device,
                                 &file->is_current, err));
    file->is_obsolete = !file->is_current;
    return 0;
}

static int inquire_once(struct gk_clearance *clearance, struct inquiry inquiry, struct gk_error *err)
{
    gk_earlier_free(&clearance->earlier);
    GK_TRY(gk_earlier_list(clearance->plan, &clearance->earlier, err));
    for (struct gk_earlier_file *file = clearance->earlier.first; file != clearance->earlier.end; file++) {
        struct gk_delivery *delivery = delivery_for(clearance, file);

        if (!delivery)
            continue;

        struct gk_planned_file *planned = gk_delivered_file(delivery);
        if (planned->skipped) {
            GK_TRY(inquire_of_other_shard(delivery, file, inquiry, err));
        } else if (inquiry.finds_stale) {
            /* The job's own file was judged before the work. */
            file->is_current = true;
        } else if (inquiry.resume) {
            GK_TRY(gk_stamp_restore(inquiry.stamps, delivery, &planned->kept, err));
            file->is_current = planned->kept;
        }
    }
    return clear_sets(clearance->plan, clearance->earlier, inquiry.stamps->device, err);
}

static int inquire(struct gk_clearance *clearance, struct inquiry inquiry, struct gk_error *err)
{
    int status;

    if (!has_work(clearance->plan))
        return 0;
    do
        status = inquire_once(clearance, inquiry, err);
    while (must_look_again(clearance->plan, clearance->earlier, status));
    return status;
}

int gk_clearance_begin(struct gk_clearance *clearance, struct gk_stamps *stamps, bool resume,
                       struct gk_error *err)
{
    return inquire(clearance, (struct inquiry){ .stamps = stamps, .resume = resume }, err);
}

int gk_clearance_check_judged(const struct gk_clearance *clearance, const struct gk_delivery *delivery,
                              struct gk_error *err)
{
    const struct gk_output *output = gk_delivery_output(delivery);

    if (!output || !output->earlier.st_mode)
        return 0;
    for (const struct gk_earlier_file *file = clearance->earlier.first; file != clearance->earlier.end;
         file++)
        if (delivery_for(clearance, file) == delivery && gk_is_same_file(&file->identity, &output->earlier))
            return 0;
    return gk_fail(err, GK_ESYSTEM, "%s: something else is writing this file, so it is not replaced",
                   output->path);
}

int gk_clearance_find_stale_shards(struct gk_clearance *clearance, struct gk_stamps *stamps,
                                   struct gk_error *err)
{
    return inquire(clearance, (struct inquiry){ .stamps = stamps, .finds_stale = true }, err);
}

bool gk_clearance_replaces(const struct gk_clearance *clearance)
{
    for (const struct gk_earlier_file *file = clearance->earlier.first; file != clearance->earlier.end;
         file++)
        if (file->is_obsolete || (!file->is_current && delivery_for(clearance, file)))
            return true;
    return false;
}
