#include "eval/algebra.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

/* An element beside the diagonal counts as zero below this share of the largest on it. */
#define NEGLIGIBLE 1e-10
#define MOST_SWEEPS_A_VALUE 30

/* Row operations are done on both, so the second, which starts as the identity, records them. */
struct system {
    size_t n;
    double *a, *record;
    double *spare; /* two rows */
};

static int begin(struct system *system, const float *matrix, size_t n, struct gk_error *err)
{
    double *a = calloc(2 * n * (n + 1), sizeof *a);

    if (!a)
        return gk_fail_memory(err);
    *system = (struct system){ n, a, a + n * n, a + 2 * n * n };
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++)
            a[i * n + j] = ((double)matrix[i * n + j] + matrix[j * n + i]) / 2;
        system->record[i * n + i] = 1;
    }
    return 0;
}

static void add_multiple(double *restrict to, const double *restrict from, double factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Of ROWS rows that are STRIDE apart. Taking four at a time saves most of the loads and stores of TO. */
static void add_multiples(double *restrict to, const double *restrict from, size_t stride,
                          const double *factors, size_t rows, size_t count)
{
    for (; rows >= 4; rows -= 4, from += 4 * stride, factors += 4)
        for (size_t i = 0; i < count; i++)
            to[i] += factors[0] * from[i] + factors[1] * from[stride + i] +
                     factors[2] * from[2 * stride + i] + factors[3] * from[3 * stride + i];
    for (size_t row = 0; row < rows; row++)
        add_multiple(to, from + row * stride, factors[row], count);
}

/* Each row is cleared in turn by the finished rows above it, so that only it is written. */
int gk_whiten(float *matrix, size_t n, double ridge, struct gk_error *err)
{
    struct system system;

    GK_TRY(begin(&system, matrix, n, err));

    double *inverses = system.spare, *factors = system.spare + n;
    for (size_t i = 0; i < n; i++) {
        double *row = system.a + i * n, *recorded = system.record + i * n;

        for (size_t above = 0; above < i; above++)
            factors[above] = -system.a[above * n + i] * inverses[above];
        add_multiples(row + i, system.a + i, n, factors, i, n - i);
        /* The record is zero beyond its diagonal. */
        for (size_t above = 0; above < i; above += 4)
            add_multiples(recorded, system.record + above * n, n, factors + above, GK_MIN(4, i - above),
                          GK_MIN(above + 4, i));

        /* Only rounding makes it less than the ridge, and then that direction is noise. */
        double pivot = row[i] + ridge;
        inverses[i] = pivot > ridge / 2 ? 1 / pivot : 0;

        double scale = sqrt(inverses[i]);
        for (size_t j = 0; j < n; j++)
            matrix[i * n + j] = (float)(recorded[j] * scale);
    }
    free(system.a);
    return 0;
}

/* A Householder reflection, which clears row I beyond the element after its diagonal one. */
static void reflect(const struct system *system, size_t i)
{
    size_t n = system->n, size = n - i - 1;
    double *v = system->a + i * n + i + 1, *rest = v + n, *w = system->spare,
           *recorded = system->record + (i + 1) * n;
    double length = copysign(sqrt(dot(v, v, size)), v[0]);

    if (fabs(length) < 1e-30)
        return;
    v[0] += length;

    double beta = 1 / (length * v[0]);
    memset(w, 0, n * sizeof *w);
    for (size_t j = 0; j < size; j++)
        add_multiple(w, rest + j * n, beta * v[j], size);
    add_multiple(w, v, -beta * dot(w, v, size) / 2, size);
    for (size_t j = 0; j < size; j++) {
        add_multiple(rest + j * n, w, -v[j], size);
        add_multiple(rest + j * n, v, -w[j], size);
    }
    memset(w, 0, n * sizeof *w);
    for (size_t j = 0; j < size; j++)
        add_multiple(w, recorded + j * n, beta * v[j], n);
    for (size_t j = 0; j < size; j++)
        add_multiple(recorded + j * n, w, -v[j], n);
    v[0] = -length;
}

static void rotate_rows(double *restrict upper, double *restrict lower, double c, double s, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double x = upper[i], y = lower[i];

        upper[i] = c * x + s * y;
        lower[i] = c * y - s * x;
    }
}

/* One implicit QR step with Wilkinson's shift, on rows FIRST to LAST of a tridiagonal matrix. */
static void sweep(const struct system *system, double *diagonal, double *beside, size_t first, size_t last)
{
    double half_gap = (diagonal[last - 1] - diagonal[last]) / 2, corner = beside[last - 1];
    double shift =
        diagonal[last] - corner * corner / (half_gap + copysign(hypot(half_gap, corner), half_gap));
    double x = diagonal[first] - shift, bulge = beside[first];

    for (size_t i = first; i < last; i++) {
        double r = hypot(x, bulge), c = r > 0 ? x / r : 1, s = r > 0 ? bulge / r : 0;
        double a = diagonal[i], b = beside[i], d = diagonal[i + 1];

        if (i > first)
            beside[i - 1] = r;
        diagonal[i] = c * c * a + 2 * c * s * b + s * s * d;
        diagonal[i + 1] = a + d - diagonal[i];
        x = beside[i] = c * s * (d - a) + (c * c - s * s) * b;
        if (i + 1 < last) {
            bulge = s * beside[i + 1];
            beside[i + 1] *= c;
        }
        rotate_rows(system->record + i * system->n, system->record + (i + 1) * system->n, c, s, system->n);
    }
}

static void converge(const struct system *system, double *diagonal, double *beside)
{
    double negligible = 0;

    for (size_t i = 0; i < system->n; i++)
        negligible = fmax(negligible, NEGLIGIBLE * fabs(diagonal[i]));
    for (size_t last = system->n - 1, sweeps = 0; last > 0 && sweeps < MOST_SWEEPS_A_VALUE * system->n;) {
        size_t first = last;

        while (first > 0 && fabs(beside[first - 1]) > negligible)
            first--;
        if (first == last) {
            last--;
        } else {
            sweep(system, diagonal, beside, first, last);
            sweeps++;
        }
    }
}

int gk_diagonalize(float *matrix, size_t n, double *values, struct gk_error *err)
{
    struct system system;

    GK_TRY(begin(&system, matrix, n, err));
    for (size_t i = 0; i + 2 < n; i++)
        reflect(&system, i);

    double *diagonal = system.spare, *beside = system.spare + n;
    for (size_t i = 0; i < n; i++) {
        diagonal[i] = system.a[i * n + i];
        beside[i] = i + 1 < n ? system.a[i * n + i + 1] : 0;
    }
    converge(&system, diagonal, beside);
    for (size_t place = 0; place < n; place++) {
        size_t largest = 0;

        for (size_t i = 1; i < n; i++)
            largest = diagonal[i] > diagonal[largest] ? i : largest;
        values[place] = diagonal[largest];
        diagonal[largest] = -INFINITY;
        for (size_t j = 0; j < n; j++)
            matrix[place * n + j] = (float)system.record[largest * n + j];
    }
    free(system.a);
    return 0;
}
