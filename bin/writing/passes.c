#include "writing/passes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/format.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/verify_report.h"
#include "writing/finishing.h"
#include "writing/packing.h"

/* Outputs of two groups share no pass. */
enum {
    KEEPS_SPLIT = 1, /* its tensors come in another order */
    NEEDS_ROOM = 2,  /* the others are there from an earlier run, and --each may clear them away first */
    GROUPS = 4
};

static unsigned group_of(const struct job *job, size_t index)
{
    const struct writing *writing = job->writing;
    bool is_there =
        writing->disk_budget && writing->flags & GK_CONVERT_RESUME && is_on_disk(job->report.plans[index]);

    return (writing->outputs && writing->outputs[index].keeps_split ? KEEPS_SPLIT : 0) |
           (is_there ? 0 : NEEDS_ROOM);
}

int plan_passes(struct job *job, struct gk_error *err)
{
    struct plan_report *report = &job->report;
    uint64_t budget = job->writing->disk_budget ? job->writing->disk_budget : UINT64_MAX;
    size_t largest = 0;

    for (size_t i = 1; i < report->count; i++)
        largest = plan_bytes(report->plans[i]) > plan_bytes(report->plans[largest]) ? i : largest;
    if (plan_bytes(report->plans[largest]) > budget)
        return fail(err, GK_EUSAGE,
                    "--disk-budget: the %s output alone needs %ju bytes, and the budget is %ju",
                    gk_recipe_preset(report->recipes[largest]), (uintmax_t)plan_bytes(report->plans[largest]),
                    (uintmax_t)budget);

    struct load *loads = allocated(calloc(report->count, sizeof *loads));
    unsigned *groups = allocated(calloc(report->count, sizeof *groups));
    report->passes = 0;
    for (size_t i = 0; i < report->count; i++) {
        groups[i] = group_of(job, i);
        report->outcomes[i].pass = 0;
    }
    for (unsigned group = 0; group < GROUPS; group++) {
        size_t count = 0;

        for (size_t i = 0; i < report->count; i++)
            if (!report->outcomes[i].is_gone && groups[i] == group)
                loads[count++] = (struct load){ plan_bytes(report->plans[i]), &report->outcomes[i].pass };
        report->passes = pack_loads(loads, count, budget, report->passes);
    }
    free(groups);
    free(loads);
    return 0;
}

struct pass {
    size_t number, count;
    uint64_t bytes;
    size_t *indices; /* in the job */
    struct gk_plan **plans;
    struct gk_report **reports;
};

static struct pass list_pass(const struct plan_report *report, size_t number)
{
    struct pass pass = { .number = number,
                         .indices = allocated(calloc(report->count, sizeof(size_t))),
                         .plans = allocated(calloc(report->count, sizeof(void *))),
                         .reports = allocated(calloc(report->count, sizeof(void *))) };

    for (size_t i = 0; i < report->count; i++) {
        if (report->outcomes[i].pass == number) {
            pass.bytes += plan_bytes(report->plans[i]);
            pass.indices[pass.count] = i;
            pass.plans[pass.count++] = report->plans[i];
        }
    }
    return pass;
}

void allow_many_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static unsigned conversion_flags(const struct job *job)
{
    const struct writing *writing = job->writing;
    bool goes_on = writing->each || writing->scoring.text;

    return writing->flags | (goes_on || describes_whole_files(&writing->side_files) ? GK_CONVERT_HASH : 0) |
           (goes_on || job->report.count > 1 ? GK_CONVERT_STAMP : 0);
}

/* A report may hold an unpacked copy of its output, so none is kept. */
static int convert(struct job *job, const struct pass *pass, struct gk_error *err)
{
    const struct writing *writing = job->writing;
    struct progress progress;

    progress_begin(&progress, job->device, writing->verb, pass->bytes);
    progress.next_verb = "verifying";
    /* There is nothing to clean up, and a write to a full pipe would never see the job cancelled. */
    if (strcmp(writing->output, "-") == 0)
        let_signals_kill();

    tool.is_converting = true;

    int status = writing->verify
                     ? gk_convert_all_verified(pass->plans, pass->count, job->device, conversion_flags(job),
                                               NULL, pass->reports, err)
                     : gk_convert_all(pass->plans, pass->count, job->device, conversion_flags(job), err);
    tool.is_converting = false;
    job->report.seconds += progress_end(&progress);
    for (size_t i = 0; i < pass->count && pass->reports[i]; i++) {
        for (size_t n = 0; n < FAULTS_SHOWN && gk_report_fault(pass->reports[i], n); n++)
            complain("%s", gk_report_fault(pass->reports[i], n)->message);
        job->report.outcomes[pass->indices[i]].verdict = verdict_json(pass->reports[i]);
        gk_report_free(pass->reports[i]);
    }
    return status;
}

static uint64_t bytes_left_on_disk(const struct plan_report *report, size_t before)
{
    const struct gk_planned_file *planned;
    uint64_t bytes = 0;
    struct stat file;

    for (size_t i = 0; i < report->count; i++)
        for (size_t n = 0; report->outcomes[i].pass < before && (planned = stored_file(report->plans[i], n));
             n++)
            bytes += stat(planned->path, &file) ? 0 : (uint64_t)file.st_size;
    return bytes;
}

static void announce(const struct job *job, const struct pass *pass, bool *has_warned)
{
    const struct plan_report *report = &job->report;
    uint64_t budget = job->writing->disk_budget, left = budget ? bytes_left_on_disk(report, pass->number) : 0;

    if (report->passes > 1)
        note("pass %zu of %zu: %zu output%s, %s", pass->number, report->passes, pass->count,
             pass->count == 1 ? "" : "s", format_bytes(pass->bytes).text);
    if (!left || left + pass->bytes <= budget || *has_warned)
        return;
    complain("warning: %s of finished outputs are still there, so the folder outgrows --disk-budget; the "
             "command of --each can remove them",
             format_bytes(left).text);
    *has_warned = true;
}

static int describe(struct job *job, struct gk_error *err)
{
    return write_side_files(&job->writing->side_files, &job->report, job->folder, job->device,
                            job->writing->flags, err);
}

/* What was finished before a failure is described too. */
static int finish_pass(struct job *job, const struct pass *pass, struct gk_hashes *earlier,
                       struct gk_error *err)
{
    struct gk_error later;
    int status = begin_finishing(job, pass->indices, pass->count, err);

    for (size_t i = 0; !status && i < pass->count; i++) {
        die_if_signalled();
        status = finish_output(job, pass->indices[i], err);
    }
    if (status && status != GK_EREJECTED && !job->report.outcomes[pass->indices[0]].entry)
        return status;
    /* They are only hashed ahead, so a file that has changed meanwhile is no failure. */
    if (earlier && await_hashes(earlier, job->device, &later) == GK_ECANCELLED)
        die_if_signalled();
    if (!status)
        return describe(job, err);
    if (describe(job, &later))
        complain("%s", later.message);
    return status;
}

static int run_pass(struct job *job, size_t number, struct gk_hashes *earlier, bool *has_warned,
                    struct gk_error *err)
{
    struct pass pass = list_pass(&job->report, number);
    int status = 0;

    announce(job, &pass, has_warned);
    /* The command of --each may have removed them. */
    for (size_t i = 0; !status && i < pass.count; i++)
        status = make_folders(gk_plan_file(pass.plans[i], 0)->path, &job->new_folders, err);
    if (!status)
        status = convert(job, &pass, err);
    if (!status)
        status = finish_pass(job, &pass, earlier, err);
    free(pass.indices);
    free(pass.plans);
    free(pass.reports);
    return status;
}

static int start_hashing_earlier_files(const struct job *job, struct gk_hashes **out, struct gk_error *err)
{
    struct words paths = { 0 };
    int status = find_earlier_files(&job->writing->side_files, &job->report, &paths, err);

    if (!status && paths.count)
        status = gk_hashes_start(NULL, 0, (const char *const *)paths.all, paths.count, job->folder, out, err);
    free_words(&paths);
    return status;
}

int run_passes(struct job *job, struct gk_error *err)
{
    struct gk_hashes *earlier = NULL;
    bool has_warned = false;

    allow_many_files();

    int status = start_hashing_earlier_files(job, &earlier, err);
    if (!status)
        status = prepare_finishing(job, err);
    if (!status)
        status = plan_passes(job, err);
    if (!status && job->report.passes > 1)
        status = gk_model_spool(job->model, "each of the job's passes reads it", err);
    for (size_t number = 1; !status && number <= job->report.passes; number++)
        status = run_pass(job, number, earlier, &has_warned, err);
    if (!status && !job->report.passes)
        status = describe(job, err);
    gk_hashes_free(earlier);
    end_finishing(job);
    return status;
}
