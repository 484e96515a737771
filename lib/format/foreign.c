#include "format/foreign.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/gguf/magic.h"
#include "format/safetensors/safetensors.h"

#define LEGACY "a legacy GGML file from before GGUF; convert the model again from its source"

static const struct {
    const char *signature;
    const char *what;
} signatures[] = {
    { "version https://git-lfs", "a Git LFS pointer; fetch the model itself with 'git lfs pull'" },
    { "tjgg", LEGACY },
    { "fmgg", LEGACY },
    { "lmgg", LEGACY },
    { "algg", LEGACY },
    { "BZh", "compressed with bzip2; unpack it first" },
    { "7z\xbc\xaf", "a 7-Zip archive; unpack it first" },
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
    for (size_t i = 0; i < GK_COUNT(signatures); i++)
        if (gk_text_starts_with(start, signatures[i].signature))
            return signatures[i].what;
    if (gk_is_safetensors(start) || gk_is_safetensors_index(start))
        return "a safetensors model";
    if (is_web_page(start))
        return "an HTML web page; download it again, from the file's direct link";
    if (!start.bytes[0] && memcmp(start.bytes, start.bytes + 1, start.size - 1) == 0)
        return "zeros at the start, as after an unfinished download or conversion";
    return "of another kind, without the magic bytes " GK_MAGIC;
}

int gk_refuse_foreign(const char *path, struct gk_text start, struct gk_error *err)
{
    /* A glob over a folder starts with one of these. */
    bool is_of_folder =
        gk_text_ends_with(gk_text_of(path), ".json") || gk_text_ends_with(gk_text_of(path), ".md");

    return gk_fail(err, GK_EFORMAT, "%s: not a GGUF file: it is %s%s", path, describe(start),
                   is_of_folder ? "; for a Hugging Face model, name its whole folder" : "");
}
