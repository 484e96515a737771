#include "options/release_file.h"

#include <stdlib.h>

#include "common/files.h"
#include "common/tool.h"

#define MOST_BYTES (1 << 20)
#define MOST_OUTPUTS 1000

static int add_line(struct release_file *file, struct release_line line, struct gk_error *err)
{
    file->lines = allocated(reallocarray(file->lines, file->count + 1, sizeof line));
    file->lines[file->count++] = line;
    if (line.words.is_unclosed)
        return fail(err, GK_EUSAGE, "%s: a quote is not closed", line.origin);
    if (*line.words.all[0] == '-')
        return fail(err, GK_EUSAGE,
                    "%s: starts with an option; put the output's name first, or end the line before with \\",
                    line.origin);
    if (file->count > MOST_OUTPUTS)
        return fail(err, GK_ELIMIT, "%s: exceeds the limit of %d outputs", line.origin, MOST_OUTPUTS);
    return 0;
}

int read_release_file(const char *path, struct release_file *out, struct gk_error *err)
{
    char *text;
    int status = read_text(path, MOST_BYTES, &text, err);
    const char *rest = status ? "" : after_byte_order_mark(text);

    *out = (struct release_file){ 0 };
    for (size_t number = 1; !status && *rest;) {
        struct words words = take_line(&rest);

        if (words.count)
            status =
                add_line(out, (struct release_line){ new_string("%s: line %zu", path, number), words }, err);
        number += words.lines;
    }
    free(text);
    if (!status && !out->count)
        return fail(err, GK_EUSAGE, "%s: names no output; give each a line, such as Q4_K_M", path);
    return status;
}

void free_release_file(struct release_file *file)
{
    for (size_t i = 0; i < file->count; i++) {
        free(file->lines[i].origin);
        free_words(&file->lines[i].words);
    }
    free(file->lines);
}
