/* The scores of several files against one reference, in each of gguf-score's forms. */
#ifndef SCORE_REPORT_H
#define SCORE_REPORT_H

#include <stdio.h>

#include "eval/eval.h"

struct scored_file {
    const char *path;
    uint64_t bytes;
    bool is_scored, was_calibrated_on_text;
    struct gk_score score;
    char *failure; /* NULL if it passed */
};

struct score_report {
    const char *reference;
    const struct gk_reference_facts *facts;
    struct scored_file *files;
    size_t count;
};

void print_score_table(const struct score_report *report);
/* One line of JSON, at once: of FILE, or with NULL of the reference's run. */
void print_score_line(const struct score_report *report, const struct scored_file *file);

void print_score_json(const struct score_report *report);
void print_score_tap(const struct score_report *report);

/* Its links start from PATH. */
void print_score_card(FILE *out, const char *path, const struct score_report *report);

#endif
