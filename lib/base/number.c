#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

const char *gk_scan_unsigned(const char *text, uint64_t *out)
{
    char *end;

    errno = 0;
    *out = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

const char *gk_scan_real(const char *text, double *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;

    if (!plain)
        return NULL;
    *out = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && isfinite(*out) ? end : NULL;
}

bool gk_parse_unsigned(const char *text, uint64_t most, uint64_t *out)
{
    const char *end = gk_scan_unsigned(text, out);

    return end && !*end && *out <= most;
}

bool gk_parse_real(const char *text, double *out)
{
    const char *end = gk_scan_real(text, out);

    return end && !*end;
}

bool gk_parse_f32(const char *text, float *out)
{
    double wide;

    if (!gk_parse_real(text, &wide))
        return false;
    *out = (float)wide;
    return isfinite(*out);
}
