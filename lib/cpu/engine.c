/* The calls for engines, on host memory. But for a lookup, each task is a band. */
#include "backend/engine.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/band.h"
#include "cpu/linear.h"
#include "cpu/team.h"

/* In weights to decode. */
#define COST_OF_ENCODING 64

struct job {
    const struct gk_request *request;
    const struct gk_matrix *matrix;
    const struct gk_isa *isa;
    size_t row_bytes, value_bytes; /* of a row */

    struct gk_backend *backend; /* for encoding */
    struct gk_encoding encoding;
};

static void refuse(const struct job *job)
{
    __atomic_store_n(job->request->refused, 1, __ATOMIC_RELAXED);
}

static struct gk_band_place place_of(const struct job *job, uint64_t task)
{
    return gk_band_place(job->matrix, task / gk_bands_in(job->matrix), task % gk_bands_in(job->matrix));
}

/* FIRST counts rows of the output. */
static void decode_rows(const struct job *job, const uint8_t *rows, uint32_t count, uint64_t first)
{
    struct gk_task task = gk_f32_task(job->matrix->type, count, (uint32_t)job->matrix->cols, 1);

    task.to = job->request->value_type;
    if (!job->isa->decode(&task, rows, (uint8_t *)job->request->out + first * job->value_bytes))
        refuse(job);
}

static void decode(struct gk_team *team, const void *context)
{
    const struct job *job = context;
    uint8_t *room = malloc(gk_band_room(job->matrix));

    for (uint64_t task; room && gk_team_take(team, &task);) {
        struct gk_band_place place = place_of(job, task);

        decode_rows(job, gk_band_rows(job->matrix, job->request->in, place, room), place.rows, place.first);
    }
    free(room);
}

static void look_up(struct gk_team *team, const void *context)
{
    const struct job *job = context;
    const struct gk_matrix *matrix = job->matrix;
    uint8_t *room = malloc(gk_band_room(matrix));

    for (uint64_t task; room && gk_team_take(team, &task);) {
        uint64_t id = gk_id_at(job->request, task);

        if (id >= matrix->experts * matrix->rows) {
            memset((uint8_t *)job->request->out + task * job->value_bytes, 0, job->value_bytes);
            refuse(job);
            continue;
        }

        struct gk_band_place place =
            gk_band_place(matrix, id / matrix->rows, id % matrix->rows / GK_TILE_ROWS);
        const uint8_t *rows = gk_band_rows(matrix, job->request->in, place, room);
        decode_rows(job, rows + (id - place.first) * job->row_bytes, 1, task);
    }
    free(room);
}

static void repack(struct gk_team *team, const void *context)
{
    const struct job *job = context;
    struct gk_repacking band = { job->matrix->type, 0, (uint32_t)job->matrix->cols, 1, job->request->to };

    for (uint64_t task; gk_team_take(team, &task);) {
        struct gk_band_place place = place_of(job, task);
        const uint8_t *in = (const uint8_t *)job->request->in + place.first * job->row_bytes;
        uint8_t *out = (uint8_t *)job->request->out + place.first * job->row_bytes;

        band.rows = place.rows;
        if (band.to == job->matrix->layout)
            memcpy(out, in, place.rows * job->row_bytes);
        else
            gk_repack(&band, in, out);
    }
}

static void encode_band(const struct job *job, struct gk_band_place place, struct gk_slot *slot,
                        uint8_t *room)
{
    const struct gk_request *request = job->request;
    uint32_t cols = (uint32_t)job->matrix->cols;
    struct gk_task task = { request->value_type, job->matrix->type,   0,   cols, 1,
                            &job->encoding,      request->importance, NULL };
    uint8_t *out = (uint8_t *)request->out + place.first * job->row_bytes;
    uint8_t *rows = job->matrix->layout == GK_LAYOUT_GGUF ? out : room;
    struct gk_outcome outcome;
    struct gk_error unused; /* only compensated rounding can fail */

    if (request->importance)
        memcpy(slot->importance, request->importance + place.first / job->matrix->rows * cols,
               cols * sizeof(float));
    for (uint32_t done = 0; done < place.rows; done += task.rows) {
        task.rows = GK_MIN(GK_ROW_PIECE / cols, place.rows - done);
        memcpy(slot->input, (const uint8_t *)request->in + (place.first + done) * job->value_bytes,
               task.rows * job->value_bytes);
        if (job->backend->convert(slot, &task, &outcome, &unused) || outcome.refused) {
            refuse(job);
            return;
        }
        memcpy(rows + done * job->row_bytes, slot->output, task.rows * job->row_bytes);
    }
    if (rows != out)
        gk_repack(&(struct gk_repacking){ task.to, place.rows, cols, 1, GK_LAYOUT_MMQ }, rows, out);
}

static void encode(struct gk_team *team, const void *context)
{
    const struct job *job = context;
    uint8_t *room = malloc(gk_band_room(job->matrix));
    struct gk_error out_of_memory;
    struct gk_slot *slot;

    if (room && job->backend->open_slot(job->backend, &slot, &out_of_memory) == 0) {
        for (uint64_t task; gk_team_take(team, &task);)
            encode_band(job, place_of(job, task), slot, room);
        job->backend->close_slot(slot);
    }
    free(room);
}

int gk_cpu_queue(const struct gk_request *request, const struct gk_host *host, struct gk_error *err)
{
    const struct gk_matrix *matrix = &request->matrix;
    uint64_t bands = matrix->experts * gk_bands_in(matrix),
             weights = matrix->experts * matrix->rows * matrix->cols;
    struct job job = { .request = request,
                       .matrix = matrix,
                       .row_bytes = gk_row_bytes(matrix->type, matrix->cols),
                       .value_bytes =
                           request->value_type ? gk_row_bytes(request->value_type, matrix->cols) : 0 };

    GK_TRY(gk_find_isa(host->instruction_set, &job.isa, err));
    switch (request->operation) {
    case GK_DECODE:
        return gk_team_run(host, decode, &job, bands, weights, err);
    case GK_LOOK_UP:
        return gk_team_run(host, look_up, &job, request->batch, request->batch * matrix->cols, err);
    case GK_REPACK:
        return gk_team_run(host, repack, &job, bands, weights, err);
    case GK_MULTIPLY:
    case GK_ROUTE:
        return gk_cpu_linear(request, host, job.isa, err);
    case GK_ENCODE:
        break;
    }
    job.encoding = gk_encoding_of(gk_id_of(matrix->type), request->effort);
    GK_TRY(gk_cpu_open(host->instruction_set, 1, &job.backend, err));

    int status = gk_team_run(host, encode, &job, bands, weights * COST_OF_ENCODING, err);
    free(job.backend);
    return status;
}
