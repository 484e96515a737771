/* What an output's name says that it is wrapped in. */
#ifndef GK_IO_WRAPPING_H
#define GK_IO_WRAPPING_H

#include "ggufkit.h"

enum gk_wrapping {
    GK_WRAP_NONE,
    GK_WRAP_GZIP,
    GK_WRAP_ZSTD,
    GK_WRAP_TAR,
    GK_WRAP_TAR_ZSTD,
    GK_WRAP_ZIP
};

/* Whether it holds any number of files. */
static inline bool gk_is_archive(enum gk_wrapping wrapping)
{
    return wrapping == GK_WRAP_TAR || wrapping == GK_WRAP_TAR_ZSTD || wrapping == GK_WRAP_ZIP;
}

/* *BARE is the length of PATH without the extension that says so. Unwritable wrappings are refused. */
int gk_wrapping_of(const char *path, enum gk_wrapping *out, size_t *bare, struct gk_error *err);

/* Whether the first LENGTH bytes of PATH end so, in any case. */
bool gk_has_extension(const char *path, size_t length, const char *extension);

#endif
