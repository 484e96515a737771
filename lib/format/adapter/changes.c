#include "format/adapter/changes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/adapter/base.h"
#include "format/adapter/names.h"
#include "model/bounds.h"
#include "model/floats.h"
#include "model/weight_view.h"

#define MOST_RANK 4096
#define COMPARED_WEIGHTS ((uint64_t)1 << 16)

/* Of a weight that went through BF16 or F16; and of a quantized row, squared. */
#define MOST_ROUNDING 0x1p-8f
#define MOST_SUBNORMAL_ROUNDING 0x1p-25f
#define MOST_QUANTIZING 0.25

#define refuse(adapter, tensor, err, status, format, ...)                                                 \
    gk_fail(err, status, "%s: tensor %s: " format, gk_tensor_path(adapter, tensor), (tensor)->name.bytes, \
            ##__VA_ARGS__)

struct name {
    char text[GK_MAX_NAME_BYTES + sizeof GK_LORA_MAGNITUDES];
};

static struct name target_of(const char *name)
{
    size_t size = strlen(name);
    struct name target;

    for (const char *const *end = GK_WORDS(GK_LORA_A, GK_LORA_B, GK_LORA_MAGNITUDES); *end; end++)
        if (gk_text_ends_with(gk_text_of(name), *end))
            size -= strlen(*end);
    snprintf(target.text, sizeof target.text, "%.*s", (int)size, name);
    return target;
}

const struct gk_tensor *gk_changed_tensor(const struct gk_model *base, const char *name)
{
    struct name target = target_of(name);

    return gk_model_find_tensor(base, strcmp(target.text, GK_HEAD) == 0 && gk_is_tied(base) ? GK_EMBEDDING
                                                                                            : target.text);
}

/* Without a type, if there is none. */
static struct gk_tensor find_part(const struct gk_model *adapter, const char *name, const char *end)
{
    struct name whole;

    snprintf(whole.text, sizeof whole.text, "%s%s", name, end);

    const struct gk_tensor *found = gk_model_find_tensor(adapter, whole.text);
    return found ? *found : (struct gk_tensor){ .type = NULL };
}

/* Only floats can be transposed, and a change of nothing gives those. */
static int transpose(struct gk_model *adapter, struct gk_tensor *tensor, struct gk_error *err)
{
    if (tensor->type->kind != GK_KIND_FLOAT)
        GK_TRY(gk_view_adapt(adapter, tensor, &(struct gk_adaptation){ .adapter = adapter }, err));
    return gk_view_transpose(adapter, tensor, err);
}

int gk_find_change(struct gk_model *adapter, const char *name, struct gk_adaptation *out,
                   struct gk_error *err)
{
    const struct gk_key *key = gk_model_find_key(adapter, GK_KEY_LORA_ALPHA);
    bool is_embedding = strcmp(name, GK_EMBEDDING) == 0;
    double alpha = 0;

    *out = (struct gk_adaptation){ .whole = find_part(adapter, name, ""),
                                   .left = find_part(adapter, name, is_embedding ? GK_LORA_A : GK_LORA_B),
                                   .right = find_part(adapter, name, is_embedding ? GK_LORA_B : GK_LORA_A),
                                   .magnitudes = find_part(adapter, name, GK_LORA_MAGNITUDES),
                                   .scale = 1 };
    out->adapter =
        out->whole.type || out->left.type || out->right.type || out->magnitudes.type ? adapter : NULL;
    if (key && (!gk_value_real(key->value, &alpha) || !isfinite(alpha)))
        return gk_fail(err, GK_EFORMAT, "%s: key " GK_KEY_LORA_ALPHA ": is not a finite number",
                       adapter->shards[0].input.path);
    out->factor = alpha != 0 && out->left.type ? (float)alpha / (float)out->left.shape[0] : 1;
    return is_embedding && out->right.type ? transpose(adapter, &out->right, err) : 0;
}

/* Whether PART has COLS and ROWS in each of as many matrices as OWN. */
static bool has_shape(const struct gk_tensor *part, uint64_t cols, uint64_t rows, const struct gk_tensor *own)
{
    return !part->type ||
           (part->shape[0] == cols && part->shape[1] == rows &&
            memcmp(part->shape + 2, own->shape + 2, (GK_MAX_RANK - 2) * sizeof *own->shape) == 0);
}

static int check_change(struct gk_model *adapter, const struct gk_tensor *tensor, const struct gk_model *base,
                        struct gk_error *err)
{
    const struct gk_tensor *own = gk_changed_tensor(base, tensor->name.bytes);
    struct name target = target_of(tensor->name.bytes);
    struct gk_adaptation change;

    if (!own)
        return refuse(adapter, tensor, err, GK_EFORMAT,
                      "the base model has no %s; the adapter is for another model", target.text);
    GK_TRY(gk_find_change(adapter, target.text, &change, err));
    if (!change.left.type != !change.right.type || (change.magnitudes.type && !change.left.type))
        return refuse(adapter, tensor, err, GK_EFORMAT, "is one of a pair, and the other is missing");

    uint64_t rank = change.left.shape[0], cols = own->shape[0], rows = own->shape[1];
    if (rank > MOST_RANK)
        return refuse(adapter, tensor, err, GK_ELIMIT, "its rank exceeds the limit of %d", MOST_RANK);
    if (has_shape(&change.whole, cols, rows, own) && has_shape(&change.left, rank, rows, own) &&
        has_shape(&change.right, cols, rank, own) && has_shape(&change.magnitudes, 1, rows, own))
        return 0;

    bool is_resized = gk_is_one_of(target.text, GK_WORDS(GK_EMBEDDING, GK_HEAD)) &&
                      (change.whole.type ? change.whole.shape[0] : change.right.shape[0]) == cols;
    return refuse(
        adapter, tensor, err, GK_EFORMAT, "its shape does not suit the base model's %s; %s", own->name.bytes,
        is_resized ? "the adapter has another number of tokens, so merge it with PEFT, and convert the "
                     "result with the adapter's tokenizer"
                   : "the adapter is for another model");
}

int gk_check_adapter(struct gk_model *adapter, const struct gk_model *base, struct gk_error *err)
{
    for (size_t i = 0; i < adapter->tensor_count; i++)
        GK_TRY(gk_check_widening(adapter, adapter->tensors[i], err));
    for (size_t i = 0; i < adapter->tensor_count; i++)
        GK_TRY(check_change(adapter, adapter->tensors[i], base, err));
    return 0;
}

static bool is_same_row(const float *saved, const float *own, size_t count, bool is_quantized)
{
    double error = 0, norm = 0;
    bool is_near = true;

    for (size_t i = 0; !is_quantized && i < count; i++)
        is_near &= fabsf(saved[i] - own[i]) <= MOST_ROUNDING * fabsf(own[i]) + MOST_SUBNORMAL_ROUNDING;
    for (size_t i = 0; is_quantized && i < count; i++) {
        error += ((double)saved[i] - own[i]) * ((double)saved[i] - own[i]);
        norm += (double)saved[i] * saved[i];
    }
    /* Rows of unused tokens may be too small for any scale. */
    return is_near && error <= MOST_QUANTIZING * norm + (double)count * MOST_SUBNORMAL_ROUNDING;
}

int gk_has_weights_of(const struct gk_model *adapter, const struct gk_tensor *saved,
                      const struct gk_model *model, const struct gk_tensor *own, bool *out,
                      struct gk_error *err)
{
    GK_TRY(gk_check_widening(model, own, err));

    uint64_t cols = own->shape[0], step = COMPARED_WEIGHTS / cols + 1;
    struct gk_reader readers[2] = { 0 };
    float *rows = malloc(2 * step * cols * sizeof *rows), *own_rows = rows ? rows + step * cols : NULL;
    int status = rows ? 0 : gk_fail_memory(err);

    *out = true;
    for (uint64_t row = 0; !status && *out && row < own->rows; row += step) {
        uint32_t count = (uint32_t)GK_MIN(step, own->rows - row);

        status = gk_read_floats(adapter, saved, row, count, &readers[0], rows, err);
        if (!status)
            status = gk_read_floats(model, own, row, count, &readers[1], own_rows, err);
        for (size_t i = 0; !status && i < count; i++)
            *out &= is_same_row(rows + i * cols, own_rows + i * cols, cols, own->type->kind != GK_KIND_FLOAT);
    }
    gk_reader_close(&readers[0]);
    gk_reader_close(&readers[1]);
    free(rows);
    return status;
}
