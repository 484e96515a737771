/* gguf-convert's command line, in its own form or llama-quantize's. */
#ifndef CONVERT_REQUEST_H
#define CONVERT_REQUEST_H

#include "writing.h"

struct request {
    const char *type;
    struct writing writing; /* its output is settled only by open_inputs */
    const char *const *files;
    size_t file_count;
    bool positional;
    unsigned recipe_flags;
    enum gk_effort effort;
    enum gk_layout layout;

    /* The recipe's options wait here, in their order, since its preset may come last. */
    struct setting *settings;
    size_t setting_count;
    char *default_output;
};

/* Exits if the command line makes no sense. */
struct request parse_request(int argc, char **argv);
void free_request(struct request *request);

int make_recipe(const struct request *request, struct gk_recipe **out, struct gk_error *err);
int open_inputs(struct request *request, struct gk_model **out, struct gk_error *err);

#endif
