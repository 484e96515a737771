/* Several imatrices of one model, read as one in which each counts by its tokens. */
#ifndef GK_FORMAT_IMATRIX_SUM_H
#define GK_FORMAT_IMATRIX_SUM_H

#include "format/imatrix/imatrix.h"

/* A file that is named twice counts once. */
int gk_imatrix_open_sum(const char *const *paths, size_t count, struct gk_imatrix **out,
                        struct gk_error *err);

/* Orders imatrices by which files on the disk they stand for. */
int gk_imatrix_compare_files(const struct gk_imatrix *a, const struct gk_imatrix *b);

bool gk_imatrix_has_file(const struct gk_imatrix *imatrix, const struct stat *file);

#endif
