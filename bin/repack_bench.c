#include "repack_bench.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"

#define MOST_VECTORS 65536

/* Tensors of one type and shape take the same time, so one stands for all. */
struct kind {
    const struct gk_tensor *tensor; /* NULL in the total */
    size_t count;
    double seconds[MOST_BATCHES][2]; /* by layout; of one tensor, or in the total of all */
};

struct bench {
    const struct batches *batches;
    struct kind *kinds, total;
    size_t kind_count;
};

struct batches parse_batches(const char *text)
{
    struct batches batches = { 0 };
    char *list = allocated(strdup(text)), *rest = list;

    for (const char *word; (word = strsep(&rest, ","));) {
        long batch;

        if (!parse_integer(word + strspn(word, " "), &batch) || batch < 1 || batch > MOST_VECTORS ||
            batches.count == MOST_BATCHES) {
            free(list);
            usage_error("--batch takes up to %d numbers from 1 to %d, such as 1,16,512, not '%s'",
                        MOST_BATCHES, MOST_VECTORS, text);
        }
        batches.at[batches.count++] = (uint32_t)batch;
    }
    free(list);
    return batches;
}

static bool are_alike(const struct gk_tensor *a, const struct gk_tensor *b)
{
    return a->type == b->type && memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

static void sort_into_kinds(struct bench *bench, const struct gk_plan *plan)
{
    const struct gk_planned_tensor *tensor;

    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++) {
        size_t kind = 0;

        if (tensor->layout != GK_LAYOUT_MMQ)
            continue;
        while (kind < bench->kind_count && !are_alike(bench->kinds[kind].tensor, tensor->source))
            kind++;
        if (kind == bench->kind_count) {
            bench->kinds = allocated(reallocarray(bench->kinds, ++bench->kind_count, sizeof *bench->kinds));
            bench->kinds[kind] = (struct kind){ .tensor = tensor->source };
        }
        bench->kinds[kind].count++;
        bench->total.count++;
    }
}

static int measure(struct bench *bench, const struct gk_model *model, struct gk_device *device,
                   struct gk_error *err)
{
    for (size_t k = 0; k < bench->kind_count; k++) {
        struct kind *kind = &bench->kinds[k];

        for (size_t n = 0; n < bench->batches->count; n++) {
            int status =
                gk_time_product(model, kind->tensor, bench->batches->at[n], device, kind->seconds[n], err);

            if (status)
                return status;
            for (int layout = 0; layout < 2; layout++)
                bench->total.seconds[n][layout] += (double)kind->count * kind->seconds[n][layout];
        }
    }
    return 0;
}

static json_t *times_json(const struct bench *bench, const struct kind *kind)
{
    json_t *times = json_array();

    for (size_t n = 0; n < bench->batches->count; n++)
        append_element(times, json_pack("{so sf sf}", "batch", count_json(bench->batches->at[n]),
                                        "gguf_seconds", kind->seconds[n][GK_LAYOUT_GGUF], "mmq_seconds",
                                        kind->seconds[n][GK_LAYOUT_MMQ]));
    return times;
}

static void print_bench_json(const struct bench *bench, const char *device)
{
    json_t *kinds = json_array();

    for (size_t k = 0; k < bench->kind_count; k++) {
        const struct kind *kind = &bench->kinds[k];

        append_element(kinds,
                       json_pack("{so ss so so so}", "name", text_json(kind->tensor->name), "type",
                                 kind->tensor->type->name, "shape", shape_json(kind->tensor), "tensors",
                                 count_json(kind->count), "times", times_json(bench, kind)));
    }
    print_json(allocated(json_pack("{ss so so}", "device", device, "kinds", kinds, "total",
                                   times_json(bench, &bench->total))));
}

static void print_kind(const struct bench *bench, const struct kind *kind)
{
    for (size_t n = 0; n < bench->batches->count; n++) {
        const double *seconds = kind->seconds[n];

        if (n)
            printf("%-39s", "");
        else
            printf("%-8s %-22s %7zu", kind->tensor ? kind->tensor->type->name : "all",
                   kind->tensor ? format_shape(kind->tensor).text : "", kind->count);
        printf(" %6" PRIu32 " %11.1f %11.1f %6.2fx\n", bench->batches->at[n], 1e6 * seconds[GK_LAYOUT_GGUF],
               1e6 * seconds[GK_LAYOUT_MMQ], seconds[GK_LAYOUT_GGUF] / seconds[GK_LAYOUT_MMQ]);
    }
}

static void print_bench(const struct bench *bench)
{
    printf("%-8s %-22s %7s %6s %11s %11s %7s\n", "type", "shape", "tensors", "batch", "gguf, us", "mmq, us",
           "gain");
    for (size_t k = 0; k < bench->kind_count; k++)
        print_kind(bench, &bench->kinds[k]);
    print_kind(bench, &bench->total);
}

int bench_layouts(const struct gk_model *model, const struct gk_recipe *recipe, const struct batches *batches,
                  struct gk_error *err)
{
    struct bench bench = { .batches = batches };
    struct gk_device *device = NULL;
    struct gk_plan *plan;

    if (gk_plan_create(model, recipe, "-", &plan, err))
        return EXIT_TROUBLE;
    sort_into_kinds(&bench, plan);
    gk_plan_free(plan);
    if (!bench.kind_count) {
        snprintf(err->message, sizeof err->message,
                 "%s: has no quantized matrix to time; gguf-convert makes them",
                 gk_model_file(model, 0)->path);
        return EXIT_TROUBLE;
    }

    bool failed = open_device(&device, err) || measure(&bench, model, device, err);
    if (!failed && tool.json)
        print_bench_json(&bench, gk_device_name(device));
    else if (!failed)
        print_bench(&bench);
    gk_device_close(device);
    free(bench.kinds);
    return failed ? EXIT_TROUBLE : EXIT_FINE;
}
