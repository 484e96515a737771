/* gguf-repack --bench: what tiles would gain, for one model on this GPU. */
#ifndef REPACK_BENCH_H
#define REPACK_BENCH_H

#include <ggufkit.h>

#define MOST_BATCHES 16

struct batches {
    size_t count;
    uint32_t at[MOST_BATCHES];
};

/* Exits unless TEXT is a list of them. */
struct batches parse_batches(const char *text);

/* Times the tensors that RECIPE would tile. Returns the tool's exit status; ERR explains a failure. */
int bench_layouts(const struct gk_model *model, const struct gk_recipe *recipe, const struct batches *batches,
                  struct gk_error *err);

#endif
