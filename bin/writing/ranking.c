#include "writing/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/tool.h"
#include "writing/entry.h"

static bool is_comparable(const json_t *a, const json_t *b)
{
    return have_same_field(a, b, "reference") && have_same_field(a, b, "text_sha256") &&
           have_same_field(a, b, "context") && have_same_field(a, b, "tokens");
}

static int largest_first(const void *first, const void *second)
{
    const struct ranked *a = first, *b = second;

    if (a->is_projector != b->is_projector)
        return a->is_projector - b->is_projector;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : strcmp(a->name, b->name);
}

static bool beats(const struct ranked *a, const struct ranked *b)
{
    return a->bytes <= b->bytes && a->distance <= b->distance &&
           (a->bytes < b->bytes || a->distance < b->distance);
}

static const struct ranked *find_better(const struct ranking *ranking, const struct ranked *beaten)
{
    const struct ranked *best = NULL;

    for (const struct ranked *other = ranking->all; other < ranking->all + ranking->count; other++)
        if (other->score && beats(other, beaten) && (!best || other->distance <= best->distance))
            best = other;
    return best;
}

struct ranking rank_entries(const json_t *entries)
{
    size_t count = json_array_size(entries);
    struct ranking ranking = { .all = allocated(calloc(count + 1, sizeof *ranking.all)), .count = count };

    for (size_t i = count; i--;) {
        const json_t *entry = json_array_get(entries, i), *score = json_object_get(entry, "score");

        ranking.all[i] = (struct ranked){ entry, string_field(entry, "type"), .bytes = entry_bytes(entry),
                                          .is_projector = json_is_true(json_object_get(entry, "projector")) };
        if (!json_is_object(score))
            continue;
        if (!ranking.basis) {
            ranking.basis = score;
            ranking.is_embedding = json_object_get(score, "cosine_mean");
        }
        if (!is_comparable(score, ranking.basis)) {
            ranking.set_aside++;
            continue;
        }
        ranking.all[i].score = score;
        ranking.all[i].distance =
            ranking.is_embedding ? 1 - number_field(score, "cosine_mean") : number_field(score, "kl_mean");
    }
    qsort(ranking.all, count, sizeof *ranking.all, largest_first);
    for (size_t i = 0; i < count; i++)
        if (ranking.all[i].score)
            ranking.all[i].better = find_better(&ranking, &ranking.all[i]);
    return ranking;
}
