#include "writing/plot.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/tool.h"

#define START "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"gguf-convert\""
#define INK "#1f5fa8"
#define BEATEN_INK "#b3541e"

/* Below this a file is its reference but for rounding, and has no place on a logarithmic axis. */
#define LEAST_DISTANCE 1e-6

enum {
    WIDTH = 800,
    HEIGHT = 540,
    LEFT = 76,
    RIGHT = WIDTH - 24,
    TOP = 20,
    BOTTOM = HEIGHT - 56,
    RADIUS = 4,
    LETTER_WIDTH = 7,
    LINE_HEIGHT = 12,
    FARTHEST_LABEL = 6 /* in lines */
};

struct range {
    double low, high;
};

struct axes {
    struct range gigabytes, decades;
};

struct box {
    double left, top, right, bottom;
};

bool is_plot(const char *text)
{
    return strncmp(text, START, strlen(START)) == 0;
}

static bool is_point(const struct ranked *row)
{
    return row->score && row->distance >= LEAST_DISTANCE;
}

bool has_points(const struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->count; i++)
        if (is_point(&ranking->all[i]))
            return true;
    return false;
}

static struct range including(struct range range, double value)
{
    return (struct range){ fmin(range.low, value), fmax(range.high, value) };
}

static struct range padded(struct range range, double least)
{
    double margin = fmax((range.high - range.low) / 12, least);

    return (struct range){ range.low - margin, range.high + margin };
}

static struct axes find_axes(const struct ranking *ranking)
{
    struct range sizes = { INFINITY, -INFINITY }, decades = sizes;

    for (const struct ranked *row = ranking->all; row < ranking->all + ranking->count; row++) {
        if (is_point(row)) {
            sizes = including(sizes, (double)row->bytes / 1e9);
            decades = including(decades, log10(row->distance));
        }
    }
    return (struct axes){ padded(sizes, fmax(sizes.high / 50, 1e-9)), padded(decades, 0.3) };
}

static double x_of(struct axes axes, double gigabytes)
{
    return LEFT +
           (RIGHT - LEFT) * (gigabytes - axes.gigabytes.low) / (axes.gigabytes.high - axes.gigabytes.low);
}

static double y_of(struct axes axes, double distance)
{
    return BOTTOM -
           (BOTTOM - TOP) * (log10(distance) - axes.decades.low) / (axes.decades.high - axes.decades.low);
}

static struct box box_of_point(struct axes axes, const struct ranked *row)
{
    double x = x_of(axes, (double)row->bytes / 1e9), y = y_of(axes, row->distance);

    return (struct box){ x - RADIUS, y - RADIUS, x + RADIUS, y + RADIUS };
}

static void print_grid(FILE *out, struct axes axes)
{
    static const double round_numbers[] = { 1, 2, 5 };
    double span = axes.gigabytes.high - axes.gigabytes.low, step = pow(10, floor(log10(span / 2)));

    step *= span / step > 10 ? 2 : span / step < 4 ? 0.5 : 1;
    for (long tick = lround(ceil(axes.gigabytes.low / step)); (double)tick * step <= axes.gigabytes.high;
         tick++) {
        double x = x_of(axes, (double)tick * step);

        fprintf(out, "<path d=\"M%.1f %dV%d\" stroke=\"#e4e4e4\"/>", x, TOP, BOTTOM);
        fprintf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>\n", x, BOTTOM + 18,
                (double)tick * step);
    }
    for (long decade = lround(floor(axes.decades.low)); (double)decade <= axes.decades.high; decade++) {
        for (size_t i = 0; i < sizeof round_numbers / sizeof *round_numbers; i++) {
            double value = round_numbers[i] * pow(10, (double)decade), y = y_of(axes, value);

            if (y < TOP || y > BOTTOM)
                continue;
            fprintf(out, "<path d=\"M%d %.1fH%d\" stroke=\"#e4e4e4\"/>", LEFT, y, RIGHT);
            fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n", LEFT - 6, y + 4, value);
        }
    }
}

static void print_frame(FILE *out, const struct ranking *ranking)
{
    fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#888\"/>\n", LEFT,
            TOP, RIGHT - LEFT, BOTTOM - TOP);
    fprintf(out,
            "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\" font-size=\"13\">Size in GB (a hollow point is "
            "beaten by a smaller file)</text>\n",
            (LEFT + RIGHT) / 2, HEIGHT - 14);
    fprintf(
        out,
        "<text transform=\"translate(18 %d) rotate(-90)\" text-anchor=\"middle\" font-size=\"13\">%s (lower "
        "is better)</text>\n",
        (TOP + BOTTOM) / 2, ranking->is_embedding ? "1 less the mean cosine" : "Mean KL divergence");
}

/* Through the files that no smaller one beats. */
static void print_front(FILE *out, const struct ranking *ranking, struct axes axes)
{
    fputs("<polyline fill=\"none\" stroke=\"" INK "\" stroke-opacity=\"0.35\" points=\"", out);
    for (const struct ranked *row = ranking->all; row < ranking->all + ranking->count; row++)
        if (is_point(row) && !row->better)
            fprintf(out, "%.1f,%.1f ", x_of(axes, (double)row->bytes / 1e9), y_of(axes, row->distance));
    fputs("\"/>\n", out);
}

static bool is_free(struct box box, const struct box *taken, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (box.left < taken[i].right && taken[i].left < box.right && box.top < taken[i].bottom &&
            taken[i].top < box.bottom)
            return false;
    return box.left >= LEFT && box.right <= RIGHT && box.top >= TOP && box.bottom <= BOTTOM;
}

/* The points fall from left to right, so there is most room above on the right, and below on the left. */
static struct box place_label(struct box point, const char *name, const struct box *taken, size_t count)
{
    double width = LETTER_WIDTH * (double)strlen(name), middle = point.top + RADIUS;
    struct box label = { 0 };

    for (int attempt = 0; attempt <= 2 * FARTHEST_LABEL; attempt++) {
        int lines = attempt / 2, side = attempt % 2 ? -1 : 1;
        double gap = RADIUS + lines * LINE_HEIGHT / 2.0,
               left = side > 0 ? point.right + gap : point.left - gap - width;
        double top = middle - LINE_HEIGHT / 2.0 - side * (lines * LINE_HEIGHT + RADIUS);

        label = (struct box){ left, top, left + width, top + LINE_HEIGHT };
        if (is_free(label, taken, count))
            break;
    }
    return label;
}

static void print_point(FILE *out, const struct ranked *row, struct box point, struct box label)
{
    const char *ink = row->better ? BEATEN_INK : INK;
    double x = point.left + RADIUS, y = point.top + RADIUS, near = label.left > x ? label.left : label.right;
    double middle = (label.top + label.bottom) / 2;

    if (fabs(middle - y) > LINE_HEIGHT)
        fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"#999\"/>", x, y, near, middle);
    fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" stroke=\"%s\" fill=\"%s\"/>", x, y, RADIUS, ink,
            row->better ? "white" : ink);
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">", near, middle + 4,
            label.left > x ? "start" : "end", ink);
    for (const unsigned char *c = (const unsigned char *)row->name; *c; c++)
        fputc(isalnum(*c) || strchr("._+-", *c) ? *c : '?', out);
    fputs("</text>\n", out);
}

void print_plot(FILE *out, const struct ranking *ranking)
{
    const struct ranked *end = ranking->all + ranking->count;
    struct box *taken = allocated(calloc(2 * ranking->count + 1, sizeof *taken));
    struct axes axes = find_axes(ranking);
    size_t count = 0;

    fprintf(out,
            START
            " viewBox=\"0 0 %d %d\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\" font-size=\"11\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT);
    print_grid(out, axes);
    print_frame(out, ranking);
    print_front(out, ranking, axes);
    for (const struct ranked *row = ranking->all; row < end; row++)
        if (is_point(row))
            taken[count++] = box_of_point(axes, row);
    for (const struct ranked *row = ranking->all; row < end; row++) {
        if (!is_point(row))
            continue;
        taken[count] = place_label(box_of_point(axes, row), row->name, taken, count);
        print_point(out, row, box_of_point(axes, row), taken[count++]);
    }
    fputs("</svg>\n", out);
    free(taken);
}
