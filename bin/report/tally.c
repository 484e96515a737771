#include "report/tally.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/tool.h"

static void add_to_row(struct tally_row *row, uint64_t weights, uint64_t bytes)
{
    row->tensors++;
    row->weights += weights;
    row->bytes += bytes;
}

void tally_add(struct tally *tally, const struct gk_type *type, uint64_t weights, uint64_t bytes)
{
    const char *name = type ? type->name : "unknown";
    size_t i = 0;

    while (i < tally->count && strcmp(tally->rows[i].type, name) != 0)
        i++;
    if (i == tally->count) {
        tally->rows = allocated(reallocarray(tally->rows, ++tally->count, sizeof *tally->rows));
        tally->rows[i] = (struct tally_row){ .type = name };
    }
    add_to_row(&tally->rows[i], weights, bytes);
    add_to_row(&tally->total, weights, bytes);
    tally->sized_weights += type ? weights : 0;
}

static int largest_first(const void *a, const void *b)
{
    const struct tally_row *first = a, *second = b;

    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return strcmp(first->type, second->type);
}

void tally_sort(struct tally *tally)
{
    if (tally->count)
        qsort(tally->rows, tally->count, sizeof *tally->rows, largest_first);
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

double tally_bits(const struct tally *tally)
{
    return 8 * ratio(tally->total.bytes, tally->sized_weights);
}

void tally_print(const struct tally *tally)
{
    if (tally->count)
        printf("%-10s %7s %10s %12s %7s %6s\n", "type", "tensors", "weights", "size", "share", "bits");
    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_row *row = &tally->rows[i];

        printf("%-10s %7" PRIu64 " %10s", row->type, row->tensors, format_count(row->weights).text);
        if (row->bytes)
            printf(" %12s %6.1f%% %6.2f", format_bytes(row->bytes).text,
                   100 * ratio(row->bytes, tally->total.bytes), 8 * ratio(row->bytes, row->weights));
        putchar('\n');
    }
}

void tally_free(struct tally *tally)
{
    free(tally->rows);
}
