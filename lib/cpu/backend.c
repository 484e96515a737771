/* The CPU back end: each slot's thread does its own arithmetic. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/util.h"
#include "cpu/comparer.h"

#define ALL_SLOTS_BYTES ((size_t)208 << 20)
#define WITH_COMPARERS_BYTES ((size_t)232 << 20)
#define CACHE_LINE 64

struct cpu_backend {
    struct gk_backend base;
    const struct gk_isa *isa;
};

struct cpu_slot {
    struct gk_slot base;
    const struct gk_isa *isa;
    struct gk_comparer *comparer; /* NULL until it is needed */
    float importance[GK_ROW_PIECE];

    /* Encoding takes as many rows at a time as fit here. */
    float weights[GK_ROW_PIECE], row_means[GK_ROW_PIECE / GK_GROUP_WEIGHTS];
    float spare[GK_ROW_PIECE]; /* for the encoder, and then for a row that is decoded again */
    int8_t codes[GK_ROW_PIECE];
    struct gk_group_fit groups[GK_ROW_PIECE / GK_GROUP_WEIGHTS];
};

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
/* Every CPU with these two has F16C as well. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

#define LOOPS(isa) \
    gk_decode_##isa, gk_encode_##isa, gk_compare_##isa, gk_multiply_##isa, gk_examine_##isa, gk_dot_##isa

/* Best first. */
static const struct gk_isa isas[] = {
#ifdef __x86_64__
    { "avx512", has_avx512, LOOPS(avx512) },
    { "avx2", has_avx2, LOOPS(avx2) },
#endif
    { "portable", always, LOOPS(portable) },
};

static void close_slot(struct gk_slot *slot)
{
    free(((struct cpu_slot *)slot)->comparer);
    free(slot->input);
    free(slot->output);
    free(slot);
}

static int open_slot(struct gk_backend *backend, struct gk_slot **out, struct gk_error *err)
{
    struct cpu_slot *slot = calloc(1, sizeof *slot);

    if (!slot)
        return gk_fail_memory(err);
    slot->isa = ((struct cpu_backend *)backend)->isa;
    slot->base.importance = slot->importance;
    slot->base.input = aligned_alloc(CACHE_LINE, backend->slot_bytes);
    slot->base.output = aligned_alloc(CACHE_LINE, backend->slot_bytes);
    if (!slot->base.input || !slot->base.output) {
        close_slot(&slot->base);
        return gk_fail_memory(err);
    }
    *out = &slot->base;
    return 0;
}

/* Decodes what was just written, so the error is that of the file's own bytes. */
static bool measure(struct cpu_slot *slot, const struct gk_task *task, const uint8_t *encoded,
                    struct gk_distance *distance)
{
    struct gk_task back = gk_task_back(task);

    back.rows = 1;
    for (uint32_t row = 0; row < task->rows; row++) {
        if (!slot->isa->decode(&back, encoded + row * gk_row_bytes(task->to, task->cols),
                               (uint8_t *)slot->spare))
            return false;
        slot->isa->compare(slot->weights + row * task->cols, slot->spare,
                           task->has_importance ? slot->importance : NULL, task->cols, distance);
    }
    return true;
}

static bool encode(struct cpu_slot *slot, const struct gk_task *task, struct gk_distance *distance)
{
    struct gk_encode_batch batch = { 0,
                                     task->cols,
                                     slot->weights,
                                     task->has_importance ? slot->importance : NULL,
                                     slot->row_means,
                                     slot->spare,
                                     slot->codes,
                                     slot->groups };
    struct gk_task some = *task;

    for (uint32_t row = 0; row < task->rows; row += some.rows) {
        uint8_t *out = slot->base.output + row * gk_row_bytes(task->to, task->cols);

        batch.rows = some.rows = GK_MIN(GK_ROW_PIECE / task->cols, task->rows - row);
        if (!slot->isa->decode(&some, slot->base.input + row * gk_row_bytes(task->from, task->cols),
                               (uint8_t *)slot->weights))
            return false;
        slot->isa->encode(&some, &batch, out);
        if (!measure(slot, &some, out, distance))
            return false;
    }
    return true;
}

static int convert(struct gk_slot *base, const struct gk_task *task, struct gk_outcome *outcome,
                   struct gk_error *err)
{
    struct cpu_slot *slot = (struct cpu_slot *)base;

    (void)err;
    *outcome = (struct gk_outcome){ 0 };
    outcome->refused = task->encoding ? !encode(slot, task, &outcome->distance)
                                      : !slot->isa->decode(task, base->input, base->output);
    return 0;
}

static int repack(struct gk_slot *slot, const struct gk_repacking *repacking, const uint8_t *in, uint8_t *out,
                  struct gk_error *err)
{
    (void)slot, (void)err;
    gk_repack(repacking, in, out);
    return 0;
}

static int compare(struct gk_slot *base, const struct gk_comparison *comparison, struct gk_findings **out,
                   struct gk_error *err)
{
    struct cpu_slot *slot = (struct cpu_slot *)base;

    if (!slot->comparer) {
        slot->comparer = aligned_alloc(CACHE_LINE, gk_round_up(sizeof *slot->comparer, CACHE_LINE));
        if (!slot->comparer)
            return gk_fail_memory(err);
        memset(slot->comparer, 0, offsetof(struct gk_comparer, tiles));
    }
    *out = gk_comparer_run(slot->comparer, slot->isa, base, comparison) ? &slot->comparer->findings : NULL;
    return 0;
}

static const struct gk_isa *find_isa(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(isas); i++)
        if ((!name || strcasecmp(name, isas[i].name) == 0) && isas[i].present())
            return &isas[i];
    return NULL;
}

bool gk_cpu_decode(const struct gk_task *task, const uint8_t *in, float *out)
{
    return find_isa(NULL)->decode(task, in, (uint8_t *)out);
}

struct gk_distance gk_cpu_distance(const float *reference, const float *decoded, const float *importance,
                                   uint32_t rows, uint32_t cols)
{
    gk_compare_fn *compare_row = find_isa(NULL)->compare;
    struct gk_distance distance = { 0 };

    for (size_t at = 0; at < (size_t)rows * cols; at += cols)
        compare_row(reference + at, decoded + at, importance, cols, &distance);
    return distance;
}

int gk_cpu_open(const char *isa_name, unsigned threads, struct gk_backend **out, struct gk_error *err)
{
    const struct gk_isa *isa = find_isa(isa_name);

    if (!isa)
        return gk_fail(err, GK_EDEVICE, "this CPU has no instruction set '%s'; its best is %s", isa_name,
                       find_isa(NULL)->name);

    struct cpu_backend *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return gk_fail_memory(err);

    size_t slot_bytes = threads * (2 * GK_CPU_SLOT_BYTES + sizeof(struct cpu_slot)) <= ALL_SLOTS_BYTES
                            ? GK_CPU_SLOT_BYTES
                            : GK_MIN_SLOT_BYTES;
    unsigned slots = (unsigned)GK_MIN(threads, ALL_SLOTS_BYTES / (2 * slot_bytes + sizeof(struct cpu_slot)));
    size_t spare_bytes = WITH_COMPARERS_BYTES - slots * (2 * slot_bytes + sizeof(struct cpu_slot));
    unsigned comparing_slots = (unsigned)GK_MIN(slots, spare_bytes / sizeof(struct gk_comparer));
    *cpu = (struct cpu_backend){ .base = { .name = "cpu",
                                           .slots = slots,
                                           .comparing_slots = comparing_slots,
                                           .slot_bytes = slot_bytes,
                                           .open_slot = open_slot,
                                           .close_slot = close_slot,
                                           .convert = convert,
                                           .repack = repack,
                                           .compare = compare },
                                 .isa = isa };
    snprintf(cpu->base.description, sizeof cpu->base.description, "%u thread%s, %s", slots,
             slots == 1 ? "" : "s", isa->name);
    *out = &cpu->base;
    return 0;
}
