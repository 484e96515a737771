/* arm-loops DEVICE [TYPE]...
 * Runs each job of the CPU back end on seeded weights, for count-instructions.c to count. Each line has the
 * type, the job and the number of weights, and the plugin ends it with the count. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "model/header.h"
#include "synth.h"
#include "synth_moments.h"
#include "tap.h"

#define ROWS 4
#define COLS 2048

/* Compensated rounding takes GK_STEP rows at a time. */
#define COMPENSATED_COLS (ROWS * COLS / GK_STEP)
#define RANK 256

static uint16_t original[ROWS * COLS];

static void begin_count(const struct gk_type *type, const char *job)
{
    printf("%s %s %d ", type->name, job, ROWS * COLS);
    fflush(stdout);
    getppid();
}

static void end_count(void)
{
    getppid();
}

static void count_conversion(struct rig *rig, const struct gk_type *type, const char *job,
                             struct gk_task task)
{
    struct gk_outcome outcome;
    struct gk_error err;

    begin_count(type, job);
    int status = rig->device->backend->convert(rig->slot, &task, &outcome, &err);
    end_count();
    if (status || outcome.refused)
        bail_out(status ? err.message : "the weights were refused");
}

static void count_encoding(struct rig *rig, const struct gk_type *type)
{
    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), GK_EFFORT_DEFAULT);
    struct gk_damped_moments moments = synth_moments(COMPENSATED_COLS, RANK);
    struct gk_compensation compensation =
        synth_compensation(&moments, COMPENSATED_COLS, RANK, gk_run_width(encoding.search));
    struct gk_task plain = task_of(GK_TYPE_BF16, gk_id_of(type), ROWS, COLS),
                   compensated = task_of(GK_TYPE_BF16, gk_id_of(type), GK_STEP, COMPENSATED_COLS);

    /* A book is sorted once for a whole model. */
    if (encoding.trellis.width)
        gk_trellis_book_of(gk_id_of(type));
    plain.encoding = compensated.encoding = &encoding;
    plain.has_importance = compensated.has_importance = true;
    compensated.compensation = &compensation;
    memcpy(rig->slot->input, original, sizeof original);
    count_conversion(rig, type, "compensate", compensated);
    count_conversion(rig, type, "encode", plain);
    free(compensation.gains);
    free(moments.importance);
}

/* The slot's input has the type's rows. */
static void count_comparison(struct rig *rig, const struct gk_type *type)
{
    struct gk_comparison comparison = { .type = type,
                                        .reference_type = gk_type_by_id(GK_TYPE_BF16),
                                        .rows = ROWS,
                                        .cols = COLS,
                                        .factor = 1,
                                        .reference_factor = 1,
                                        .block = GK_MAX(type->block_weights, 32),
                                        .slack = 1e-9 };
    struct gk_findings *findings;
    struct gk_error err;

    memcpy(rig->slot->output, original, sizeof original);
    /* The first comparison also clears the room for all. */
    rig->device->backend->compare(rig->slot, &comparison, &findings, &err);
    begin_count(type, "compare");
    int status = rig->device->backend->compare(rig->slot, &comparison, &findings, &err);
    end_count();
    if (status || !findings)
        bail_out(status ? err.message : "the weights were refused");
}

static void count_type(struct rig *rig, const struct gk_type *type)
{
    count_encoding(rig, type);
    memcpy(rig->slot->input, rig->slot->output, ROWS * gk_row_bytes(type, COLS));
    count_conversion(rig, type, "decode", task_of(gk_id_of(type), GK_TYPE_F16, ROWS, COLS));
    count_comparison(rig, type);
}

static bool is_named(const struct gk_type *type, char **names)
{
    while (*names && strcmp(*names, type->name) != 0)
        names++;
    return *names;
}

int main(int argc, char **argv)
{
    const struct gk_type *type;
    uint64_t state = 1;

    if (argc < 2)
        bail_out("usage: arm-loops DEVICE [TYPE]...");

    struct rig rig = rig_open(argv[1]);
    synth_rows(gk_type_by_id(GK_TYPE_BF16), ROWS, COLS, 1, (uint8_t *)original);
    for (size_t col = 0; col < COLS; col++)
        rig.slot->importance[col] = synth_importance(&state);
    for (size_t i = 0; (type = gk_type_at(i)); i++)
        if (gk_is_quantized(type) && (argc == 2 || is_named(type, argv + 2)))
            count_type(&rig, type);
    rig_close(&rig);
    return 0;
}
