/* A card's entries from the largest down and then any projectors, with the scores that can be compared. */
#ifndef WRITING_RANKING_H
#define WRITING_RANKING_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct ranked {
    const json_t *entry;
    const char *name;
    uint64_t bytes;
    bool is_projector;
    const json_t *score;         /* NULL if it has none on the ranking's basis */
    double distance;             /* its mean KL divergence, or 1 less its mean cosine */
    const struct ranked *better; /* the closest to the original of those that beat it, or NULL */
};

struct ranking {
    struct ranked *all; /* to be freed */
    size_t count;
    const json_t *basis; /* the last score, whose text and reference the others share; or NULL */
    bool is_embedding;
    size_t set_aside; /* scores on another basis */
};

struct ranking rank_entries(const json_t *entries);

#endif
