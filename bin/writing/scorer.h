/* Scoring outputs as they are made. One gguf-score serves the whole job, so the reference runs once, and
 * gguf-convert itself needs no libllama. */
#ifndef WRITING_SCORER_H
#define WRITING_SCORER_H

#include <ggufkit.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/words.h"

struct scoring {
    const char *text;                          /* NULL if nothing is to be scored */
    const char *tokens, *context, *gpu_layers; /* gguf-score's options, or NULL */
    const char *const *reference;              /* the model, as it was named */
    size_t reference_count;
    const char *const *adapters; /* that are merged into it */
    size_t adapter_count;
};

/* Zeroed, it is not running. */
struct scorer {
    pid_t child;
    FILE *link;     /* names go out, and lines of JSON come back */
    json_t *facts;  /* of the reference's run */
    size_t awaited; /* scores */
};

/* Refuses what is sure to fail, without running a model. */
int check_scoring(const struct scoring *scoring, struct gk_error *err);

/* Returns when the reference has run. */
int start_scorer(struct scorer *scorer, const struct scoring *scoring, struct gk_error *err);

/* It scores them while the caller goes on, and several at once where they fit on a GPU. */
void ask_for_scores(struct scorer *scorer, const struct words *paths);

/* Of the next of those. *OUT is a new object with gguf-score's figures. GK_EREJECTED if llama.cpp cannot run
 * the file. */
int await_score(struct scorer *scorer, json_t **out, struct gk_error *err);
void stop_scorer(struct scorer *scorer);

#endif
