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

int check_side_files(const struct side_files *files, const struct gk_model *source,
                     const struct plan_report *report, struct gk_error *err)
{
    char **paths = allocated(calloc(SIDE_FILES + report->count, sizeof *paths));
    size_t count = 0;

    for (enum side_file kind = 0; kind < SIDE_FILES && !report->dry_run; kind++)
        if (files->paths[kind])
            paths[count++] = allocated(strdup(files->paths[kind]));
    for (size_t i = 0; files->recipe && i < report->count; i++)
        paths[count++] = recipe_path(files->recipe, report, i);

    int status = gk_check_side_files(report->plans, report->plans ? report->count : 0,
                                     (const char *const *)paths, count, err);
    for (size_t i = 0; !status && !files->force && i < count; i++)
        status = gk_check_replacing_side_file(source, paths[i], err);
    while (count)
        free(paths[--count]);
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
    struct draft draft;
    int status = 0;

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
