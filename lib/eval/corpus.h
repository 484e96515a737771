/* The texts of a job. */
#ifndef GK_EVAL_CORPUS_H
#define GK_EVAL_CORPUS_H

#include "eval/eval.h"
#include "eval/reader.h"

struct gk_corpus {
    size_t count;
    struct gk_text_reader readers[];
};

#endif
