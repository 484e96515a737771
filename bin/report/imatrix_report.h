/* An importance matrix or a calibration file: what text it is from, and how much of a model it covers. */
#ifndef IMATRIX_REPORT_H
#define IMATRIX_REPORT_H

#include <ggufkit.h>
#include <jansson.h>

/* *OUT is the "imatrix" object of gguf-info(1), or NULL if FILE is no imatrix. */
int survey_imatrix(const struct gk_model *file, json_t **out, struct gk_error *err);
void print_imatrix(const json_t *survey);

#endif
