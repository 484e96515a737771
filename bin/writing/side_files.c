#include "writing/side_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/paths.h"
#include "common/tool.h"
#include "writing/card.h"
#include "writing/checksums.h"
#include "writing/earlier_entries.h"
#include "writing/manifest.h"
#include "writing/plot.h"
#include "writing/saved_recipe.h"

#define MOST_BYTES ((size_t)1 << 30)

/* What a side file has in it before it is written. */
struct earlier {
    char *text;             /* of a card that is to be kept round its section, or NULL */
    struct section section; /* in that */
    json_t *entries;        /* or NULL */
};

static void free_earlier(struct earlier *earlier)
{
    free(earlier->text);
    json_decref(earlier->entries);
}

bool describes_whole_files(const struct side_files *files)
{
    return files->paths[MANIFEST] || files->paths[CHECKSUMS] || files->paths[CARD];
}

static bool is_markdown(const char *path)
{
    const char *extension = strrchr(last_name(path), '.');

    return extension && strcasecmp(extension, ".md") == 0;
}

/* To be freed. */
static char *plot_path(const char *card)
{
    return new_string("%.*s-scores.svg", (int)(strlen(card) - (is_markdown(card) ? strlen(".md") : 0)), card);
}

static int check_plot(const char *path, bool force, struct gk_error *err)
{
    char *text = NULL;
    int status = force ? 0 : read_text_if_any(path, MOST_BYTES, &text, err);

    if (status == GK_EFORMAT || (text && *text && !is_plot(text)))
        status =
            fail(err, GK_EUSAGE,
                 "%s: is there already, and is not a plot that gguf-convert drew; move it, or replace it "
                 "with --force",
                 path);
    free(text);
    return status;
}

/* A card without marks is replaced if it is a bare table of ours, and otherwise gets a section at its end if
 * it is named as Markdown. So not even --force loses what a person wrote there. */
static int read_earlier_card(const struct side_files *files, struct earlier *out, struct gk_error *err)
{
    const char *path = files->paths[CARD];
    int status = read_text_if_any(path, MOST_BYTES, &out->text, err);

    if (out->text)
        status = find_section(path, out->text, &out->section, err);
    if (status && (status != GK_EFORMAT || is_markdown(path)))
        return status;
    if (out->section.start) {
        out->entries = read_card(out->section);
        return 0;
    }
    status = gk_check_replacing_side_file(NULL, 0, path, GK_SIDE_CARD, err);
    if (status == GK_EUSAGE && is_markdown(path))
        return 0;
    free(out->text);
    out->text = NULL;
    return status == GK_EUSAGE && files->force ? 0 : status;
}

static int read_earlier_list(const struct side_files *files, enum side_file kind, struct earlier *out,
                             struct gk_error *err)
{
    const char *path = files->paths[kind];
    int status = gk_check_replacing_side_file(NULL, 0, path,
                                              kind == MANIFEST ? GK_SIDE_MANIFEST : GK_SIDE_CHECKSUMS, err);
    char *text;

    if (status)
        return status == GK_EUSAGE && files->force ? 0 : status;
    status = read_text_if_any(path, MOST_BYTES, &text, err);
    if (text)
        out->entries = (kind == MANIFEST ? read_manifest : read_checksums)(after_byte_order_mark(text));
    free(text);
    return status;
}

/* Refuses a file that may not be replaced, as far as its form tells. On failure OUT still needs freeing. */
static int read_earlier(const struct side_files *files, enum side_file kind, struct earlier *out,
                        struct gk_error *err)
{
    *out = (struct earlier){ 0 };
    return kind == CARD ? read_earlier_card(files, out, err) : read_earlier_list(files, kind, out, err);
}

static bool has_folder(const char *path)
{
    char *folder = beside(path, ".");
    bool is_there = access(folder, F_OK) == 0;

    free(folder);
    return is_there;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;

    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int check_names(const struct side_files *files, const struct plan_report *report, struct gk_error *err)
{
    struct words paths = { 0 };
    int status = 0;

    for (enum side_file kind = 0; kind < SIDE_FILES && !report->dry_run; kind++)
        if (files->paths[kind])
            add_word(&paths, new_string("%s", files->paths[kind]));
    if (files->paths[CARD] && files->scored_on && !report->dry_run)
        add_word(&paths, plot_path(files->paths[CARD]));
    for (size_t i = 0; files->recipe && i < report->count; i++)
        add_word(&paths, recipe_path(files->recipe, report, i));
    for (size_t i = 0; !status && i < paths.count; i++) {
        if (is_same_file(paths.all[i], files->release) || is_same_file(paths.all[i], files->scored_on))
            status = fail(err, GK_EUSAGE, "%s: the output is the same file as an input; choose another name",
                          paths.all[i]);
        else if (!report->plans && (!files->awaits_folders || has_folder(paths.all[i])))
            status = gk_check_side_files(NULL, 0, (const char *const *)&paths.all[i], 1, err);
    }
    if (!status && report->plans)
        status = gk_check_side_files(report->plans, report->count, (const char *const *)paths.all,
                                     paths.count, err);
    free_words(&paths);
    return status;
}

static int check_recipes(const struct side_files *files, const struct plan_report *report,
                         struct gk_error *err)
{
    int status = 0;

    for (size_t i = 0; !status && files->recipe && !files->force && i < report->count; i++) {
        char *path = recipe_path(files->recipe, report, i);

        status = gk_check_replacing_side_file(report->plans ? report->plans + i : NULL, report->plans != NULL,
                                              path, GK_SIDE_RECIPE, err);
        free(path);
    }
    return status;
}

int check_side_files(const struct side_files *files, const struct plan_report *report, struct gk_error *err)
{
    struct earlier earlier;
    int status = check_names(files, report, err);

    if (!status)
        status = check_recipes(files, report, err);
    if (status || report->dry_run)
        return status;
    for (enum side_file kind = 0; !status && kind < SIDE_FILES; kind++) {
        if (files->paths[kind]) {
            status = read_earlier(files, kind, &earlier, err);
            free_earlier(&earlier);
        }
    }
    if (!status && files->paths[CHECKSUMS] && report->plans && !files->force)
        status = gk_check_replacing_side_file(report->plans, report->count, files->paths[CHECKSUMS],
                                              GK_SIDE_CHECKSUMS, err);
    if (!status && files->paths[CARD] && files->scored_on) {
        char *plot = plot_path(files->paths[CARD]);

        status = check_plot(plot, files->force, err);
        free(plot);
    }
    return status;
}

int find_earlier_files(const struct side_files *files, const struct plan_report *report, struct words *paths,
                       struct gk_error *err)
{
    struct earlier earlier;
    int status = 0;

    for (enum side_file kind = 0; !status && kind < SIDE_FILES; kind++) {
        if (!files->paths[kind])
            continue;
        status = read_earlier(files, kind, &earlier, err);
        if (earlier.entries)
            find_listed_files(files->paths[kind], earlier.entries, report, paths);
        free_earlier(&earlier);
    }
    return status;
}

int rewrite_card(const char *path, const char *text, struct section section, json_t *entries, bool force,
                 unsigned flags, struct gk_error *err)
{
    struct ranking ranking = rank_entries(entries);
    char *plot = has_points(&ranking) ? plot_path(path) : NULL;
    int status = plot ? check_plot(plot, force, err) : 0;
    struct draft draft;

    if (ranking.set_aside)
        note("%s: %zu scores are of another text or model than the latest, and are left out", path,
             ranking.set_aside);
    if (!status && plot) {
        print_plot(begin_draft(&draft), &ranking);
        status = save_draft(&draft, plot, flags, err);
    }
    if (!status) {
        print_card(begin_draft(&draft), entries, &ranking, plot ? last_name(plot) : NULL);

        char *lines = end_draft(&draft);
        print_with_section(begin_draft(&draft), text, section, lines);
        status = save_draft(&draft, path, flags, err);
        free(lines);
    }
    free(plot);
    free(ranking.all);
    return status;
}

/* It is read again now, since the user or another run may have written to it during the job. */
static int update(const struct side_files *files, enum side_file kind, const struct merging *merging,
                  unsigned flags, struct gk_error *err)
{
    struct earlier earlier;
    struct draft draft;
    json_t *entries = NULL;
    int status = read_earlier(files, kind, &earlier, err);

    if (!status)
        status = merge_entries(merging, earlier.entries, &entries, err);
    if (!status && kind == CARD) {
        status = rewrite_card(files->paths[CARD], earlier.text ? earlier.text : "", earlier.section, entries,
                              files->force, flags, err);
    } else if (!status) {
        if (kind == MANIFEST)
            print_manifest(begin_draft(&draft), files->options, entries);
        else
            print_checksums(begin_draft(&draft), entries);
        status = save_draft(&draft, files->paths[kind], flags, err);
    }
    json_decref(entries);
    free_earlier(&earlier);
    return status;
}

int lock_folder_of(const char *path)
{
    char *name = beside(path, ".");
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder >= 0)
        flock(folder, LOCK_EX);
    free(name);
    return folder;
}

static int write_recipes(const struct side_files *files, const struct plan_report *report, unsigned flags,
                         struct gk_error *err)
{
    int status = check_recipes(files, report, err);
    struct draft draft;

    for (size_t i = 0; !status && files->recipe && i < report->count; i++) {
        char *path = recipe_path(files->recipe, report, i);

        print_recipe(begin_draft(&draft), report->plans[i]);
        status = save_draft(&draft, path, flags, err);
        free(path);
    }
    return status;
}

int write_side_files(const struct side_files *files, const struct plan_report *report, const char *folder,
                     struct gk_device *device, unsigned flags, struct gk_error *err)
{
    int status = write_recipes(files, report, flags, err);

    for (enum side_file kind = 0; !status && kind < SIDE_FILES && !report->dry_run; kind++) {
        if (!files->paths[kind])
            continue;

        int lock = lock_folder_of(files->paths[kind]);
        status =
            update(files, kind, &(struct merging){ files->paths[kind], report, folder, device }, flags, err);
        if (lock >= 0)
            close(lock);
    }
    return status;
}
