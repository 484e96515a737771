/* The outputs' SHA-256, as sha256sum writes them. */
#include <stdlib.h>
#include <string.h>

#include "common/paths.h"
#include "writing/printers.h"

/* A line that starts with a backslash has escapes in its name. */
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

void print_checksums(FILE *out, const char *path, const struct plan_report *report)
{
    const struct gk_planned_file *file;

    for (size_t i = 0; i < report->count; i++) {
        for (size_t f = 0; (file = stored_file(report->plans[i], f)); f++) {
            char *name = relative_path(path, file->path);

            print_checksum(out, file->sha256, name);
            free(name);
        }
    }
}
