#include "report/score_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"

static bool are_alike(const struct scored_file *a, const struct scored_file *b)
{
    return a != b && a->is_scored && b->is_scored && !gk_scores_differ(&a->score, &b->score);
}

static void print_alike(const struct score_report *report, const char *prefix)
{
    for (size_t i = 0; i < report->count; i++) {
        for (size_t j = i + 1; j < report->count; j++) {
            if (!are_alike(&report->files[i], &report->files[j]))
                continue;
            fputs(prefix, stdout);
            print_text(text_of(report->files[i].path), 0);
            fputs(" and ", stdout);
            print_text(text_of(report->files[j].path), 0);
            puts(" do not differ significantly");
        }
    }
}

static void print_row(const struct scored_file *file, bool is_embedding, int width)
{
    const struct gk_score *score = &file->score;

    print_text(text_of(file->path), width);
    if (!file->is_scored)
        puts("  not scored");
    else if (is_embedding)
        printf("  %10s  %9.6f  %9.6f  %9.6f\n", format_bytes(file->bytes).text, 1 - score->mean, score->error,
               1 - score->most);
    else
        printf("  %10s  %9.6f  %9.6f  %9.5f  %7.2f%%  %10.4f\n", format_bytes(file->bytes).text, score->mean,
               score->error, score->p99, 100 * score->same_top, score->perplexity);
}

void print_score_table(const struct score_report *report)
{
    const struct gk_reference_facts *facts = report->facts;
    int width = 4;
    size_t failed = 0;

    fputs("reference  ", stdout);
    print_text(text_of(report->reference), 0);
    if (facts->is_embedding)
        printf("\nscored     %" PRIu64 " windows of up to %" PRIu32 " tokens\n", facts->samples,
               facts->context);
    else
        printf(", with a perplexity of %.4f\nscored     %" PRIu64 " of %" PRIu64
               " tokens, in windows of up to %" PRIu32 "\n",
               facts->perplexity, facts->samples, facts->tokens, facts->context);
    for (size_t i = 0; i < report->count; i++)
        width = widen_column(width, text_of(report->files[i].path));
    printf("\n%-*s        size  %s\n", width, "file",
           facts->is_embedding ? "   cosine      error      least"
                               : "  mean KL      error     99% KL  same top  perplexity");
    for (size_t i = 0; i < report->count; i++)
        print_row(&report->files[i], facts->is_embedding, width);
    putchar('\n');
    print_alike(report, "");
    for (size_t i = 0; i < report->count; i++) {
        if (report->files[i].failure) {
            print_text(text_of(report->files[i].failure), 0);
            putchar('\n');
            failed++;
        }
    }
    if (failed)
        printf("failed: %zu of %zu\n", failed, report->count);
    else
        puts("passed");
}

static json_t *figure_json(const struct scored_file *file, double figure)
{
    return file->is_scored ? real_json(figure) : json_null();
}

static json_t *file_json(const struct score_report *report, const struct scored_file *file)
{
    const struct gk_score *score = &file->score;
    json_t *alike = allocated(json_array());
    json_t *object = allocated(json_pack("{so so sb so}", "path", text_json(text_of(file->path)), "bytes",
                                         count_json(file->bytes), "passed", !file->failure, "error",
                                         file->failure ? text_json(text_of(file->failure)) : json_null()));

    if (report->facts->is_embedding) {
        set_field(object, "cosine_mean", figure_json(file, 1 - score->mean));
        set_field(object, "cosine_error", figure_json(file, score->error));
        set_field(object, "cosine_min", figure_json(file, 1 - score->most));
    } else {
        set_field(object, "kl_mean", figure_json(file, score->mean));
        set_field(object, "kl_error", figure_json(file, score->error));
        set_field(object, "kl_p99", figure_json(file, score->p99));
        set_field(object, "same_top", figure_json(file, score->same_top));
        set_field(object, "perplexity", figure_json(file, score->perplexity));
    }
    for (size_t i = 0; i < report->count; i++)
        if (are_alike(file, &report->files[i]))
            append_element(alike, text_json(text_of(report->files[i].path)));
    set_field(object, "not_different_from", alike);
    set_field(object, "calibrated_on_text", json_boolean(file->was_calibrated_on_text));
    return object;
}

static json_t *run_json(const struct score_report *report)
{
    const struct gk_reference_facts *facts = report->facts;

    return allocated(json_pack("{so s{so so} so so so}", "device", text_json(text_of(facts->device)),
                               "reference", "path", text_json(text_of(report->reference)), "perplexity",
                               facts->is_embedding ? json_null() : real_json(facts->perplexity), "context",
                               count_json(facts->context), "tokens", count_json(facts->tokens), "scored",
                               count_json(facts->samples)));
}

void print_score_line(const struct score_report *report, const struct scored_file *file)
{
    json_t *object = file ? file_json(report, file) : run_json(report);
    char *line = json_text(object, JSON_COMPACT | JSON_ENSURE_ASCII);

    puts(line);
    fflush(stdout);
    free(line);
    json_decref(object);
}

void print_score_json(const struct score_report *report)
{
    json_t *object = run_json(report), *files = allocated(json_array());
    bool passed = true;

    for (size_t i = 0; i < report->count; i++) {
        append_element(files, file_json(report, &report->files[i]));
        passed &= !report->files[i].failure;
    }
    set_field(object, "passed", json_boolean(passed));
    set_field(object, "files", files);
    print_json(object);
}

void print_score_tap(const struct score_report *report)
{
    printf("1..%zu\n", report->count);
    for (size_t i = 0; i < report->count; i++) {
        const struct scored_file *file = &report->files[i];
        const struct gk_score *score = &file->score;

        printf("%sok %zu - ", file->failure ? "not " : "", i + 1);
        print_tap_description(text_of(file->path));
        putchar('\n');
        if (file->is_scored && report->facts->is_embedding)
            printf("# cosine %.6f, error %.6f, least %.6f\n", 1 - score->mean, score->error, 1 - score->most);
        else if (file->is_scored)
            printf("# mean KL %.6f, error %.6f, 99%% KL %.5f, same top %.2f%%, perplexity %.4f\n",
                   score->mean, score->error, score->p99, 100 * score->same_top, score->perplexity);
        if (file->failure) {
            fputs("# ", stdout);
            print_text(text_of(file->failure), 0);
            putchar('\n');
        }
    }
    print_alike(report, "# ");
}

void print_score_card(FILE *out, const char *path, const struct score_report *report)
{
    fputs(report->facts->is_embedding ? "| File | Size | Cosine | Least cosine |\n|---|--:|--:|--:|\n"
                                      : "| File | Size | KL divergence | 99th percentile | Same top token | "
                                        "Perplexity |\n|---|--:|--:|--:|--:|--:|\n",
          out);
    for (const struct scored_file *file = report->files; file < report->files + report->count; file++) {
        const struct gk_score *score = &file->score;

        if (!file->is_scored)
            continue;

        char *name = relative_path(path, file->path);
        fputs("| ", out);
        print_markdown_link(out, name);
        fprintf(out, " | %s | ", format_bytes(file->bytes).text);
        if (report->facts->is_embedding)
            fprintf(out, "%.6f ± %.6f | %.6f |\n", 1 - score->mean, score->error, 1 - score->most);
        else
            fprintf(out, "%.5f ± %.5f | %.4f | %.1f%% | %.3f |\n", score->mean, score->error, score->p99,
                    100 * score->same_top, score->perplexity);
        free(name);
    }
}
