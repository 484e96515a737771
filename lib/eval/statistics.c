#include "eval/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

static int by_distance(const void *a, const void *b)
{
    return GK_COMPARE(((const struct gk_sample *)a)->distance, ((const struct gk_sample *)b)->distance);
}

static double percentile(const struct gk_sample *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1);
    size_t below = (size_t)place, above = GK_MIN(below + 1, count - 1);

    return sorted[below].distance +
           (place - (double)below) * (sorted[above].distance - sorted[below].distance);
}

int gk_summarize_samples(struct gk_sample *samples, size_t count, size_t run, struct gk_score *out,
                         struct gk_error *err)
{
    double distance = 0, surprise = 0, same_top = 0, deviation = 0, n = (double)count;

    *out = (struct gk_score){ .runs = GK_MAX(count / run, 1) };
    out->run_means = calloc(out->runs, sizeof *out->run_means);
    if (!out->run_means)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        distance += samples[i].distance;
        surprise += samples[i].surprise;
        same_top += samples[i].has_same_top;
        out->run_means[i * out->runs / count] += samples[i].distance * (double)out->runs / n;
    }
    out->mean = distance / n;
    out->perplexity = exp(surprise / n);
    out->same_top = same_top / n;
    for (size_t i = 0; i < count; i++)
        deviation += pow(samples[i].distance - out->mean, 2);
    out->error = count > 1 ? sqrt(deviation / (n - 1) / n) : out->mean;
    qsort(samples, count, sizeof *samples, by_distance);
    out->p99 = percentile(samples, count, 0.99);
    out->most = samples[count - 1].distance;
    return 0;
}

/* Student's t at 5%, two-sided. The fit is within 2% from 2 degrees of freedom on. */
static double critical_t(double freedom)
{
    return 1.96 + 2.4 / freedom + 1.6 / pow(freedom, 2) + 5.8 / pow(freedom, 3);
}

/* A paired test: hard tokens are hard for both files, so their difference is known far better than either. */
bool gk_scores_differ(const struct gk_score *a, const struct gk_score *b)
{
    double n = (double)a->runs, difference = a->mean - b->mean, deviation = 0;

    for (size_t i = 0; i < a->runs; i++)
        deviation += pow(a->run_means[i] - b->run_means[i] - difference, 2);
    return a->runs > 2 && fabs(difference) > critical_t(n - 1) * sqrt(deviation / (n - 1) / n);
}
