#include "run/compensations.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/imatrix/sum.h"

/* None is made ahead of its use while this much is held. */
#define MOST_HELD_BYTES ((size_t)384 << 20)

/* Matrices with one input are at most this far apart, and share. */
#define MOST_NEEDS_BETWEEN 16

enum need_state {
    UNMADE,
    BEING_MADE,
    MADE
};

struct place {
    void *bytes;
    size_t size;
};

struct need {
    struct gk_correlated_entry source;
    uint64_t slice;
    unsigned width;
    uint64_t rows_left;
    enum need_state state;
    struct place place;
};

static size_t count_needs(const struct gk_compensations *compensations)
{
    return compensations->needs.size / sizeof(struct need);
}

static struct need *need_at(const struct gk_compensations *compensations, size_t index)
{
    return (struct need *)compensations->needs.bytes + index;
}

static struct gk_compensation compensation_at(const struct need *need, void *bytes)
{
    return gk_compensation_at(bytes, (uint32_t)need->source.entry->cols, need->source.rank);
}

static bool is_same(const struct need *a, const struct need *b)
{
    return a->width == b->width && gk_imatrix_compare_files(a->source.imatrix, b->source.imatrix) == 0 &&
           gk_text_compare(a->source.entry->name, b->source.entry->name) == 0;
}

int gk_compensations_expect(struct gk_compensations *compensations, struct gk_correlated_entry source,
                            const struct gk_tensor *tensor, const struct gk_type *type, size_t *ticket,
                            struct gk_error *err)
{
    size_t count = count_needs(compensations), slices = tensor->shape[2];

    *ticket = GK_NO_TICKET;
    if (!source.rank)
        return 0;

    struct need need = { .source = source,
                         .width = gk_run_width(gk_encoding_of(gk_id_of(type), GK_EFFORT_DEFAULT).search),
                         .rows_left = tensor->rows / slices,
                         .place.size = gk_compensation_bytes((uint32_t)source.entry->cols, source.rank) };
    for (size_t end = count, looked = 0; end && looked < MOST_NEEDS_BETWEEN; looked++) {
        size_t first = end - 1 - need_at(compensations, end - 1)->slice;

        if (is_same(need_at(compensations, first), &need)) {
            for (size_t i = first; i < end; i++)
                need_at(compensations, i)->rows_left += need.rows_left;
            *ticket = first + 1;
            return 0;
        }
        end = first;
    }
    for (; need.slice < slices; need.slice++)
        gk_buffer_append(&compensations->needs, &need, sizeof need);
    *ticket = count + 1;
    return compensations->needs.failed ? gk_fail_memory(err) : 0;
}

/* The gains have the size of the moments' vectors, and are written only after those have been read. */
static int factor(const struct need *need, struct gk_compensation out, struct gk_error *err)
{
    struct gk_damped_moments moments;

    GK_TRY(gk_read_damped_moments(need->source, need->slice, (float *)out.gains, &moments, err));

    int status = gk_cpu_factor(&moments, need->width, &out, err);
    free(moments.importance);
    return status;
}

static int make(struct need *need, struct gk_worker *worker, struct gk_error *err)
{
    void *bytes = aligned_alloc(GK_STEP * sizeof(float), need->place.size);
    int status = bytes ? factor(need, compensation_at(need, bytes), err) : gk_fail_memory(err);

    if (!status && !worker->backend->keep) {
        need->place.bytes = bytes;
        return 0;
    }
    if (!status)
        status = worker->backend->keep(worker->slot, bytes, need->place.size, &need->place.bytes, err);
    free(bytes);
    return status;
}

/* Freeing memory waits for the whole device, so places are used again. These hold the lock. */
static void take_spare_place(struct gk_compensations *compensations, struct place *wanted)
{
    struct place *spare = (struct place *)compensations->spare.bytes;

    for (size_t i = 0, count = compensations->spare.size / sizeof *spare; !wanted->bytes && i < count; i++) {
        if (spare[i].size == wanted->size) {
            *wanted = spare[i];
            spare[i] = spare[count - 1];
            compensations->spare.size -= sizeof *spare;
        }
    }
}

static void drop(const struct gk_backend *backend, void *bytes)
{
    if (bytes && backend->keep)
        backend->drop(backend, bytes);
    else
        free(bytes);
}

static void retire(struct gk_compensations *compensations, struct need *need,
                   const struct gk_backend *backend)
{
    struct place *spare =
        backend->keep && need->place.bytes ? gk_buffer_extend(&compensations->spare, sizeof *spare) : NULL;

    if (spare)
        *spare = need->place;
    else
        drop(backend, need->place.bytes);
    need->place.bytes = NULL;
    need->state = UNMADE;
    compensations->held_bytes -= need->place.size;
}

static int make_unlocked(struct gk_compensations *compensations, struct need *need, struct gk_worker *worker,
                         struct gk_error *err)
{
    need->state = BEING_MADE;
    compensations->held_bytes += need->place.size;
    take_spare_place(compensations, &need->place);
    pthread_mutex_unlock(&compensations->lock);

    int status = make(need, worker, err);
    pthread_mutex_lock(&compensations->lock);
    need->state = MADE;
    if (status)
        retire(compensations, need, worker->backend);
    pthread_cond_broadcast(&compensations->made);
    return status;
}

/* NULL if there is none, or no room for it. */
static struct need *next_to_make(struct gk_compensations *compensations)
{
    for (; compensations->next < count_needs(compensations); compensations->next++) {
        struct need *need = need_at(compensations, compensations->next);

        if (need->state == UNMADE && need->rows_left) {
            if (compensations->held_bytes + need->place.size > MOST_HELD_BYTES)
                return NULL;
            compensations->next++;
            return need;
        }
    }
    return NULL;
}

/* One that fails ahead of its use is tried again then, so errors come in the job's order. */
static int await(struct gk_compensations *compensations, struct need *need, struct gk_worker *worker,
                 struct gk_error *err)
{
    while (need->state == BEING_MADE) {
        struct need *later = next_to_make(compensations);

        if (later)
            make_unlocked(compensations, later, worker, err);
        else
            pthread_cond_wait(&compensations->made, &compensations->lock);
    }
    return need->state == MADE ? 0 : make_unlocked(compensations, need, worker, err);
}

int gk_convert_compensated(struct gk_compensations *compensations, size_t ticket,
                           const struct gk_chunk *chunk, struct gk_worker *worker, struct gk_outcome *outcome,
                           struct gk_error *err)
{
    if (ticket == GK_NO_TICKET)
        return gk_chunk_convert(chunk, worker, outcome, err);

    uint64_t slice = chunk->window.row / gk_slice_rows(chunk->tensor) % chunk->tensor->shape[2];
    struct need *need = need_at(compensations, ticket - 1 + slice);
    pthread_mutex_lock(&compensations->lock);
    int status = await(compensations, need, worker, err);
    pthread_mutex_unlock(&compensations->lock);
    GK_TRY(status);

    struct gk_compensation compensation = compensation_at(need, need->place.bytes);
    struct gk_chunk compensated = *chunk;
    struct gk_encoding encoding = *chunk->task.encoding;
    encoding.with_importance = (struct gk_weighting){ 0 }; /* those importances are the true costs */
    compensated.task.encoding = &encoding;
    compensated.task.compensation = &compensation;
    status = gk_chunk_convert(&compensated, worker, outcome, err);

    pthread_mutex_lock(&compensations->lock);
    need->rows_left -= chunk->window.rows;
    if (!need->rows_left)
        retire(compensations, need, worker->backend);
    pthread_mutex_unlock(&compensations->lock);
    return status;
}

void gk_compensations_free(struct gk_compensations *compensations, const struct gk_device *device)
{
    for (size_t i = 0; i < count_needs(compensations); i++)
        drop(device->backend, need_at(compensations, i)->place.bytes);
    for (size_t i = 0; i < compensations->spare.size / sizeof(struct place); i++)
        drop(device->backend, ((struct place *)compensations->spare.bytes)[i].bytes);
    gk_buffer_free(&compensations->needs);
    gk_buffer_free(&compensations->spare);
    pthread_mutex_destroy(&compensations->lock);
    pthread_cond_destroy(&compensations->made);
}
