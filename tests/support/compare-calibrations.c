/* compare-calibrations A B
 * Over B's entries, prints the largest relative difference of an importance and of a count, and the largest
 * difference of a correlation, or -1 if B has none. It fails if A lacks any of them. */
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/imatrix/correlations.h"

static struct gk_imatrix *files[2];
static struct gk_error error;
static double importance, count;
static float correlation = -1; /* GCC 12 for Arm crashes on the largest of floats as a double */

static void check(int status)
{
    if (status)
        errx(2, "%s", error.message);
}

static float *new_floats(size_t size)
{
    float *floats = calloc(size + 1, sizeof *floats);

    if (!floats)
        err(2, NULL);
    return floats;
}

static double relative(float a, float b)
{
    return a == b ? 0 : fabs((double)a - b) / fmaxf(a, b);
}

static void compare_importances(struct gk_imatrix_entry *entries[2], uint64_t cols)
{
    struct gk_reader reader = { 0 };
    float *rows = new_floats(2 * cols);

    for (int i = 0; i < 2; i++)
        check(gk_imatrix_bind(files[i], entries[i], cols, &error));
    for (uint64_t slice = 0; slice < entries[1]->values / cols; slice++) {
        for (size_t i = 0; i < 2; i++)
            check(gk_imatrix_read(files[i], entries[i], slice * cols, (uint32_t)cols, &reader,
                                  rows + i * cols, &error));
        for (uint64_t col = 0; col < cols; col++)
            importance = fmax(importance, relative(rows[col], rows[cols + col]));
        count = fmax(count, relative(entries[0]->divisors[slice], entries[1]->divisors[slice]));
    }
    gk_reader_close(&reader);
    free(rows);
}

/* Of the first column with each of the others. */
static void compare_summary(const struct gk_correlations found[2], uint64_t summary)
{
    uint64_t cols = found[1].cols;
    float *first_row = new_floats(2 * cols), inputs;

    for (size_t i = 0; i < 2; i++) {
        float *vectors = new_floats(found[i].rank * cols);

        check(gk_correlations_read(files[i], &found[i], summary, vectors, &inputs, &error));
        for (const float *vector = vectors; vector < vectors + found[i].rank * cols; vector += cols)
            for (uint64_t col = 1; col < cols; col++)
                first_row[i * cols + col] += vector[0] * vector[col];
        free(vectors);
    }
    for (uint64_t col = 1; col < cols; col++)
        correlation = fmaxf(correlation, fabsf(first_row[col] - first_row[cols + col]));
    free(first_row);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: compare-calibrations A B");
    for (int i = 0; i < 2; i++)
        check(gk_imatrix_open(argv[i + 1], &files[i], &error));
    for (size_t index = 0; index < files[1]->entry_count; index++) {
        struct gk_imatrix_entry *b = &files[1]->entries[index],
                                *entries[2] = { gk_imatrix_find(files[0], b->name), b };
        struct gk_correlations found[2];

        if (!entries[0] || entries[0]->values != b->values || !b->counts)
            errx(1, "%s is missing or has another shape", b->name.bytes);
        compare_importances(entries, b->values / b->counts);
        for (int i = 0; i < 2; i++)
            check(gk_correlations_find(files[i], entries[i], &found[i], &error));
        if (found[1].rank && found[0].summaries != found[1].summaries)
            errx(1, "%s lacks correlations", b->name.bytes);
        for (uint64_t summary = 0; summary < found[1].summaries; summary++)
            compare_summary(found, summary);
    }
    printf("%g %g %g\n", importance, count, correlation);
    gk_imatrix_close(files[0]);
    gk_imatrix_close(files[1]);
    return 0;
}
