/* Numbers in text, read alike in every locale. */
#ifndef GK_BASE_NUMBER_H
#define GK_BASE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* These read the number that TEXT starts with, and return what follows it. They return NULL if there is
 * none, or if it is too large or not finite. */
const char *gk_scan_unsigned(const char *text, uint64_t *out);
const char *gk_scan_real(const char *text, double *out);

/* Whether all of TEXT is such a number. */
bool gk_parse_unsigned(const char *text, uint64_t most, uint64_t *out);
bool gk_parse_real(const char *text, double *out);
bool gk_parse_f32(const char *text, float *out);

#endif
