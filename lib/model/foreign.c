/* Naming what users get when they expected a GGUF file. */
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/util.h"
#include "model/header.h"

#define LEGACY "a legacy GGML file from before GGUF; convert the model again from its source"
#define UNPACK "; unpack it first"

static const struct {
    size_t at;
    const char *signature;
    const char *what;
} signatures[] = {
    { 0, "version https://git-lfs", "a Git LFS pointer; fetch the model itself with 'git lfs pull'" },
    { 0, "tjgg", LEGACY },
    { 0, "fmgg", LEGACY },
    { 0, "lmgg", LEGACY },
    { 0, "algg", LEGACY },
    { 0, "\x1f\x8b", "compressed with gzip" UNPACK },
    { 0, "\x28\xb5\x2f\xfd", "compressed with zstd" UNPACK },
    { 1, "\x2a\x4d\x18", "compressed with zstd" UNPACK },
    { 0, "\3757zXZ", "compressed with xz" UNPACK },
    { 0, "PK\3\4", "a zip archive or a PyTorch checkpoint; unpack or convert it first" },
    { 257, "ustar", "a tar archive" UNPACK },
    { 8, "{\"", "a safetensors file; bring it to GGUF with llama.cpp's convert_hf_to_gguf.py" },
};

static bool is_web_page(struct gk_text start)
{
    for (size_t at = 0; at + strlen("<!doctype html") <= start.size; at++)
        if (!strncasecmp(start.bytes + at, "<!doctype html", strlen("<!doctype html")) ||
            !strncasecmp(start.bytes + at, "<html", strlen("<html")))
            return true;
    return false;
}

static const char *describe(struct gk_text start)
{
    if (!start.size)
        return "empty; download it again";
    for (size_t i = 0; i < GK_COUNT(signatures); i++) {
        size_t size = strlen(signatures[i].signature);
        if (signatures[i].at + size <= start.size &&
            memcmp(start.bytes + signatures[i].at, signatures[i].signature, size) == 0)
            return signatures[i].what;
    }
    if (is_web_page(start))
        return "an HTML web page; download it again, from the file's direct link";
    if (!start.bytes[0] && memcmp(start.bytes, start.bytes + 1, start.size - 1) == 0)
        return "zeros at the start, as after an unfinished download or conversion";
    return "something without the magic bytes " GK_MAGIC;
}

int gk_refuse_foreign(const char *path, struct gk_text start, struct gk_error *err)
{
    return gk_fail(err, GK_EFORMAT, "%s: not a GGUF file: it is %s", path, describe(start));
}
