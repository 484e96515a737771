/* What gguf-info prints of a model. */
#ifndef REPORT_INFO_REPORT_H
#define REPORT_INFO_REPORT_H

#include <jansson.h>

#include "report/tally.h"

struct overview {
    struct tally tally;
    size_t files, keys, unknown_tensors, unchecked_tensors, tiled_tensors;
    const struct gk_tensor *restorable; /* the first that gguf-repack would give another type */
    uint64_t file_bytes;
    json_t *imatrix; /* for the caller to set; NULL unless the file is one */
};

/* Its tally is to be freed. */
struct overview survey(const struct gk_model *model);

/* As its file has it. */
uint64_t bytes_of(const struct gk_tensor *tensor);
bool find_text(const struct gk_model *model, const char *name, struct gk_text *out);

void print_summary(const struct gk_model *model, const struct overview *overview);
void print_metadata(const struct gk_model *model);
void print_tensors(const struct gk_model *model);

/* A line for each of several models. CHECK is NULL, or how that went. */
void print_table_head(int name_width, bool has_check);
void print_table_row(const char *path, int name_width, const struct gk_model *model,
                     const struct overview *overview, const char *check);

json_t *key_json(const struct gk_key *key);
json_t *model_json(const struct gk_model *model, const struct overview *overview);

/* ERROR is NULL if the check passed. */
json_t *check_json(const char *error, uint64_t unchecked);

#endif
