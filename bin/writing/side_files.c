#include "writing/side_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/tool.h"
#include "writing/printers.h"
#include "writing/saved_recipe.h"

bool describes_whole_files(const struct side_files *files)
{
    return files->paths[MANIFEST] || files->paths[CHECKSUMS] || files->paths[CARD];
}

unsigned side_file_flags(const struct side_files *files)
{
    return (files->paths[MANIFEST] ? GK_CONVERT_HASH | GK_CONVERT_HASH_SOURCES : 0) |
           (files->paths[CHECKSUMS] ? GK_CONVERT_HASH : 0);
}

int check_side_files(const struct side_files *files, const struct plan_report *report, struct gk_error *err)
{
    static const enum gk_side_file kind_of[] = {
        [MANIFEST] = GK_SIDE_MANIFEST, [CHECKSUMS] = GK_SIDE_CHECKSUMS, [CARD] = GK_SIDE_CARD
    };
    char **paths = allocated(calloc(SIDE_FILES + report->count, sizeof *paths));
    enum gk_side_file *kinds = allocated(calloc(SIDE_FILES + report->count, sizeof *kinds));
    size_t count = 0, plan_count = report->plans ? report->count : 0;

    for (enum side_file file = 0; file < SIDE_FILES && !report->dry_run; file++) {
        if (!files->paths[file])
            continue;
        kinds[count] = kind_of[file];
        paths[count++] = allocated(strdup(files->paths[file]));
    }
    for (size_t i = 0; files->recipe && i < report->count; i++) {
        kinds[count] = GK_SIDE_RECIPE;
        paths[count++] = recipe_path(files->recipe, report, i);
    }

    int status = gk_check_side_files(report->plans, plan_count, (const char *const *)paths, count, err);
    for (size_t i = 0; !status && !files->force && i < count; i++)
        status = gk_check_replacing_side_file(report->plans, plan_count, paths[i], kinds[i], err);
    while (count)
        free(paths[--count]);
    free(kinds);
    free(paths);
    return status;
}

struct draft {
    FILE *out;
    char *text;
    size_t size;
};

static FILE *begin_draft(struct draft *draft)
{
    return draft->out = allocated(open_memstream(&draft->text, &draft->size));
}

static int save_draft(struct draft *draft, const char *path, unsigned flags, struct gk_error *err)
{
    bool failed = ferror(draft->out);

    failed |= fclose(draft->out) != 0;

    int status = gk_write_file(path, allocated(failed ? NULL : draft->text), draft->size, flags, err);
    free(draft->text);
    return status;
}

int write_side_files(const struct side_files *files, const struct plan_report *report, unsigned flags,
                     struct gk_error *err)
{
    /* The user may have written to one during the job. Its form tells, since the files that it lists are new.
     */
    struct plan_report without_plans = { .recipes = report->recipes,
                                         .count = report->count,
                                         .dry_run = report->dry_run };
    int status = check_side_files(files, &without_plans, err);
    struct draft draft;

    for (size_t i = 0; !status && files->recipe && i < report->count; i++) {
        char *path = recipe_path(files->recipe, report, i);

        print_recipe(begin_draft(&draft), report->plans[i]);
        status = save_draft(&draft, path, flags, err);
        free(path);
    }
    for (enum side_file kind = 0; !status && kind < SIDE_FILES && !report->dry_run; kind++) {
        if (!files->paths[kind])
            continue;
        if (kind == MANIFEST)
            print_manifest(begin_draft(&draft), files->paths[kind], files->options, report);
        else if (kind == CHECKSUMS)
            print_checksums(begin_draft(&draft), files->paths[kind], report);
        else
            print_card(begin_draft(&draft), files->paths[kind], report);
        status = save_draft(&draft, files->paths[kind], flags, err);
    }
    return status;
}
