#include "convert/sums.h"

#include <stdlib.h>

#include "base/error.h"

#define MOST_EARLY 1024

int gk_sums_init(struct gk_sums *sums, const struct gk_output_tensors *outputs, struct gk_error *err)
{
    size_t count =
        outputs->group_count ? (size_t)(outputs->groups[outputs->group_count - 1].end - outputs->all) : 0;

    *sums = (struct gk_sums){ .outputs = outputs->all,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .moved = PTHREAD_COND_INITIALIZER,
                              .added = calloc(count + 1, sizeof *sums->added),
                              .early = malloc(MOST_EARLY * sizeof *sums->early) };
    return sums->added && sums->early ? 0 : gk_fail_memory(err);
}

void gk_sums_free(struct gk_sums *sums)
{
    free(sums->added);
    free(sums->early);
}

static bool is_next(const struct gk_sums *sums, const struct gk_chunk_sums *chunk)
{
    return sums->added[chunk->first - sums->outputs] == chunk->start;
}

static void add(struct gk_sums *sums, const struct gk_chunk_sums *chunk)
{
    for (struct gk_output_tensor *output = chunk->first; output < chunk->end; output++) {
        gk_add_distance(&output->result->distance, chunk->distance);
        output->result->unweighted_blocks += chunk->unweighted_blocks;
    }
    sums->added[chunk->first - sums->outputs] += chunk->weights;
}

/* Returns whether there was one. */
static bool add_one_that_was_early(struct gk_sums *sums)
{
    for (struct gk_chunk_sums *chunk = sums->early; chunk < sums->early + sums->early_count; chunk++) {
        if (is_next(sums, chunk)) {
            add(sums, chunk);
            *chunk = sums->early[--sums->early_count];
            return true;
        }
    }
    return false;
}

void gk_sums_add(struct gk_sums *sums, struct gk_chunk_sums chunk)
{
    pthread_mutex_lock(&sums->lock);
    while (!is_next(sums, &chunk) && sums->early_count == MOST_EARLY && !sums->abandoned)
        pthread_cond_wait(&sums->moved, &sums->lock);
    if (is_next(sums, &chunk)) {
        add(sums, &chunk);
        while (add_one_that_was_early(sums))
            continue;
        pthread_cond_broadcast(&sums->moved);
    } else if (sums->early_count < MOST_EARLY) {
        sums->early[sums->early_count++] = chunk;
    }
    pthread_mutex_unlock(&sums->lock);
}

void gk_sums_abandon(struct gk_sums *sums)
{
    pthread_mutex_lock(&sums->lock);
    sums->abandoned = true;
    pthread_cond_broadcast(&sums->moved);
    pthread_mutex_unlock(&sums->lock);
}
