/* The quantizers of ggml or of ik_llama.cpp, from its shared library. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

struct peer {
    enum gk_kind kind; /* of the types that it is measured on */
    size_t (*quantize)(int type, const float *in, void *out, int64_t start, int64_t rows, int64_t cols,
                       const float *importance, const void *options);
};

/* Exits if it cannot. */
struct peer peer_open(const char *path);

void peer_encode(const struct peer *peer, const struct gk_type *type, const float *weights,
                 const float *importance, uint32_t rows, uint32_t cols, uint8_t *out);

/* Weights a second, when every core encodes these rows over and over for SECONDS. */
double peer_rate(const struct peer *peer, const struct gk_type *type, const float *weights,
                 const float *importance, uint32_t rows, uint32_t cols, double seconds);

/* Whether the variable TYPES, a list of names with spaces between them, is unset or has this type. */
bool is_picked(const struct gk_type *type);

#ifdef __cplusplus
}
#endif

#endif
