/* The CPU back end: each slot's thread does its own arithmetic. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/util.h"
#include "cpu/comparer.h"
#include "cpu/factor.h"

#define ALL_SLOTS_BYTES ((size_t)208 << 20)
#define WITH_COMPARERS_BYTES ((size_t)232 << 20)
#define CACHE_LINE 64

struct cpu_backend {
    struct gk_backend base;
    const struct gk_isa *isa;
};

/* Compensated rounding takes GK_STEP rows at a time, if a chunk has so many. */
#define CHUNK_WEIGHTS (GK_CPU_SLOT_BYTES / 2)

struct compensating {
    struct gk_square state[GK_MOST_USED_RANK / GK_STEP];
    float weights[CHUNK_WEIGHTS], decoded[CHUNK_WEIGHTS];
    int8_t codes[CHUNK_WEIGHTS];
    struct gk_group_fit groups[CHUNK_WEIGHTS / GK_GROUP_WEIGHTS];
};

struct cpu_slot {
    struct gk_slot base;
    const struct gk_isa *isa;
    struct gk_comparer *comparer;      /* NULL until it is needed */
    struct compensating *compensating; /* likewise */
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

#define LOOPS(isa)                                                                              \
    gk_decode_##isa, gk_search_##isa, gk_pack_##isa, gk_compensate_##isa, gk_add_product_##isa, \
        gk_compare_##isa, gk_multiply_##isa, gk_examine_##isa, gk_dot_##isa, gk_band_##isa

/* Best first. */
static const struct gk_isa isas[] = {
#ifdef __x86_64__
    { "avx512", has_avx512, LOOPS(avx512) },
    { "avx2", has_avx2, LOOPS(avx2) },
#elif defined(__aarch64__)
    { "neon", always, LOOPS(neon) },
#endif
    { "portable", always, LOOPS(portable) },
};

static void close_slot(struct gk_slot *slot)
{
    free(((struct cpu_slot *)slot)->comparer);
    free(((struct cpu_slot *)slot)->compensating);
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
static bool measure(struct cpu_slot *slot, const struct gk_task *task, const float *weights,
                    const uint8_t *encoded, struct gk_distance *distance)
{
    struct gk_task back = gk_task_back(task);

    back.rows = 1;
    for (uint32_t row = 0; row < task->rows; row++) {
        if (!slot->isa->decode(&back, encoded + row * gk_row_bytes(task->to, task->cols),
                               (uint8_t *)slot->spare))
            return false;
        slot->isa->compare(weights + row * task->cols, slot->spare,
                           task->has_importance ? slot->importance : NULL, task->cols, distance);
    }
    return true;
}

/* All the task's rows, which fit the slot's room. */
static bool encode_batch(struct cpu_slot *slot, const struct gk_task *task, const uint8_t *in, uint8_t *out,
                         struct gk_distance *distance)
{
    struct compensating *room = task->compensation ? slot->compensating : NULL;
    float *weights = room ? room->weights : slot->weights;
    const float *importance = task->has_importance ? slot->importance : NULL;
    struct gk_encode_batch batch = { task->rows,
                                     task->cols,
                                     weights,
                                     room ? task->compensation->importance : importance,
                                     slot->row_means,
                                     room ? room->decoded : slot->spare,
                                     room ? room->codes : slot->codes,
                                     room ? room->groups : slot->groups };

    if (!slot->isa->decode(task, in, (uint8_t *)weights))
        return false;
    slot->isa->search(task, &batch);
    slot->isa->pack(task, &batch, out);
    if (room) {
        struct gk_task back = gk_task_back(task);

        if (!slot->isa->decode(&back, out, (uint8_t *)room->decoded))
            return false;
        slot->isa->compensate(task, &batch, room->decoded, room->state);
        slot->isa->pack(task, &batch, out);
    }
    return measure(slot, task, weights, out, distance);
}

static bool encode(struct cpu_slot *slot, const struct gk_task *task, struct gk_distance *distance)
{
    struct gk_task some = *task;

    for (uint32_t row = 0; row < task->rows; row += some.rows) {
        some.rows = GK_MIN(task->compensation ? GK_STEP : GK_ROW_PIECE / task->cols, task->rows - row);
        if (!encode_batch(slot, &some, slot->base.input + row * gk_row_bytes(task->from, task->cols),
                          slot->base.output + row * gk_row_bytes(task->to, task->cols), distance))
            return false;
    }
    return true;
}

static int convert(struct gk_slot *base, const struct gk_task *task, struct gk_outcome *outcome,
                   struct gk_error *err)
{
    struct cpu_slot *slot = (struct cpu_slot *)base;

    if (task->compensation && !slot->compensating &&
        !(slot->compensating = aligned_alloc(CACHE_LINE, sizeof *slot->compensating)))
        return gk_fail_memory(err);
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

int gk_cpu_factor(const struct gk_damped_moments *moments, unsigned width, const struct gk_compensation *out,
                  struct gk_error *err)
{
    return gk_factor(find_isa(NULL), moments, width, out, err);
}

int gk_find_isa(const char *name, const struct gk_isa **out, struct gk_error *err)
{
    if ((*out = find_isa(name)))
        return 0;
    return gk_fail(err, GK_EDEVICE, "this CPU has no instruction set '%s'; its best is %s", name,
                   find_isa(NULL)->name);
}

int gk_cpu_open(const char *isa_name, unsigned threads, struct gk_backend **out, struct gk_error *err)
{
    const struct gk_isa *isa;

    GK_TRY(gk_find_isa(isa_name, &isa, err));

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
