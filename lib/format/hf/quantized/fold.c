#include "format/hf/quantized/fold.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "model/bounds.h"
#include "model/packed/panels.h"
#include "model/packed/view.h"

/* These tell an engine how to round activations and its cache, which llama.cpp does in its own way. */
#define FOR_ACTIVATIONS                                                                                      \
    GK_WORDS("input_scale", "activation_scale", ".input_scale_ub", ".input_global_scale",                    \
             ".input_zero_point", ".output_scale", ".output_zero_point", ".q_scale", ".k_scale", ".v_scale", \
             ".kv_scale", ".prob_scale", ".k_zero_point", ".v_zero_point", ".k_bias", ".v_bias")

struct folding {
    struct gk_draft *draft;
    struct gk_scheme scheme;
    bool *is_taken; /* in step with the model's tensors by name */
    struct gk_panels *panels;

    /* The matrix in hand. The names of its parts start with the stem. */
    struct gk_packing packing;
    struct gk_text stem;
};

static const struct gk_tensor *codes_of(const struct folding *folding)
{
    return folding->packing.parts[GK_PACKED_CODES];
}

static int by_name(const void *name, const void *tensor)
{
    return gk_text_compare(*(const struct gk_text *)name, (*(const struct gk_tensor *const *)tensor)->name);
}

/* A SUFFIX that starts with a dot takes the place of the stem's ".weight". Any other is added to it. */
static const struct gk_tensor *take(struct folding *folding, const char *suffix)
{
    const struct gk_model *model = folding->draft->model;
    char bytes[GK_MAX_NAME_BYTES + 32];
    size_t size = folding->stem.size;

    if (*suffix == '.' && !gk_text_ends_with(folding->stem, ".weight"))
        return NULL;
    size -= *suffix == '.' ? strlen(".weight") : 0;
    memcpy(mempcpy(bytes, folding->stem.bytes, size), suffix, strlen(suffix) + 1);

    const struct gk_tensor **found = bsearch(&(struct gk_text){ bytes, size + strlen(suffix) },
                                             model->by_name, model->tensor_count, sizeof(void *), by_name);
    if (found)
        folding->is_taken[found - model->by_name] = true;
    return found ? *found : NULL;
}

/* Returns whether nothing has failed so far, so that later steps can count on PART. */
static bool need(struct folding *folding, const struct gk_tensor *part, const char *suffix)
{
    if (!part)
        gk_refuse_tensor(folding->draft, GK_EFORMAT, codes_of(folding),
                         "is quantized, but has no *%s beside it; download the model again", suffix);
    return part && !folding->draft->status;
}

static bool suits(struct folding *folding, const struct gk_tensor *part, bool condition)
{
    if (!condition)
        gk_refuse_tensor(folding->draft, GK_EUNSUPPORTED, part,
                         "its type or shape suits no scheme in gguf-quantized-folders(7), with the settings "
                         "in " GK_CONFIG "; use the model's BF16 release");
    return condition && !folding->draft->status;
}

/* By its name in safetensors. */
static bool is_stored_as(const struct gk_tensor *tensor, const char *type)
{
    return !tensor->storage &&
           strcmp((tensor->stored_type ? tensor->stored_type : tensor->type)->name, type) == 0;
}

static bool is_float(const struct gk_tensor *tensor)
{
    return is_stored_as(tensor, "F32") || is_stored_as(tensor, "F16") || is_stored_as(tensor, "BF16");
}

static bool is_exponent(const struct gk_tensor *tensor)
{
    return is_stored_as(tensor, "U8") || is_stored_as(tensor, "F8_E8M0");
}

static bool has_shape(const struct gk_tensor *tensor, uint64_t cols, uint64_t rows)
{
    return tensor->shape[0] == cols && tensor->shape[1] == rows && tensor->rows == rows;
}

static uint64_t words_for(uint64_t codes, unsigned bits)
{
    return (codes * bits + 31) / 32;
}

static bool set_shape(struct folding *folding, uint64_t cols, uint64_t rows, uint64_t slices)
{
    folding->packing.cols = (uint32_t)cols;
    folding->packing.rows = (uint32_t)rows;
    folding->packing.slices = (uint32_t)slices;
    return suits(folding, codes_of(folding),
                 cols && rows && slices && GK_MAX(cols, slices) <= GK_MAX_SIZE && rows <= GK_MAX_TOKENS);
}

static bool set_groups(struct folding *folding, const struct gk_tensor *scales, uint64_t across,
                       uint64_t down)
{
    struct gk_packing *packing = &folding->packing;

    packing->parts[GK_PACKED_SCALES] = scales;
    packing->group_cols = gk_group_size(&folding->scheme.cols, packing->cols, across);
    packing->group_rows = gk_group_size(&folding->scheme.rows, packing->rows, down);
    return suits(folding, scales, packing->group_cols && packing->group_rows);
}

/* A grid of them for each matrix. A vector has one for each row, or for each matrix of a stack. ModelOpt puts
 * an axis of 1 after each of the grid's. */
static bool set_scales(struct folding *folding, const struct gk_tensor *scales)
{
    const uint64_t *shape = scales->shape;
    uint64_t slices = folding->packing.slices, across = shape[0], down = shape[1];

    if (scales->weights == 1 || scales->weights == slices)
        across = down = 1;
    else if (scales->rank == 1)
        across = 1, down = shape[0];
    else if (scales->rank == 4)
        across = shape[1], down = shape[3];
    return suits(folding, scales,
                 (is_float(scales) || is_exponent(scales)) &&
                     (scales->weights == 1 || scales->weights == across * down * slices)) &&
           set_groups(folding, scales, across, down);
}

static void take_groups(struct folding *folding, const char *suffix)
{
    const struct gk_tensor *groups = folding->packing.parts[GK_PACKED_GROUPS] = take(folding, suffix);

    folding->packing.is_in_order =
        !groups || (folding->scheme.method == GK_BY_GPTQ && folding->scheme.is_in_order);
    if (groups)
        suits(folding, groups, is_stored_as(groups, "I32") && has_shape(groups, folding->packing.cols, 1));
}

/* Its older versions save them as bytes, and even where they are all 0. */
static void take_zero_points(struct folding *folding)
{
    struct gk_packing *packing = &folding->packing;
    const struct gk_tensor *zeros = packing->parts[GK_PACKED_ZEROS] = take(folding, "_zero_point");

    packing->is_symmetric = !zeros || folding->scheme.is_symmetric;
    if (zeros) {
        bool is_plain = is_stored_as(zeros, "I8");

        suits(folding, zeros,
              (is_plain || is_stored_as(zeros, "I32")) && packing->slices == 1 &&
                  has_shape(zeros, gk_groups_in_row(packing),
                            is_plain ? packing->rows : words_for(packing->rows, packing->bits)));
    }
    take_groups(folding, "_g_idx");
}

/* FP8 and INT8. */
static void describe_bytes(struct folding *folding)
{
    const struct gk_tensor *codes = codes_of(folding), *scales = take(folding, "_scale_inv");
    struct gk_packing *packing = &folding->packing;
    enum gk_method method = folding->scheme.method;

    scales = scales ? scales : take(folding, "_scale");
    packing->bits = 8;
    packing->is_signed = !codes->storage;
    packing->levels = packing->is_signed                 ? GK_INTEGER_LEVELS
                      : codes->storage == GK_STORED_E4M3 ? GK_E4M3_LEVELS
                                                         : GK_E5M2_LEVELS;
    /* Beside FP8, signed bytes are pairs of FP4 codes. */
    if (suits(folding, codes,
              codes->rank <= 3 &&
                  (codes->storage || method == GK_BY_COMPRESSED_TENSORS || method == GK_BY_MODELOPT)) &&
        need(folding, scales, method == GK_BY_FP8 ? "_scale_inv" : "_scale") &&
        set_shape(folding, codes->shape[0], codes->shape[1], codes->shape[2]) &&
        set_scales(folding, scales) && packing->is_signed)
        take_zero_points(folding);
}

/* compressed-tensors' integers of up to 8 bits. Only another tensor says how many a row has. */
static void describe_words(struct folding *folding)
{
    const struct gk_tensor *codes = codes_of(folding), *scales = take(folding, "_scale");
    const struct gk_tensor *sizes = take(folding, "_shape");
    struct gk_packing *packing = &folding->packing;
    uint64_t stored[3] = { 0 }, cols = 0;

    if (!need(folding, scales, "_scale") || !need(folding, sizes, "_shape") ||
        !suits(folding, sizes,
               (is_stored_as(sizes, "I64") || is_stored_as(sizes, "I32")) && sizes->weights == codes->rank &&
                   codes->rank <= 3))
        return;
    gk_draft_try(folding->draft, gk_model_read(folding->draft->model, sizes, stored, folding->draft->err));
    memcpy(&cols, (uint8_t *)stored + sizes->bytes - sizes->type->block_bytes, sizes->type->block_bytes);
    if (!set_shape(folding, cols, codes->shape[1], codes->shape[2]))
        return;
    packing->bits = (unsigned)GK_MIN(codes->shape[0] * 32 / cols, 8);
    if (suits(folding, codes,
              folding->scheme.widths >> packing->bits & 1 && packing->bits &&
                  words_for(cols, packing->bits) == codes->shape[0]) &&
        set_scales(folding, scales))
        take_zero_points(folding);
}

static void take_factor(struct folding *folding, enum gk_packed_part part, const char *suffix)
{
    const struct gk_tensor *factor = folding->packing.parts[part] = take(folding, suffix);

    if (factor)
        suits(folding, factor, is_float(factor) && factor->weights == 1);
    else if (part == GK_PACKED_FACTOR)
        need(folding, factor, suffix);
}

/* MXFP4 and NVFP4, which the type of the scales tells apart. gpt-oss has an axis for a block's bytes. */
static void describe_fp4(struct folding *folding, const char *suffix)
{
    const struct gk_tensor *codes = codes_of(folding), *scales = take(folding, suffix);
    struct gk_packing *packing = &folding->packing;

    if (!need(folding, scales, suffix))
        return;

    bool is_nvfp4 = scales->storage == GK_STORED_E4M3;
    const uint64_t *rest = codes->shape + (codes->rank == 4 ? 2 : 1);
    packing->levels = GK_E2M1_LEVELS;
    packing->bits = 4;
    packing->group_cols = is_nvfp4 ? 16 : 32;
    packing->group_rows = 1;
    packing->parts[GK_PACKED_SCALES] = scales;
    packing->is_linear = codes->rank == 4;
    packing->has_dividing_factors = folding->scheme.method == GK_BY_COMPRESSED_TENSORS;
    if (!suits(folding, scales,
               (is_nvfp4 ? codes->rank == 2 : is_exponent(scales)) && scales->shape[1] == rest[0] &&
                   scales->shape[2] == rest[1] && scales->rank <= 3 &&
                   scales->weights * (packing->group_cols / 2) == codes->weights) ||
        !set_shape(folding, scales->shape[0] * packing->group_cols, rest[0], rest[1]) || !is_nvfp4)
        return;
    take_factor(folding, GK_PACKED_FACTOR, packing->has_dividing_factors ? "_global_scale" : "_scale_2");
    take_factor(folding, GK_PACKED_INPUT_FACTOR,
                packing->has_dividing_factors ? ".input_global_scale" : ".input_scale");
}

/* GPTQ and AWQ. Layers may differ in their bits, which the zero points show. */
static void describe_columns(struct folding *folding)
{
    const struct gk_tensor *codes = codes_of(folding), *scales = take(folding, ".scales");
    const struct gk_tensor *zeros = folding->packing.parts[GK_PACKED_ZEROS] = take(folding, ".qzeros");
    struct gk_packing *packing = &folding->packing;
    bool is_awq = folding->scheme.method == GK_BY_AWQ;

    if (!need(folding, scales, ".scales") || !need(folding, zeros, ".qzeros") ||
        !suits(folding, scales, is_float(scales) && scales->rank == 2 && scales->weights))
        return;

    uint64_t rows = scales->shape[0], groups = scales->rows;
    unsigned bits = packing->bits = (unsigned)GK_MIN(zeros->shape[0] * 32 / rows, 32);
    packing->order = is_awq ? GK_AWQ_ORDER : GK_GPTQ_ORDER;
    packing->is_linear = true;
    packing->is_symmetric = folding->scheme.is_symmetric;
    packing->has_lowered_zeros = folding->scheme.has_lowered_zeros;
    if (suits(folding, zeros,
              is_stored_as(zeros, "I32") && has_shape(zeros, words_for(rows, bits), groups) &&
                  (bits == 4 || (!is_awq && (bits == 2 || bits == 3 || bits == 8)))) &&
        suits(folding, codes,
              is_stored_as(codes, "I32") && codes->rank == 2 &&
                  (is_awq ? codes->shape[0] * 8 == rows
                          : codes->shape[0] == rows && codes->rows * 32 % bits == 0)) &&
        set_shape(folding, is_awq ? codes->rows : codes->rows * 32 / bits, rows, 1) &&
        set_groups(folding, scales, groups, rows))
        take_groups(folding, ".g_idx");
}

/* Whether the codes' name ends with THEIRS. The stem is then that name with OURS in its place. */
static bool has_stem(struct folding *folding, const char *theirs, const char *ours)
{
    struct gk_text name = codes_of(folding)->name;

    if (!gk_text_ends_with(name, theirs))
        return false;

    size_t kept = name.size - strlen(theirs);
    char *stem = gk_model_allocate(folding->draft->model, kept + strlen(ours) + 1);
    if (!stem) {
        gk_draft_try(folding->draft, gk_fail_memory(folding->draft->err));
        return false;
    }
    memcpy(mempcpy(stem, name.bytes, kept), ours, strlen(ours) + 1);
    folding->stem = gk_text_of(stem);
    return true;
}

/* Returns whether TENSOR is the codes of a matrix, which is then in hand. */
static bool describe(struct folding *folding, const struct gk_tensor *tensor)
{
    enum gk_method method = folding->scheme.method;
    bool is_bytes = tensor->storage || is_stored_as(tensor, "I8"), is_pairs = is_stored_as(tensor, "U8");

    folding->packing = (struct gk_packing){ .parts = { tensor }, .panels = folding->panels };
    folding->stem = tensor->name;
    if (tensor->rank < 2)
        return false;
    if ((method == GK_BY_GPTQ || method == GK_BY_AWQ) && has_stem(folding, ".qweight", ".weight"))
        describe_columns(folding);
    else if (is_pairs && has_stem(folding, "_blocks", ""))
        describe_fp4(folding, "_scales");
    else if (is_pairs && (has_stem(folding, "_packed", "") || gk_text_ends_with(tensor->name, ".weight")))
        describe_fp4(folding, "_scale");
    else if (is_stored_as(tensor, "I32") && has_stem(folding, "_packed", ""))
        describe_words(folding);
    else if (is_bytes &&
             (gk_text_ends_with(tensor->name, ".weight") || gk_text_ends_with(tensor->name, "_proj")))
        describe_bytes(folding);
    else
        return false;
    return true;
}

static bool is_for_activations(struct gk_text name)
{
    for (const char *const *end = FOR_ACTIVATIONS; *end; end++)
        if (gk_text_ends_with(name, *end))
            return true;
    return false;
}

/* OUT has room for all the model's tensors. Returns how many it gets. */
static size_t fold_all(struct folding *folding, struct gk_tensor *out)
{
    struct gk_draft *draft = folding->draft;
    const struct gk_tensor **stored = draft->model->by_name;
    size_t count = 0;

    for (size_t i = 0; i < draft->model->tensor_count && !draft->status; i++) {
        if (folding->is_taken[i] || !describe(folding, stored[i]))
            continue;
        folding->is_taken[i] = true;
        gk_draft_try(draft, gk_view_packed(draft->model, &folding->packing, &out[count], draft->err));
        out[count++].name = folding->stem;
    }
    for (size_t i = 0; i < draft->model->tensor_count; i++)
        if (!folding->is_taken[i] && !is_for_activations(stored[i]->name))
            out[count++] = *stored[i];
    return count;
}

void gk_fold_quantized(struct gk_draft *draft, const struct gk_scheme *scheme)
{
    struct folding folding = { .draft = draft, .scheme = *scheme };
    struct gk_model *model = draft->model;
    struct gk_tensor *tensors = gk_model_allocate(model, (model->tensor_count + 1) * sizeof *tensors);
    bool is_transposed = scheme->method == GK_BY_GPTQ || scheme->method == GK_BY_AWQ;

    folding.is_taken = calloc(model->tensor_count + 1, sizeof(bool));
    folding.panels = is_transposed ? gk_make_panels(model) : NULL;
    if (tensors && folding.is_taken && (folding.panels || !is_transposed)) {
        size_t count = fold_all(&folding, tensors);

        gk_draft_try(draft, gk_model_set_tensors(model, tensors, count, draft->err));
    } else {
        draft->status = gk_fail_memory(draft->err);
    }
    free(folding.is_taken);
}

bool gk_is_empty_bias(struct gk_draft *draft, const struct gk_tensor *tensor)
{
    char name[GK_MAX_NAME_BYTES + sizeof "weight"];

    if (!gk_text_ends_with(tensor->name, ".bias"))
        return false;
    snprintf(name, sizeof name, "%.*sweight", (int)(tensor->name.size - strlen("bias")), tensor->name.bytes);

    const struct gk_tensor *weight = gk_model_find_tensor(draft->model, name);
    if (!weight || !gk_packing_of_view(weight) || !is_float(tensor) ||
        !has_shape(tensor, weight->shape[1], 1))
        return false;

    /* With a spare 0 at the end, each byte can be compared with the next. */
    uint8_t *bytes = calloc(tensor->bytes + 1, 1);
    gk_draft_try(draft,
                 bytes ? gk_model_read(draft->model, tensor, bytes, draft->err) : gk_fail_memory(draft->err));

    bool is_empty = bytes && memcmp(bytes, bytes + 1, tensor->bytes) == 0;
    free(bytes);
    return is_empty;
}
