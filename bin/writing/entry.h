/* An entry describes one finished output. It is an element of the manifest's "outputs", which gguf-outputs(7)
 * defines, but that its files have no paths until a side file lists it. */
#ifndef WRITING_ENTRY_H
#define WRITING_ENTRY_H

#include <ggufkit.h>
#include <jansson.h>

#include "common/words.h"

/* What the options say of one output, beyond its recipe. */
struct output {
    char *origin;    /* its line in a release file, or NULL */
    char *preset;    /* or size target, whatever name the output has */
    json_t *options; /* as the manifest has them */
    json_t *files;   /* that those name: each has a "role" and a "path" */
    bool keeps_split, is_projector;
};

void free_output(struct output *output);

/* Adds the paths of those that can be hashed. */
void add_named_files(struct words *paths, const struct output *output);

/* A new array of those files, after the sources of PLAN, which may be NULL. */
json_t *inputs_json(const struct gk_plan *plan, const struct output *output, const struct gk_hashes *hashes);

/* Of a plan that has been carried out. Without HASHES, it has no inputs. */
json_t *new_entry(const struct gk_plan *plan, const char *name, const struct output *output,
                  const struct gk_hashes *hashes);

/* The version, and the options for opening the model. */
void describe_run(json_t *object);

/* A new object like ENTRY, with paths from the folder of SIDE_FILE. Those need not be UTF-8. */
json_t *list_entry(json_t *entry, const struct gk_plan *plan, const char *side_file);

/* A new object like a listed ENTRY, that can be printed as JSON. */
json_t *printable_entry(json_t *entry);

json_t *files_of(const json_t *entry);
uint64_t entry_bytes(const json_t *entry);

/* By their hashes. */
bool have_same_files(const json_t *a, const json_t *b);

#endif
