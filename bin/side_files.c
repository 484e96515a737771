#include "side_files.h"

#include <ctype.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error_report.h"
#include "format.h"
#include "json.h"
#include "saved_recipe.h"
#include "tool.h"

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
    char **paths = allocated(calloc(SIDE_FILES + report->count, sizeof *paths));
    size_t count = 0;

    for (enum side_file kind = 0; kind < SIDE_FILES && !report->dry_run; kind++)
        if (files->paths[kind])
            paths[count++] = allocated(strdup(files->paths[kind]));
    for (size_t i = 0; files->recipe && i < report->count; i++)
        paths[count++] = recipe_path(files->recipe, report, i);

    int status = gk_check_side_files(report->plans, report->count, (const char *const *)paths, count, err);
    while (count)
        free(paths[--count]);
    free(paths);
    return status;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static char *true_folder(const char *path)
{
    char *copy = allocated(strdup(path)), *folder = realpath(dirname(copy), NULL);

    free(copy);
    return allocated(folder);
}

/* The way to PATH from the folder of FROM, so that a folder can be moved or uploaded as a whole. To be freed.
 */
static char *relative_path(const char *from, const char *path)
{
    char *start = true_folder(from), *goal = true_folder(path), *way = NULL, *start_rest, *goal_rest;
    char *up = strtok_r(start, "/", &start_rest), *down = strtok_r(goal, "/", &goal_rest);
    size_t size;
    FILE *out = allocated(open_memstream(&way, &size));

    while (up && down && strcmp(up, down) == 0)
        up = strtok_r(NULL, "/", &start_rest), down = strtok_r(NULL, "/", &goal_rest);
    for (; up; up = strtok_r(NULL, "/", &start_rest))
        fputs("../", out);
    for (; down; down = strtok_r(NULL, "/", &goal_rest))
        fprintf(out, "%s/", down);
    fputs(last_name(path), out);
    free(start);
    free(goal);
    return allocated(fclose(out) ? NULL : way);
}

/* Those with a file of their own, which in an archive is only the first. */
static const struct gk_planned_file *stored_file(const struct gk_plan *plan, size_t index)
{
    const struct gk_planned_file *file = gk_plan_file(plan, index);

    return file && (!index || !file->member) ? file : NULL;
}

/* A line that starts with a backslash has escapes in its name. */
static void print_checksum(FILE *out, const char *sha256, const char *name)
{
    fprintf(out, "%s%s  ", strpbrk(name, "\\\n\r") ? "\\" : "", sha256);
    for (; *name; name++) {
        if (strchr("\\\n\r", *name))
            fputs(*name == '\n' ? "\\n" : *name == '\r' ? "\\r" : "\\\\", out);
        else
            fputc(*name, out);
    }
    fputc('\n', out);
}

static void print_checksums(FILE *out, const char *path, const struct plan_report *report)
{
    const struct gk_planned_file *file;

    for (size_t i = 0; i < report->count; i++) {
        for (size_t f = 0; (file = stored_file(report->plans[i], f)); f++) {
            char *name = relative_path(path, file->path);

            print_checksum(out, file->sha256, name);
            free(name);
        }
    }
}

static json_t *output_json(const char *path, const struct plan_report *report, size_t index)
{
    const struct gk_plan *plan = report->plans[index];
    json_t *files = json_array(), *tensors = json_array();
    const struct gk_planned_tensor *tensor;
    const struct gk_planned_file *file;

    for (size_t i = 0; (file = stored_file(plan, i)); i++) {
        char *name = relative_path(path, file->path);

        append_element(files, json_pack("{so so ss}", "path", text_json(text_of(name)), "bytes",
                                        count_json(file->stored_bytes), "sha256", file->sha256));
        free(name);
    }
    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++)
        append_element(tensors, planned_tensor_json(tensor));
    return json_pack("{ss sf so so so}", "type", gk_recipe_preset(report->recipes[index]), "bits_per_weight",
                     plan_bits(plan), "relative_rmse", real_json(sum_errors(plan, NULL).relative_rmse),
                     "files", files, "tensors", tensors);
}

static json_t *given_json(const char *option)
{
    return option ? text_json(text_of(option)) : NULL;
}

/* Folders are left out, so that it does not tell of its maker's machine. */
static void print_manifest(FILE *out, const struct side_files *files, const struct plan_report *report)
{
    json_t *inputs = json_array(), *outputs = json_array();
    const struct gk_source *source;

    for (size_t i = 0; (source = gk_plan_source(report->plans[0], i)); i++)
        append_element(inputs, json_pack("{so ss so ss}", "name", text_json(text_of(last_name(source->path))),
                                         "role", source->is_imatrix ? "imatrix" : "model", "bytes",
                                         count_json(source->bytes), "sha256", source->sha256));
    for (size_t i = 0; i < report->count; i++)
        append_element(outputs, output_json(files->paths[MANIFEST], report, i));

    json_t *manifest =
        allocated(json_pack("{ss ss so* so* sO so so}", "tool", tool.name, "version", gk_version(), "member",
                            given_json(tool.opening.member), "arch", given_json(tool.opening.architecture),
                            "options", files->options, "inputs", inputs, "outputs", outputs));
    /* Six digits leave out the last ones of the sums, which depend on the threads. */
    if (json_dumpf(manifest, out, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6)))
        allocated(NULL);
    fputc('\n', out);
    json_decref(manifest);
}

/* As text that Markdown takes for nothing else, and as a link to it. */
static void print_link(FILE *out, const char *name)
{
    char *shown = new_escaped(text_of(name), GK_ESCAPE_UNPRINTABLE);

    fputc('[', out);
    for (const char *c = shown; *c; c++) {
        bool within_word =
            *c == '_' && c > shown && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);

        fprintf(out, "%s%c", ispunct((unsigned char)*c) && !strchr(".-/", *c) && !within_word ? "\\" : "",
                *c);
    }
    fputs("](", out);
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        fprintf(out, isalnum(*c) || strchr("._-/", *c) ? "%c" : "%%%02X", *c);
    fputc(')', out);
    free(shown);
}

static void print_card(FILE *out, const char *path, const struct plan_report *report)
{
    fputs("| File | Type | Files | Size | Bits a weight | Weight error |\n|---|---|--:|--:|--:|--:|\n", out);
    for (size_t i = 0; i < report->count; i++) {
        const struct gk_plan *plan = report->plans[i];
        char *name = relative_path(path, gk_plan_file(plan, 0)->path);
        struct error_sum error = sum_errors(plan, NULL);
        uint64_t bytes = 0;
        size_t files = 0;

        for (; stored_file(plan, files); files++)
            bytes += stored_file(plan, files)->stored_bytes;
        fputs("| ", out);
        print_link(out, name);
        fprintf(out, " | %s | %zu | %s | %.2f | ", gk_recipe_preset(report->recipes[i]), files,
                format_bytes(bytes).text, plan_bits(plan));
        if (error.tensors)
            fprintf(out, "%.2f%% ", 100 * error.relative_rmse);
        fputs("|\n", out);
        free(name);
    }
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
            print_manifest(begin_draft(&draft), files, report);
        else
            (kind == CHECKSUMS ? print_checksums : print_card)(begin_draft(&draft), files->paths[kind],
                                                               report);
        status = save_draft(&draft, files->paths[kind], flags, err);
    }
    return status;
}
