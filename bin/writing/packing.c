/* This is bin packing. Putting the largest load first in the first pass that has room can take a pass too
 * many, so a search then tries for one fewer, until it fails or has run for some milliseconds. */
#include "writing/packing.h"

#include <stdlib.h>

#include "common/tool.h"

#define MOST_STEPS 20000000

struct search {
    const struct load *loads;
    size_t count, passes;
    uint64_t budget, *filled; /* for each pass */
    size_t *chosen;           /* for each load */
    size_t steps;
};

static int largest_first(const void *first, const void *second)
{
    const struct load *a = first, *b = second;

    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : (a->pass > b->pass) - (a->pass < b->pass);
}

/* The first pass from FIRST on that has room, or the count of passes. Empty ones are all alike. */
static size_t find_room(struct search *search, size_t first, uint64_t bytes)
{
    for (size_t pass = first; pass < search->passes && (!pass || search->filled[pass - 1]); pass++) {
        search->steps++;
        if (bytes <= search->budget - search->filled[pass])
            return pass;
    }
    return search->passes;
}

static bool place_all(struct search *search)
{
    size_t next = 0, first = 0;

    for (size_t pass = 0; pass < search->passes; pass++)
        search->filled[pass] = 0;
    while (next < search->count) {
        size_t pass = find_room(search, first, search->loads[next].bytes);

        if (pass < search->passes) {
            search->filled[pass] += search->loads[next].bytes;
            search->chosen[next++] = pass;
            first = 0;
            continue;
        }
        if (!next-- || ++search->steps > MOST_STEPS)
            return false;
        search->filled[search->chosen[next]] -= search->loads[next].bytes;
        first = search->chosen[next] + 1;
    }
    return true;
}

size_t pack_loads(struct load *loads, size_t count, uint64_t budget, size_t earlier)
{
    struct search search = { .loads = loads,
                             .count = count,
                             .passes = count,
                             .budget = budget,
                             .filled = allocated(calloc(count + 1, sizeof(uint64_t))),
                             .chosen = allocated(calloc(count + 1, sizeof(size_t))) };
    uint64_t total = 0;
    size_t used = 0;

    for (size_t i = 0; i < count; i++)
        total += loads[i].bytes;
    qsort(loads, count, sizeof *loads, largest_first);
    while (search.passes > (total - 1) / budget && place_all(&search)) {
        used = 0;
        for (size_t i = 0; i < count; i++) {
            *loads[i].pass = earlier + 1 + search.chosen[i];
            used = search.chosen[i] < used ? used : search.chosen[i] + 1;
        }
        search.passes = used - 1;
    }
    free(search.filled);
    free(search.chosen);
    return earlier + used;
}
