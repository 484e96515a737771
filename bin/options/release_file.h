/* A file that lists the outputs of a release; gguf-release(5) has its form. */
#ifndef OPTIONS_RELEASE_FILE_H
#define OPTIONS_RELEASE_FILE_H

#include <ggufkit.h>

#include "common/words.h"

struct release_line {
    char *origin;       /* the file and the line, for messages */
    struct words words; /* the output's name, and then its options */
};

struct release_file {
    struct release_line *lines;
    size_t count;
};

/* On failure OUT still needs freeing. */
int read_release_file(const char *path, struct release_file *out, struct gk_error *err);
void free_release_file(struct release_file *file);

#endif
