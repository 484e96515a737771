#include "base/text_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

static int read_all(FILE *file, const char *path, size_t most_bytes, struct gk_buffer *text,
                    struct gk_error *err)
{
    char piece[4096];

    for (size_t got; !text->failed && (got = fread(piece, 1, sizeof piece, file));) {
        if (memchr(piece, '\0', got))
            return gk_fail(err, GK_EFORMAT, "%s: is UTF-16, or not text; save it as UTF-8", path);
        if (text->size + got > most_bytes)
            return gk_fail(err, GK_ELIMIT, "%s: exceeds the limit of %zu bytes", path, most_bytes);
        gk_buffer_append(text, piece, got);
    }
    if (ferror(file))
        return gk_fail_errno(err, "%s: cannot read", path);
    gk_buffer_append(text, "", 1);
    return text->failed ? gk_fail_memory(err) : 0;
}

static int note_identity(FILE *file, const char *path, struct gk_buffer *identities, struct gk_error *err)
{
    struct stat identity;

    if (fstat(fileno(file), &identity))
        return gk_fail_errno(err, "%s", path);
    gk_buffer_append(identities, &identity, sizeof identity);
    return identities->failed ? gk_fail_memory(err) : 0;
}

char *gk_make_text_plain(char *text)
{
    char *end = text;

    for (const char *c = text + gk_byte_order_mark(gk_text_of(text)); *c; c++)
        if (c[0] != '\r' || c[1] != '\n')
            *end++ = *c;
    *end = '\0';
    return text;
}

int gk_read_text_file(const char *path, size_t most_bytes, struct gk_buffer *identities, char **out,
                      struct gk_error *err)
{
    struct gk_buffer text = { 0 };
    FILE *file = fopen(path, "re");

    if (!file)
        return gk_fail_errno(err, "%s", path);

    int status = read_all(file, path, most_bytes, &text, err);
    if (!status && identities)
        status = note_identity(file, path, identities, err);
    fclose(file);
    if (status)
        gk_buffer_free(&text);
    else
        *out = gk_make_text_plain((char *)text.bytes);
    return status;
}
