/* The section of a model card: a table of the outputs, and their entries in a comment for later runs. */
#ifndef WRITING_CARD_H
#define WRITING_CARD_H

#include <stdio.h>

#include "writing/ranking.h"
#include "writing/section.h"

/* A new array of its entries. */
json_t *read_card(struct section section);

/* PLOT is the name of the picture beside it, or NULL. */
void print_card(FILE *out, json_t *entries, const struct ranking *ranking, const char *plot);

#endif
