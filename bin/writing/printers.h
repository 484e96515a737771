/* The text of each side file. PATH is where it will be, since outputs are named from there. */
#ifndef WRITING_PRINTERS_H
#define WRITING_PRINTERS_H

#include <jansson.h>
#include <stdio.h>

#include "report/plan_report.h"

void print_manifest(FILE *out, const char *path, json_t *options, const struct plan_report *report);
void print_checksums(FILE *out, const char *path, const struct plan_report *report);
void print_card(FILE *out, const char *path, const struct plan_report *report);

#endif
