/* Calibrating and scoring, which run a model in libllama. This is all that the tools see of lib/eval, which
 * is not part of libggufkit. gguf-calibrate(1) and gguf-score(1) define the options and the figures. */
#ifndef GK_EVAL_EVAL_H
#define GK_EVAL_EVAL_H

#include "ggufkit.h"

#define GK_LEAST_CONTEXT 8
#define GK_MOST_CONTEXT (1 << 20)
#define GK_MOST_RANK 4096
#define GK_AUTOMATIC (-1)

struct gk_eval_options {
    const char *const *texts;
    size_t text_count;
    uint32_t context; /* 0 for the default */
    uint64_t tokens;  /* 0 for all */
    const char *device;
    long gpu_layers, rank; /* or GK_AUTOMATIC */
    unsigned threads;      /* 0 for one a core */
    bool force;

    struct gk_device *host;                /* a CPU device, whose callback gets the progress and may cancel */
    const struct gk_open_options *opening; /* for its temporary folder, and for notes */
    void (*warn)(const char *line);
};

/* The texts of a job. Opening them finds any fault in a regular file before the model is loaded. */
struct gk_corpus;

int gk_corpus_open(const struct gk_eval_options *options, struct gk_corpus **out, struct gk_error *err);
void gk_corpus_close(struct gk_corpus *corpus);

/* Whether PATH is one of the texts, under any name. */
bool gk_corpus_has_file(const struct gk_corpus *corpus, const char *path);

/* The text that MODEL's metadata says it was calibrated on, or NULL. *IS_CERTAIN is whether that is known by
 * its content, and not only by its name. */
const char *gk_corpus_find_calibration(const struct gk_corpus *corpus, const struct gk_model *model,
                                       bool *is_certain);

/* Writes the calibration file OUTPUT. It uses up the corpus. */
int gk_calibrate(const struct gk_eval_options *options, const struct gk_model *model,
                 struct gk_corpus *corpus, const char *output, struct gk_error *err);

int gk_merge_calibrations(const struct gk_eval_options *options, const char *const *paths, size_t count,
                          const char *output, struct gk_error *err);

/* gguf-convert --refine starts gguf-calibrate with arguments of its own. The second does that job and tells
 * gguf-convert how it went, so it fails only if there is none to tell. */
bool gk_is_asked_to_refine(int argc, char **argv);
int gk_refine_for_parent(int argc, char **argv, struct gk_error *err);

/* What the reference made of the text. */
struct gk_reference;

struct gk_reference_facts {
    bool is_embedding;
    uint32_t context;
    uint64_t tokens;  /* that were run */
    uint64_t samples; /* the tokens that are scored, or an embedding model's windows */
    double perplexity;
    char device[256];

    /* The GPU's memory, or 0 if files should not share it; and what each takes there beside its own bytes. */
    uint64_t gpu_bytes, overhead_bytes;
};

/* A sample's distance from the reference is its KL divergence, or for an embedding 1 less its cosine. */
struct gk_score {
    double mean, error, p99, most; /* of the distances */
    double same_top, perplexity;
    double *run_means; /* of short runs of samples, for comparing files; to be freed */
    size_t runs;
};

/* It uses up the corpus. */
int gk_reference_run(const struct gk_eval_options *options, const struct gk_model *model,
                     struct gk_corpus *corpus, struct gk_reference **out, struct gk_error *err);
const struct gk_reference_facts *gk_reference_facts(const struct gk_reference *reference);
void gk_reference_free(struct gk_reference *reference);

/* A file that is being run, while the caller goes on. MODEL must outlast it. Ending or abandoning it frees
 * it. GK_EREJECTED means that the file is at fault: libllama refuses it or crashes, or its outputs cannot be
 * compared. */
struct gk_scoring;

int gk_scoring_begin(const struct gk_eval_options *options, struct gk_reference *reference,
                     const struct gk_model *model, struct gk_scoring **out, struct gk_error *err);
int gk_scoring_end(struct gk_scoring *scoring, struct gk_score *out, struct gk_error *err);
void gk_scoring_abandon(struct gk_scoring *scoring);

/* Whether its model takes room in the temporary folder. */
bool gk_scoring_has_copy(const struct gk_scoring *scoring);

/* Whether two scores against one reference differ at the 5% level. */
bool gk_scores_differ(const struct gk_score *a, const struct gk_score *b);

/* The rule for replacing files, for the table that gguf-score writes. It also tries the folder. Even FORCE
 * lets it replace neither one of the texts nor a model. */
int gk_check_score_card(const char *path, bool force, const struct gk_corpus *corpus, struct gk_error *err);

#endif
