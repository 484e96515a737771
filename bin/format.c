#include "format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

#define WIDEST_COLUMN 48

static struct phrase format_scaled(uint64_t number, double step, const char *const units[5])
{
    struct phrase phrase;
    double scaled = (double)number;
    int unit = 0;

    for (; scaled >= step && unit < 4; unit++)
        scaled /= step;
    snprintf(phrase.text, sizeof phrase.text, "%.*f%s", unit ? 2 : 0, scaled, units[unit]);
    return phrase;
}

struct phrase format_bytes(uint64_t bytes)
{
    return format_scaled(bytes, 1024, (const char *const[]){ " B", " KiB", " MiB", " GiB", " TiB" });
}

struct phrase format_count(uint64_t count)
{
    return format_scaled(count, 1000, (const char *const[]){ "", " K", " M", " B", " T" });
}

struct phrase format_shape(const struct gk_tensor *tensor)
{
    struct phrase phrase = { "scalar" };
    size_t used = 0;

    for (uint32_t d = 0; d < tensor->rank; d++)
        used += (size_t)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%" PRIu64, d ? " x " : "",
                                 tensor->shape[d]);
    return phrase;
}

const struct gk_type *file_type_of(const struct gk_tensor *tensor)
{
    return tensor->stored_type ? tensor->stored_type : tensor->type;
}

const char *engine_name(unsigned engines, size_t index)
{
    static const struct {
        enum gk_engine bit;
        const char *name;
    } all[] = { { GK_ENGINE_LLAMA_CPP, "llama.cpp" },
                { GK_ENGINE_IK, "ik_llama.cpp" },
                { GK_ENGINE_COMFYUI, "ComfyUI" },
                { GK_ENGINE_BITNET, "bitnet.cpp" } };

    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (engines & all[i].bit && !index--)
            return all[i].name;
    return NULL;
}

struct phrase format_type(const struct gk_tensor *tensor)
{
    struct phrase phrase;

    if (tensor->type)
        snprintf(phrase.text, sizeof phrase.text, "%s", file_type_of(tensor)->name);
    else
        snprintf(phrase.text, sizeof phrase.text, "unknown(%" PRIu32 ")", tensor->type_id);
    return phrase;
}

const char *layout_name(enum gk_layout layout)
{
    return layout == GK_LAYOUT_MMQ ? "mmq" : "gguf";
}

struct gk_text text_of(const char *string)
{
    return (struct gk_text){ string, strlen(string) };
}

void print_text(struct gk_text text, int width)
{
    char *escaped = new_escaped(text, GK_ESCAPE_UNPRINTABLE);

    printf("%-*s", width, escaped);
    free(escaped);
}

int widen_column(int width, struct gk_text name)
{
    int needed = name.size < WIDEST_COLUMN ? (int)name.size : WIDEST_COLUMN;

    return needed > width ? needed : width;
}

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
