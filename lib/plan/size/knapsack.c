/* Dynamic programming over the bytes spent beyond the smallest candidates, in buckets.
 *
 * Rivals within a bucket differ in bytes, so they are compared at the price of a byte that the whole budget
 * implies. That keeps the result near the best even where buckets are larger than tensors. */
#include "plan/size/knapsack.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

#define MOST_CELLS ((size_t)1 << 22)
#define LEAST_BUCKETS 256
#define MOST_BUCKETS 16384

struct state {
    uint64_t spent;
    double harm; /* infinite while the bucket is empty */
};

static uint64_t extra_bytes(const struct gk_choice *choice, size_t n)
{
    return choice->candidates[n].bytes - choice->candidates[0].bytes;
}

static uint64_t spent_at(const struct gk_choices *choices, double price)
{
    uint64_t spent = 0;

    for (const struct gk_choice *choice = choices->all; choice < choices->all + choices->count; choice++) {
        size_t best = 0;

        for (size_t n = 1; n < choice->count; n++)
            if (choice->candidates[n].harm + price * (double)extra_bytes(choice, n) <
                choice->candidates[best].harm + price * (double)extra_bytes(choice, best))
                best = n;
        spent += extra_bytes(choice, best);
    }
    return spent;
}

static double price_of_a_byte(const struct gk_choices *choices, uint64_t spare)
{
    double low = 0x1p-200, high = 0x1p200;

    for (int step = 0; step < 32; step++) {
        double middle = sqrt(low * high);

        *(spent_at(choices, middle) > spare ? &low : &high) = middle;
    }
    return high;
}

struct table {
    uint64_t spare, width;
    size_t buckets;
    double price;
    struct state *before, *after;
    uint8_t *picks; /* [choice][bucket] */
};

static void add_choice(struct table *table, const struct gk_choice *choice, uint8_t *picks)
{
    struct state *before = table->after, *after = table->before;

    for (size_t b = 0; b < table->buckets; b++)
        after[b] = (struct state){ 0, INFINITY };
    for (const struct state *from = before; from < before + table->buckets; from++) {
        for (size_t n = 0; isfinite(from->harm) && n < choice->count; n++) {
            struct state next = { from->spent + extra_bytes(choice, n),
                                  from->harm + choice->candidates[n].harm };

            if (next.spent > table->spare)
                break;

            size_t b = next.spent / table->width;
            if (next.harm + table->price * ((double)next.spent - (double)after[b].spent) < after[b].harm) {
                after[b] = next;
                picks[b] = (uint8_t)n;
            }
        }
    }
    table->before = before;
    table->after = after;
}

static uint64_t best_spent(const struct table *table, uint64_t least)
{
    const struct state *best = NULL;

    for (size_t b = table->buckets; b--;) {
        const struct state *state = &table->after[b];

        if (isfinite(state->harm) && (!best || (state->spent >= least && state->harm < best->harm)))
            best = state;
    }
    return best ? best->spent : 0;
}

int gk_knapsack_solve(const struct gk_choices *choices, uint64_t least, uint64_t most, uint8_t *picks,
                      struct gk_error *err)
{
    uint64_t smallest = 0;

    for (size_t i = 0; i < choices->count; i++)
        smallest += choices->all[i].candidates[0].bytes;

    size_t buckets = GK_MIN(GK_MAX(MOST_CELLS / (choices->count + 1), LEAST_BUCKETS), MOST_BUCKETS);
    struct table table = { .spare = most - smallest,
                           .width = (most - smallest) / buckets + 1,
                           .buckets = buckets,
                           .price = price_of_a_byte(choices, most - smallest),
                           .before = calloc(buckets, sizeof(struct state)),
                           .after = calloc(buckets, sizeof(struct state)),
                           .picks = calloc(choices->count + 1, buckets) };
    int status = table.before && table.after && table.picks ? 0 : gk_fail_memory(err);

    if (!status) {
        for (size_t b = 1; b < buckets; b++)
            table.after[b].harm = INFINITY;
        for (size_t i = 0; i < choices->count; i++)
            add_choice(&table, &choices->all[i], table.picks + i * buckets);

        uint64_t spent = best_spent(&table, least - GK_MIN(least, smallest));
        for (size_t i = choices->count; i--;) {
            picks[i] = table.picks[i * buckets + spent / table.width];
            spent -= extra_bytes(&choices->all[i], picks[i]);
        }
    }
    free(table.before);
    free(table.after);
    free(table.picks);
    return status;
}
