/* What gguf-calibrate and gguf-score share: their options, and showing their progress. */
#ifndef EVAL_OPTIONS_H
#define EVAL_OPTIONS_H

#include "common/tool.h"
#include "eval/eval.h"

/* Each numbers its own from OPTION_EVAL_OWN. */
enum {
    OPTION_TEXT = OPTION_OWN,
    OPTION_CONTEXT,
    OPTION_TOKENS,
    OPTION_GPU_LAYERS,
    OPTION_EVAL_OWN
};

/* clang-format off */
#define EVAL_OPTIONS \
    { "text", required_argument, NULL, OPTION_TEXT }, \
    { "context", required_argument, NULL, OPTION_CONTEXT }, \
    { "tokens", required_argument, NULL, OPTION_TOKENS }, \
    { "gpu-layers", required_argument, NULL, OPTION_GPU_LAYERS }, \
    { "force", no_argument, NULL, 'f' }, \
    COMMON_OPTIONS
/* clang-format on */

struct gk_eval_options new_eval_options(void);
void free_eval_options(struct gk_eval_options *options);

/* As next_option, and handles those above too. */
int next_eval_option(int argc, char **argv, struct gk_eval_options *options);
void add_text(struct gk_eval_options *options, const char *path);
void print_eval_help(void);

/* The value of the option NAME. It exits unless that is a number in the range, which may end in k or M. */
long parse_amount(const char *name, const char *text, long least, long most);

/* After the last option. */
int open_host(struct gk_eval_options *options, struct gk_error *err);

#endif
