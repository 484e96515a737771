/* Reading a tensor. One that does not simply lie in its file has a view, which makes its rows from what does:
 * by decoding it, or by picking from other tensors. Nothing above this layer can tell the difference. */
#ifndef GK_MODEL_TENSOR_H
#define GK_MODEL_TENSOR_H

#include "model/model.h"

/* A part of a tensor: whole rows, or whole blocks of one row, or whole tiles of one band. */
struct gk_window {
    uint64_t row, col;
    uint32_t rows, cols;
};

/* As gk_tensor_read. */
typedef int gk_view_fn(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err);

struct gk_view {
    gk_view_fn *read;

    /* The tensors that it reads, which need not be among the model's. With none, it reads the bytes at its
     * own tensor's offset. */
    const struct gk_tensor *sources;
    size_t source_count;

    /* Unless 0, it only moves aligned runs of this many weights, and so takes any type whose blocks divide
     * them. */
    uint64_t whole_run;
};

/* Refuses a tensor whose bytes cannot be interpreted. */
int gk_tensor_check_readable(const struct gk_model *model, const struct gk_tensor *tensor,
                             struct gk_error *err);

int gk_tensor_refuse_opaque(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_error *err);

/* Of the files that it is read from. */
int gk_tensor_check_unchanged(const struct gk_model *model, const struct gk_tensor *tensor,
                              struct gk_error *err);

/* Where a window's bytes are, counted from its tensor's start. It is held as a matrix of its own, so one that
 * starts within a row has its headers before it, which lie apart in the file. */
struct gk_extent {
    uint64_t headers_at, rest_at;
    size_t header_bytes, rest_bytes;
};

struct gk_extent gk_extent_of(const struct gk_type *type, uint64_t row_length, struct gk_window window);

/* Reads a window of a readable tensor, little-endian and in the tensor's layout. If that is tiled, the window
 * must be whole bands of one matrix. */
int gk_tensor_read(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                   struct gk_reader *reader, uint8_t *out, struct gk_error *err);

/* For views: SIZE bytes as they are stored, from AT bytes into the tensor's data. */
int gk_tensor_read_stored(const struct gk_model *model, const struct gk_tensor *tensor, uint64_t at,
                          size_t size, struct gk_reader *reader, uint8_t *out, struct gk_error *err);

/* As gk_model_read, for the tensor's first BYTES, which are whole rows. */
int gk_model_read_start(const struct gk_model *model, const struct gk_tensor *tensor, size_t bytes, void *out,
                        struct gk_error *err);

#endif
