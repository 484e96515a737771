/* The outputs as a Markdown table, for a model card. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/paths.h"
#include "common/tool.h"
#include "report/error_report.h"
#include "writing/printers.h"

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

void print_card(FILE *out, const char *path, const struct plan_report *report)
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
