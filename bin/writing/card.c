#include "writing/card.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"
#include "writing/entry.h"

#define COMMENT "<!-- gguf-convert --card writes this section again, from these entries and any new ones.\n"

json_t *read_card(struct section section)
{
    json_t *entries = allocated(json_array());

    for (const char *line = section.start; line != section.end; line = strchr(line, '\n') + 1) {
        char *text = allocated(strndup(line, strcspn(line, "\n")));
        json_t *entry = parse_json(text);

        if (entry)
            append_element(entries, entry);
        free(text);
    }
    return entries;
}

/* Only a string can have a ">", which could end the comment. */
static void print_entry(FILE *out, json_t *entry)
{
    static const char *const needed[] = { "type", "bits_per_weight", "files", "score", "projector" };
    json_t *whole = printable_entry(entry), *part = allocated(json_object());

    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        copy_field(part, whole, needed[i]);

    char *text = json_text(part, JSON_COMPACT | JSON_ENSURE_ASCII);
    for (const char *c = text; *c; c++)
        fprintf(out, *c == '>' ? "\\u%04x" : "%c", *c);
    fputc('\n', out);
    free(text);
    json_decref(part);
    json_decref(whole);
}

/* The places after the point that show three digits of NUMBER, from LEAST up. */
static int places_for(double number, int least)
{
    return number > 0 ? (int)fmin(fmax(2 - floor(log10(number)), least), 6) : least;
}

static void print_links(FILE *out, const json_t *files)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = string_field(json_array_get(files, i), "path");

        if (i) {
            fprintf(out, ", [%zu]", i + 1);
            print_markdown_target(out, path);
        } else {
            print_markdown_link(out, path);
        }
    }
}

static void print_score(FILE *out, const struct ranked *row, bool is_embedding)
{
    int places = places_for(row->distance, 3);

    if (!row->score) {
        fputs(row->is_projector ? " | | for images, with any of the others |" : " | | not scored |", out);
        return;
    }
    if (is_embedding)
        fprintf(out, " %.6f ± %.6f | %.6f | ", number_field(row->score, "cosine_mean"),
                number_field(row->score, "cosine_error"), number_field(row->score, "cosine_min"));
    else
        fprintf(out, " %.*f ± %.*f | %.1f%% | ", places, row->distance, places,
                number_field(row->score, "kl_error"), 100 * number_field(row->score, "same_top"));
    if (row->better) {
        fputs("beaten by ", out);
        print_markdown_text(out, row->better->name);
        fputc(' ', out);
    }
    fputc('|', out);
}

static void print_row(FILE *out, const struct ranked *row, const struct ranking *ranking)
{
    double gigabytes = (double)row->bytes / 1e9;

    fputs("| ", out);
    print_links(out, files_of(row->entry));
    fputs(" | ", out);
    print_markdown_text(out, row->name);
    fputs(row->is_projector ? " projector" : "", out);
    fprintf(out, " | %.*f GB | %.2f |", places_for(gigabytes, 2), gigabytes,
            number_field(row->entry, "bits_per_weight"));
    if (ranking->basis)
        print_score(out, row, ranking->is_embedding);
    fputc('\n', out);
}

static void print_caption(FILE *out, const struct ranking *ranking)
{
    bool is_flattered = false, any_beaten = false;

    for (const struct ranked *row = ranking->all; row < ranking->all + ranking->count; row++) {
        is_flattered |= json_is_true(json_object_get(row->score, "calibrated_on_text"));
        any_beaten |= row->better != NULL;
    }
    fputs(
        ranking->is_embedding
            ? "\nThe cosine is between a file's embeddings and the original model's, so 1 is a perfect "
              "copy.\n"
            : "\nKL divergence says how far a file's predictions are from the original model's, so lower is "
              "better.\nSame top token is how often the two have the same likeliest token.\n",
        out);
    fprintf(out, "These are means over %.0f %s of ", number_field(ranking->basis, "scored"),
            ranking->is_embedding ? "windows" : "tokens");
    print_markdown_text(out, string_field(ranking->basis, "text"));
    fprintf(out, ", with a context of %.0f, and ± is the standard error.\n",
            number_field(ranking->basis, "context"));
    if (any_beaten)
        fputs(
            "A file is beaten if another is smaller and as close to the original, or as small and closer.\n",
            out);
    if (is_flattered)
        fputs("Files were calibrated on that same text, which flatters their scores.\n", out);
}

void print_card(FILE *out, json_t *entries, const struct ranking *ranking, const char *plot)
{
    fputs("\n| File | Type | Size | Bits a weight |", out);
    if (ranking->basis)
        fputs(ranking->is_embedding ? " Cosine | Least cosine | Note |"
                                    : " KL divergence | Same top token | Note |",
              out);
    fprintf(out, "\n|---|---|--:|--:|%s\n", ranking->basis ? "--:|--:|---|" : "");
    for (size_t i = 0; i < ranking->count; i++)
        print_row(out, &ranking->all[i], ranking);
    if (ranking->basis)
        print_caption(out, ranking);
    if (plot) {
        fputs("\n![Distance from the original model against size]", out);
        print_markdown_target(out, plot);
        fputc('\n', out);
    }
    fputs("\n" COMMENT, out);
    for (size_t i = 0; i < json_array_size(entries); i++)
        print_entry(out, json_array_get(entries, i));
    fputs("-->\n", out);
}
