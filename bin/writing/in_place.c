#include "writing/in_place.h"

#include <stdlib.h>

#include "common/format.h"
#include "common/json.h"
#include "common/model_list.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/key_report.h"

struct target {
    struct gk_model *model;
    struct gk_edit *edit;
};

struct job {
    struct target *targets;
    size_t count;
    bool dry_run;
    json_t *files, *warnings;
    size_t written;
};

static const char *path_of(const struct target *target)
{
    return gk_model_file(target->model, 0)->path;
}

static int add_target(struct job *job, struct gk_model *model, const struct gk_recipe *recipe,
                      struct gk_error *err)
{
    job->targets = allocated(reallocarray(job->targets, job->count + 1, sizeof *job->targets));

    struct target *target = &job->targets[job->count++];
    *target = (struct target){ model, NULL };

    int status = gk_edit_create(model, recipe, &target->edit, err);
    for (size_t i = 0; !status && gk_edit_warning(target->edit, i); i++) {
        char *warning = new_string("%s: %s", path_of(target), gk_edit_warning(target->edit, i));

        complain("warning: %s", warning);
        append_element(job->warnings, text_json(text_of(warning)));
        free(warning);
    }
    return status ? status : check_opening(model, NULL, err);
}

static int find_targets(struct job *job, struct model_list *list, const struct gk_recipe *recipe,
                        struct gk_error *err)
{
    struct listed_model each;
    int status = 0;

    while (!status && next_model(list, &each)) {
        if (!each.model) {
            *err = each.err;
            return (int)err->status;
        }
        if (each.is_from_folder && companion_kind(each.model)) {
            note("%s: is %s, and is left as it is; name it to edit it", each.path,
                 companion_kind(each.model));
            gk_model_close(each.model);
        } else {
            status = add_target(job, each.model, recipe, err);
        }
    }
    if (status || job->count)
        return status;
    snprintf(err->message, sizeof err->message, "there is no model to edit");
    return (int)(err->status = GK_EUSAGE);
}

static void report(struct job *job, const struct target *target)
{
    static const char *const names[] = {
        [GK_EDIT_NOTHING] = "nothing", [GK_EDIT_PATCH] = "patch", [GK_EDIT_COPY] = "copy"
    };
    enum gk_edit_method method = gk_edit_method_of(target->edit);

    if (tool.json) {
        json_t *changes = json_array();

        for (size_t i = 0; gk_edit_key_change(target->edit, i); i++)
            append_element(changes, key_change_json(gk_edit_key_change(target->edit, i)));
        append_element(job->files, json_pack("{so ss so}", "path", text_json(text_of(path_of(target))),
                                             "method", names[method], "key_changes", changes));
    } else if (job->dry_run || !tool.quiet) {
        print_text(text_of(path_of(target)), 0);
        if (method == GK_EDIT_NOTHING)
            puts(": already as asked");
        else
            printf(": %s%s\n", job->dry_run ? "would be " : "",
                   method == GK_EDIT_PATCH ? "patched" : "rewritten");
        for (size_t i = 0; gk_edit_key_change(target->edit, i); i++) {
            fputs("  ", stdout);
            print_key_change(stdout, gk_edit_key_change(target->edit, i));
        }
        fflush(stdout);
    }
}

static int apply(struct job *job, const struct target *target, struct gk_device *device, struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, device, "copying", gk_model_file(target->model, 0)->bytes);

    int status = gk_edit_apply(target->edit, device, err);
    progress_end(&progress);
    job->written += !status && gk_edit_method_of(target->edit) != GK_EDIT_NOTHING;
    return status;
}

static int carry_out(struct job *job, struct gk_error *err)
{
    struct gk_device *device = NULL;
    int status = gk_device_open("cpu", 1, &device, err);
    size_t done = 0;

    while (!status && done < job->count) {
        if (!job->dry_run)
            status = apply(job, &job->targets[done], device, err);
        if (!status)
            report(job, &job->targets[done++]);
        die_if_signalled();
    }
    gk_device_close(device);
    if (status && done)
        complain("%zu of %zu files are done; the same command does the rest", done, job->count);
    if (job->written)
        note("any checksums or manifest of the edited files must be made again");
    return status;
}

int edit_in_place(const char *const *paths, size_t count, const struct gk_recipe *recipe, bool dry_run,
                  struct gk_error *err)
{
    struct job job = { .dry_run = dry_run,
                       .files = allocated(json_array()),
                       .warnings = allocated(json_array()) };
    struct model_list list = list_models(paths, count);
    int status = find_targets(&job, &list, recipe, err);

    if (!status)
        status = carry_out(&job, err);
    if (!status && tool.json)
        print_json(allocated(
            json_pack("{sb sO sO}", "dry_run", dry_run, "warnings", job.warnings, "files", job.files)));
    for (size_t i = 0; i < job.count; i++) {
        gk_edit_free(job.targets[i].edit);
        gk_model_close(job.targets[i].model);
    }
    json_decref(job.files);
    json_decref(job.warnings);
    free(job.targets);
    free_model_list(&list);
    return !status ? EXIT_FINE : status == GK_EREJECTED ? EXIT_CHECK_FAILED : EXIT_TROUBLE;
}
