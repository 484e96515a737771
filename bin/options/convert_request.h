/* gguf-convert's command line, in its own form or llama-quantize's. */
#ifndef OPTIONS_CONVERT_REQUEST_H
#define OPTIONS_CONVERT_REQUEST_H

#include "options/release_file.h"
#include "writing/writing.h"

typedef int setter_fn(struct gk_recipe *recipe, const char *value, struct gk_error *err);

struct setting {
    setter_fn *set; /* NULL for the type of a part, which the option names */
    const char *option, *value;
    const char *origin; /* its line in a release file, or NULL */
};

/* An option of an output, as it was given. */
struct given {
    int code;
    char *value;
};

struct request {
    char *types, *sizes, *bits; /* presets and targets, with commas between; NULL if there are none */
    struct writing writing;     /* its output is settled once the inputs are open */
    const char *const *files;
    size_t file_count;
    const char *base; /* a path, or NULL */
    bool positional, in_place;
    const char *not_in_place; /* an option that was given, and does not go with that */
    const char *origin;       /* its line in a release file, or NULL */
    const char *projector;    /* its path, or NULL */
    unsigned recipe_flags;
    enum gk_effort effort;
    enum gk_layout layout;
    const char **adapters; /* the values of --merge-lora */
    size_t adapter_count;

    /* The recipe's options wait here, in their order, since its preset may come last. */
    struct setting *settings;
    size_t setting_count;
    char *default_output;

    /* Each line of a release takes these too. */
    struct given *given;
    size_t given_count;
    json_t *named_files; /* by the options, for the manifest */

    struct gk_recipe **recipes;
    size_t recipe_count;
};

/* Exits if the command line makes no sense. */
struct request parse_request(int argc, char **argv);

/* Once the output is a folder. Exits if an option is not for one. */
struct gk_export_options export_options(const struct request *request);

/* The request for the one output of LINE, with the options of COMMON too. It has a preset or a target only if
 * LINE does. Exits likewise. */
struct request parse_release_line(const struct request *common, const struct release_line *line);
void free_request(struct request *request);

#endif
