#include "report/outputs_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"

#define WIDTH 100
#define GAP 2
#define NARROWEST_FILE 12

enum column {
    TYPE,
    SIZE,
    BITS,
    FALLEN,
    ERROR,
    DISTANCE,
    SAME_TOP,
    PASS,
    STATE,
    COLUMNS
};

struct row {
    char cells[COLUMNS][56]; /* a column that is empty throughout is left out */
};

#define SET(row, column, ...) snprintf((row)->cells[column], sizeof(row)->cells[column], __VA_ARGS__)

static void set_state(struct row *row, const struct gk_plan *plan, const struct outcome *outcome)
{
    struct fate fate = fate_of(plan);

    if (outcome->is_handed_over)
        SET(row, STATE, outcome->is_gone ? "sent before" : "sent");
    else if (fate.written && fate.written < fate.files)
        SET(row, STATE, "%zu/%zu written", fate.written, fate.files);
    else
        SET(row, STATE, fate.written ? "written" : fate.kept ? "kept" : "skipped");
}

static void fill_row(struct row *row, struct row *headings, const struct plan_report *report, size_t index)
{
    const struct outcome *outcome = &report->outcomes[index];
    const json_t *score = json_object_get(outcome->entry, "score");
    const struct gk_plan *plan = report->plans[index];
    double fallen = plan_fallback_share(plan), error = output_error(report, index);

    SET(row, TYPE, "%s", gk_recipe_preset(report->recipes[index]));
    SET(row, SIZE, "%.20s", format_bytes(plan_bytes(plan)).text);
    SET(row, BITS, "%.2f", plan_bits(plan));
    if (fallen > 0)
        SET(row, FALLEN, "%.1f%%", 100 * fallen);
    if (error > 0 && !score)
        SET(row, ERROR, "%.2f%%", 100 * error);
    if (json_object_get(score, "cosine_mean")) {
        SET(headings, DISTANCE, "cosine");
        SET(row, DISTANCE, "%.6f", number_field(score, "cosine_mean"));
    } else if (score) {
        SET(row, DISTANCE, "%.5f", number_field(score, "kl_mean"));
        SET(row, SAME_TOP, "%.1f%%", 100 * number_field(score, "same_top"));
    }
    if (report->dry_run && report->passes > 1)
        SET(row, PASS, "%zu", outcome->pass);
    if (!report->dry_run)
        set_state(row, plan, outcome);
}

/* Names differ at their ends, so a long one loses its folder, and then its start. */
static void print_file(const struct gk_plan *plan, size_t room)
{
    char *path = new_escaped(text_of(gk_plan_file(plan, 0)->path), GK_ESCAPE_UNPRINTABLE);
    const char *shown = strlen(path) > room ? last_name(path) : path;

    if (strlen(shown) > room) {
        for (shown += strlen(shown) - (room - strlen("...")); (*shown & 0xc0) == 0x80;)
            shown++;
        fputs("...", stdout);
    }
    fputs(shown, stdout);
    free(path);
}

static void print_row(const struct row *row, const int widths[COLUMNS], const struct gk_plan *plan,
                      bool has_file)
{
    int used = 0;

    for (enum column column = 0; column < COLUMNS; column++) {
        bool is_left = column == TYPE || column == STATE;

        if (widths[column])
            used += printf("%*s%*s", used ? GAP : 0, "", is_left ? -widths[column] : widths[column],
                           row->cells[column]);
    }
    if (has_file && WIDTH - used - GAP >= NARROWEST_FILE) {
        printf("%*s%s", GAP, "", plan ? "" : "file");
        if (plan)
            print_file(plan, (size_t)(WIDTH - used - GAP));
    }
    putchar('\n');
}

static void print_total(const struct plan_report *report)
{
    uint64_t bytes = 0;
    bool is_verified = false;

    for (size_t i = 0; i < report->count; i++) {
        bytes += plan_bytes(report->plans[i]);
        is_verified |= report->outcomes[i].verdict != NULL;
    }
    printf("%zu outputs, %s; ", report->count, format_bytes(bytes).text);
    if (report->dry_run || !report->passes)
        fputs(report->dry_run ? "not written" : "nothing was left to do", stdout);
    else
        printf("%zu pass%s%s in %.1f s", report->passes, report->passes == 1 ? "" : "es",
               is_verified ? ", verified," : "", report->seconds);
    if (report->scoring_seconds > 0)
        printf(", scored in %.1f s", report->scoring_seconds);
    putchar('\n');
}

void print_outputs_table(const struct plan_report *report)
{
    struct row headings = { { "type", "size", "bits", "fell back", "error", "mean KL", "same top", "pass",
                              "state" } };
    struct row *rows = allocated(calloc(report->count, sizeof *rows));
    bool has_file =
        strcmp(gk_plan_file(report->plans[0], 0)->path, gk_recipe_preset(report->recipes[0])) != 0;
    int widths[COLUMNS] = { 0 };

    for (size_t i = 0; i < report->count; i++) {
        fill_row(&rows[i], &headings, report, i);
        for (enum column column = 0; column < COLUMNS; column++)
            widths[column] = widen_column(widths[column], text_of(rows[i].cells[column]));
    }
    for (enum column column = 0; column < COLUMNS; column++)
        widths[column] = widths[column] ? widen_column(widths[column], text_of(headings.cells[column])) : 0;
    print_row(&headings, widths, NULL, has_file);
    for (size_t i = 0; i < report->count; i++)
        print_row(&rows[i], widths, report->plans[i], has_file);
    print_total(report);
    free(rows);
}
