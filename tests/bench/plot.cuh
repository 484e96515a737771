/* Lines on logarithmic axes, as SVG. */
#ifndef BENCH_PLOT_CUH
#define BENCH_PLOT_CUH

#include <initializer_list>
#include <math.h>

#include "gpu.cuh"

class log_plot
{
    static constexpr double LEFT = 60, RIGHT = 520, TOP = 40, BOTTOM = 380, LEAST_Y = 10, MOST_Y = 5000;

    const char *path;
    FILE *file;
    const uint32_t *xs;
    size_t count, lines = 0;

    double across(size_t n) const
    {
        return LEFT + (RIGHT - LEFT) * log((double)xs[n] / xs[0]) / log((double)xs[count - 1] / xs[0]);
    }

    static double up(double y)
    {
        return BOTTOM - (BOTTOM - TOP) * log(y / LEAST_Y) / log(MOST_Y / LEAST_Y);
    }

  public:
    /* There are at least two X_VALUES, and they ascend. */
    log_plot(const char *to, const char *title, const char *x_name, const uint32_t *x_values, size_t x_count)
        : path(to), file(fopen(to, "w")), xs(x_values), count(x_count)
    {
        if (!file)
            err(2, "%s", path);
        fprintf(file,
                "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 740 430' font-family='sans-serif' "
                "font-size='13'>\n"
                "<rect width='740' height='430' fill='white'/>\n"
                "<text x='%g' y='24' font-weight='bold'>%s</text>\n"
                "<text x='%g' y='420' text-anchor='middle'>%s</text>\n",
                LEFT, title, (LEFT + RIGHT) / 2, x_name);
        for (double y : { 10, 20, 50, 100, 200, 500, 1000, 2000, 5000 })
            fprintf(
                file,
                "<path d='M%g %.1fH%g' stroke='#ddd'/><text x='%g' y='%.1f' text-anchor='end'>%g</text>\n",
                LEFT, up(y), RIGHT, LEFT - 8, up(y) + 4, y);
        for (size_t n = 0; n < count; n++)
            fprintf(
                file,
                "<path d='M%.1f %gV%g' stroke='#ddd'/><text x='%.1f' y='%g' text-anchor='middle'>%u</text>\n",
                across(n), TOP, BOTTOM, across(n), BOTTOM + 18, xs[n]);
    }

    void add_line(const char *name, const char *colour, const double *ys)
    {
        double legend = TOP + 10 + 22 * (double)lines++;

        fprintf(file, "<path fill='none' stroke-width='2' stroke='%s' d='M%g %gh24", colour, RIGHT + 20,
                legend);
        for (size_t n = 0; n < count; n++)
            fprintf(file, " %c%.1f %.1f", n ? 'L' : 'M', across(n), up(ys[n]));
        fprintf(file, "'/><text x='%g' y='%g'>%s</text>\n", RIGHT + 52, legend + 4, name);
    }

    void finish()
    {
        if (fputs("</svg>\n", file) < 0 || fclose(file))
            err(2, "%s", path);
    }
};

#endif
