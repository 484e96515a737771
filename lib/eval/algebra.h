/* Small symmetric matrices, on the host. Each function overwrites its N by N matrix with its result. */
#ifndef GK_EVAL_ALGEBRA_H
#define GK_EVAL_ALGEBRA_H

#include "ggufkit.h"

/* With A + RIDGE I = L L', the result is the inverse of L. */
int gk_whiten(float *matrix, size_t n, double ridge, struct gk_error *err);

/* The result's rows are the unit eigenvectors, in the order of VALUES, which is from the largest down. */
int gk_diagonalize(float *matrix, size_t n, double *values, struct gk_error *err);

#endif
