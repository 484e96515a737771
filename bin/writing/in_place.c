#include "writing/in_place.h"

#include <stdlib.h>

#include "common/format.h"
#include "common/json.h"
#include "common/model_list.h"
#include "common/progress.h"
#include "common/tool.h"
#include "report/key_report.h"
#include "writing/upkeep.h"

struct target {
    struct gk_model *model;
    struct gk_edit *edit;
};

struct job {
    struct target *targets;
    size_t count;
    bool dry_run, is_strict;
    json_t *files, *warnings, *side_files;
    struct upkeep upkeep;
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

static int apply(struct job *job, size_t index, struct gk_error *err)
{
    const struct target *target = &job->targets[index];
    struct progress progress;
    int status = note_edit(&job->upkeep, index, err);

    if (status)
        return status;
    progress_begin(&progress, job->upkeep.device, "copying", gk_model_file(target->model, 0)->bytes);
    status = gk_edit_apply(target->edit, job->upkeep.device, err);
    progress_end(&progress);
    return status;
}

static int examine_side_files(struct job *job, struct gk_error *err)
{
    struct upkeep *upkeep = &job->upkeep;
    size_t warned = json_array_size(job->warnings);

    upkeep->warnings = job->warnings;
    upkeep->files = allocated(calloc(job->count, sizeof *upkeep->files));
    for (const struct target *target = job->targets; target < job->targets + job->count; target++)
        upkeep->files[upkeep->count++] = (struct kept_file){ .model = target->model, .edit = target->edit };

    int status = begin_upkeep(upkeep, job->dry_run, err);
    for (; !status && warned < json_array_size(job->warnings); warned++) {
        const char *warning = json_string_value(json_array_get(job->warnings, warned));

        if (job->is_strict)
            return fail(err, GK_EUSAGE, "%s (an error under --strict)", warning);
        complain("warning: %s", warning);
    }
    return status;
}

static int update_side_files(struct job *job, struct gk_error *err)
{
    int status = job->dry_run ? 0 : finish_upkeep(&job->upkeep, job->side_files, err);
    const char *path;
    json_t *each;
    size_t i;

    json_object_foreach(job->upkeep.side_files, path, each) if (job->dry_run)
        append_element(job->side_files, text_json(text_of(path)));
    json_array_foreach(job->side_files, i, each)
    {
        if (!tool.json && (job->dry_run || !tool.quiet)) {
            print_text(text_of(json_string_value(each)), 0);
            printf(": %supdated\n", job->dry_run ? "would be " : "");
        }
    }
    return status;
}

/* The files that were edited before a failure are described too, but a signal is not kept waiting for that.
 */
static int edit_all(struct job *job, struct gk_error *err)
{
    struct gk_error later;
    size_t done = 0;
    int status = 0;

    while (!status && done < job->count) {
        if (was_signalled())
            status = fail(err, GK_ECANCELLED, "stopped before the end");
        else if (!job->dry_run)
            status = apply(job, done, err);
        if (!status)
            report(job, &job->targets[done++]);
    }

    int updating = status == GK_ECANCELLED ? status : update_side_files(job, status ? &later : err);
    if (status && updating && status != GK_ECANCELLED)
        complain("%s", later.message);
    if (updating && done && json_object_size(job->upkeep.side_files))
        complain("the side files are not yet up to date; the same command does the rest");
    else if (status && done)
        complain("%zu of %zu files are done; the same command does the rest", done, job->count);
    return status ? status : updating;
}

static int carry_out(struct job *job, struct gk_error *err)
{
    int status = gk_device_open("cpu", 1, &job->upkeep.device, err);

    if (!status)
        status = examine_side_files(job, err);
    if (!status)
        status = edit_all(job, err);
    gk_device_close(job->upkeep.device);
    return status;
}

int edit_in_place(const char *const *paths, size_t count, const struct gk_recipe *recipe,
                  const struct output *asked, bool dry_run, bool is_strict, struct gk_error *err)
{
    struct job job = { .dry_run = dry_run,
                       .is_strict = is_strict,
                       .side_files = allocated(json_array()),
                       .upkeep.asked = asked,
                       .files = allocated(json_array()),
                       .warnings = allocated(json_array()) };
    struct model_list list = list_models(paths, count);
    int status = find_targets(&job, &list, recipe, err);

    for (size_t i = 0; !status && i < count; i++) {
        char *path = realpath(paths[i], NULL);

        if (path)
            add_word(&job.upkeep.named, path);
        else
            status = fail_for_errno(err, paths[i]);
    }
    if (!status)
        status = carry_out(&job, err);
    if (!status && tool.json)
        print_json(allocated(json_pack("{sb sO sO sO}", "dry_run", dry_run, "warnings", job.warnings, "files",
                                       job.files, "side_files", job.side_files)));
    for (size_t i = 0; i < job.count; i++) {
        gk_edit_free(job.targets[i].edit);
        gk_model_close(job.targets[i].model);
    }
    free_upkeep(&job.upkeep);
    json_decref(job.side_files);
    json_decref(job.files);
    json_decref(job.warnings);
    free(job.targets);
    free_model_list(&list);
    return !status ? EXIT_FINE : status == GK_EREJECTED ? EXIT_CHECK_FAILED : EXIT_TROUBLE;
}
