/* A line that starts with a backslash has escapes in its name. */
#include "writing/checksums.h"

#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/tool.h"
#include "writing/entry.h"

#define DIGITS (GK_SHA256_SIZE - 1)

static void unescape(char *name)
{
    for (const char *c = name; (*name = *c); c++, name++)
        if (*c == '\\' && c[1])
            *name = (char)(*++c == 'n' ? '\n' : *c == 'r' ? '\r' : *c);
}

json_t *read_checksums(const char *text)
{
    json_t *entries = allocated(json_array());
    char *lines = allocated(strdup(text)), *rest;

    for (char *line = strtok_r(lines, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        char *sha256 = line + (*line == '\\');

        if (strlen(sha256) <= DIGITS + 2)
            continue;
        if (sha256 > line)
            unescape(sha256 + DIGITS + 2);
        append_element(entries,
                       json_pack("{s[{so ss#}]}", "files", "path", json_string_nocheck(sha256 + DIGITS + 2),
                                 "sha256", sha256, DIGITS));
    }
    free(lines);
    return entries;
}

static void print_checksum(FILE *out, const char *sha256, const char *name)
{
    fprintf(out, "%s%s  ", strpbrk(name, "\\\n\r") ? "\\" : "", sha256);
    for (; *name; name++) {
        if (strchr("\\\n\r", *name))
            fputs(*name == '\n' ? "\\n" : *name == '\r' ? "\\r" : "\\\\", out);
        else
            fputc(*name, out);
    }
    fputc('\n', out);
}

void print_checksums(FILE *out, json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *files = files_of(json_array_get(entries, i)), *file;

        for (size_t n = 0; (file = json_array_get(files, n)); n++)
            print_checksum(out, string_field(file, "sha256"), string_field(file, "path"));
    }
}
