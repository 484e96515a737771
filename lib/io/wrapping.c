#include "io/wrapping.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/util.h"

bool gk_has_extension(const char *path, size_t length, const char *extension)
{
    size_t size = strlen(extension);

    return size <= length && strncasecmp(path + length - size, extension, size) == 0;
}

int gk_wrapping_of(const char *path, enum gk_wrapping *out, size_t *bare, struct gk_error *err)
{
    static const char *const refused[] = { ".tar.gz", ".tgz", ".xz", ".bz2", ".7z", ".lz4", ".rar" };
    static const struct {
        const char *extension;
        enum gk_wrapping wrapping;
    } known[] = { { ".tar.zst", GK_WRAP_TAR_ZSTD }, { ".tar", GK_WRAP_TAR }, { ".zip", GK_WRAP_ZIP },
                  { ".zst", GK_WRAP_ZSTD },         { ".gz", GK_WRAP_GZIP }, { "", GK_WRAP_NONE } };
    size_t length = strlen(path), i = 0;

    for (size_t r = 0; r < GK_COUNT(refused); r++)
        if (gk_has_extension(path, length, refused[r]))
            return gk_fail(err, GK_EUNSUPPORTED,
                           "%s: %s cannot be written; use .gguf.gz, .gguf.zst, .tar, .tar.zst or .zip", path,
                           refused[r]);
    while (!gk_has_extension(path, length, known[i].extension))
        i++;
    *out = known[i].wrapping;
    *bare = length - strlen(known[i].extension);
    return 0;
}
