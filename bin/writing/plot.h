/* A card's picture: each file's distance from the original against its size, as SVG. */
#ifndef WRITING_PLOT_H
#define WRITING_PLOT_H

#include <stdio.h>

#include "writing/ranking.h"

/* Whether TEXT starts as print_plot's does. */
bool is_plot(const char *text);

bool has_points(const struct ranking *ranking);
void print_plot(FILE *out, const struct ranking *ranking);

#endif
