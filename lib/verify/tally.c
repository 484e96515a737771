#include "verify/tally.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/imatrix/keys.h"

#define LEAST_BLOCK 32u

/* Under a row's scale, a block of small weights is only as precise as the row lets it be. */
#define ROW_SHARE 0.01

/* A tensor with this many rows that are damaged gets no more trials, so a wrong file is failed quickly. */
#define MOST_TRIED_FAILURES 8

/* An imatrix, or another encoder, may leave a row this many times further off than a trial does. */
#define TRIAL_LEEWAY 2

/* A row that a ternary type holds this well is made of ternary weights. */
#define TERNARY_ROW 1e-3

/* Below the square of this, the terms of products are subnormal and lose their precision. */
#define LEAST_PRODUCT 1e-33

/* Far above what the order of an f64 sum can change, and far below what one code does. */
#define SUMMING_ERROR 1e-11

void gk_set_block_rules(struct gk_comparison *comparison, struct gk_limits limits)
{
    comparison->block = GK_MAX(comparison->type->block_weights, LEAST_BLOCK);
    comparison->slack =
        gk_square(limits.resolution * comparison->factor / fmin(limits.block, limits.shape)) + 1e-100;
    comparison->row_share = comparison->type->header_bytes ? ROW_SHARE : 0;
}

static enum gk_method find_method(const struct gk_verification *verification)
{
    struct gk_text said = gk_metadata_text(gk_model_metadata(verification->model), GK_KEY_ROUNDING);

    return gk_text_is(said, GK_SAYS_REFINED)       ? GK_REFINED
           : gk_text_is(said, GK_SAYS_COMPENSATED) ? GK_COMPENSATED
                                                   : GK_NEAREST;
}

int gk_tally_begin(struct gk_tally *tally, const struct gk_verification *verification, struct gk_pair *pair,
                   struct gk_error *err)
{
    const struct gk_tensor *tensor = pair->result.tensor;

    gk_tally_free(tally);
    *tally = (struct gk_tally){ .verification = verification, .pair = pair };
    if (gk_is_only_copied(tensor->type))
        return 0;
    tally->limits = gk_limits_under(find_method(verification), tensor->type, tensor);
    tally->matrices = calloc(gk_judged_matrices(tensor), sizeof *tally->matrices);
    if (!tally->matrices)
        return gk_fail_memory(err);
    if (!gk_has_experts(tensor))
        return 0;
    pair->experts = calloc(tensor->shape[2], sizeof *pair->experts);
    pair->expert_count = pair->experts ? tensor->shape[2] : 0;
    return pair->experts ? 0 : gk_fail_memory(err);
}

void gk_tally_free(struct gk_tally *tally)
{
    free(tally->matrices);
}

__attribute__((format(printf, 3, 4))) static void fail(struct gk_failures *failures, uint64_t row,
                                                       const char *format, ...)
{
    va_list arguments;

    if (!failures->count) {
        failures->first = row;
        va_start(arguments, format);
        vsnprintf(failures->why, sizeof failures->why, format, arguments);
        va_end(arguments);
    }
    failures->count += !failures->count || failures->last != row;
    failures->last = row;
}

/* The first is ggml's. In bf16, the small weights beside an outlier share one rounding error: sound rows of
 * GPT-2 reach 6e-4. */
static double kernel_limit(enum gk_kernel kernel)
{
    return gk_rounding_of(kernel) != GK_ROUNDS_TO_BF16 ? 5e-4 : 5e-3;
}

/* Each is judged against what its squares come to on average, since a single product may be near 0. */
static void add_products(struct gk_tally *tally, uint64_t first_row, const struct gk_comparison *comparison,
                         const struct gk_findings *findings)
{
    struct gk_verified_tensor *result = &tally->pair->result;
    uint32_t products = comparison->batch * comparison->rows;

    result->multiplied = true;
    for (uint32_t row = 0; row < comparison->rows; row++) {
        double usual =
            comparison->batch * (GK_PROBE_POWER * findings->rows[row].plain.own + gk_square(LEAST_PRODUCT));

        for (uint32_t at = row; at < products; at += comparison->rows) {
            tally->product_error += gk_square((double)findings->of_decoded[at] - findings->of_reference[at]);
            tally->product_norm += gk_square(findings->of_reference[at]);
        }
        for (enum gk_kernel kernel = 0; kernel < GK_KERNELS; kernel++) {
            const float *got = findings->of_kernel[kernel];
            double limit = fmin(kernel_limit(kernel), tally->verification->criteria->most_kernel_error),
                   error = 0;

            if (!(comparison->kernels >> kernel & 1))
                continue;
            for (uint32_t at = row; at < products; at += comparison->rows)
                error += gk_square((double)got[at] * comparison->factor - findings->of_decoded[at]);
            error = isnan(error) ? INFINITY : error / usual;
            result->kernel_error = GK_MAX(result->kernel_error, error);
            if (error > limit)
                fail(&tally->kernel_rows, first_row + row,
                     "the %s kernel disagrees with the decoded weights: its squared error is %.2g, and the "
                     "limit %.2g",
                     gk_kernel_name(kernel), error, limit);
        }
    }
}

static void add_piece(struct gk_tally *tally, uint64_t col, const struct gk_row_findings *piece)
{
    struct gk_row_findings *row = &tally->row;

    if (!col) {
        *row = (struct gk_row_findings){ 0 };
        tally->row_limits = tally->limits;
    }
    gk_add_squares(&row->plain, piece->plain);
    gk_add_squares(&row->weighted, piece->weighted);
    row->largest_error = GK_MAX(row->largest_error, piece->largest_error);
    if (!col || piece->error.value > row->error.value) {
        row->error = piece->error;
        tally->error_col = col + piece->error.col;
    }
    if (!col || piece->shape.value > row->shape.value) {
        row->shape = piece->shape;
        tally->shape_col = col + piece->shape.col;
    }
}

static bool is_within(const struct gk_sums *row, struct gk_limits limits)
{
    return row->errors.worst_block_rmse <= limits.block && row->errors.worst_block_shape <= limits.shape &&
           !gk_exceeds(row, limits.row) && row->errors.worst_row_unlikeness <= limits.row_unlikeness &&
           !gk_has_shrunk(row, limits.least_row_size);
}

/* Makes room for a row of which a trial has made SOUND. */
static void widen(struct gk_limits *limits, const struct gk_sums *sound)
{
    const struct gk_errors *errors = &sound->errors;
    double unexplained = gk_root_ratio(sound->plain.error - sound->allowance, sound->plain.reference);

    if (sound->holdable > 0)
        limits->least_row_size =
            fmin(limits->least_row_size, sqrt(sound->plain.own / sound->holdable) / TRIAL_LEEWAY);

    /* These types' limits on error hold for any weights. */
    if (limits->ternary_block > 0)
        return;
    limits->block = fmax(limits->block, TRIAL_LEEWAY * errors->worst_block_rmse);
    limits->shape = fmax(limits->shape, 1 - (1 - errors->worst_block_shape) / TRIAL_LEEWAY);
    limits->row = fmax(limits->row, TRIAL_LEEWAY * unexplained);
    limits->row_unlikeness = fmax(limits->row_unlikeness, TRIAL_LEEWAY * errors->worst_row_unlikeness);
}

/* For a row, or a piece of one, of which FOUND was found against the bytes at REFERENCE. */
static int try_if_doubtful(struct gk_tally *tally, struct gk_trial *trial,
                           const struct gk_comparison *comparison, const struct gk_row_findings *found,
                           const uint8_t *reference, struct gk_error *err)
{
    struct gk_sums sums = gk_sums_of_row(found, 0, comparison->cols, tally->limits, comparison->factor);
    double ternary = tally->limits.ternary_block;
    bool inexact = ternary > 0 && sums.errors.worst_block_rmse > ternary;

    if ((is_within(&sums, tally->limits) && !inexact) || !gk_is_quantized(comparison->type) ||
        tally->rows.count >= MOST_TRIED_FAILURES)
        return 0;
    for (enum gk_trial_kind kind = 0; kind < GK_TRIAL_KINDS; kind++) {
        GK_TRY(gk_trial_run(trial, kind, *comparison, reference, &found, err));
        if (!found)
            break;

        struct gk_sums sound = gk_sums_of_row(found, 0, comparison->cols, tally->limits, comparison->factor);
        if (inexact && sound.errors.worst_row_rmse <= TERNARY_ROW) {
            tally->row_limits.block = ternary;
            break;
        }
        widen(&tally->row_limits, &sound);
        if (is_within(&sums, tally->row_limits))
            break;
    }
    return 0;
}

static void judge_row(struct gk_tally *tally, const struct gk_sums *row)
{
    const struct gk_criteria *criteria = tally->verification->criteria;
    const char *type = tally->pair->result.tensor->type->name;
    const struct gk_errors *errors = &row->errors;
    struct gk_limits limits = tally->row_limits;
    uint64_t index = errors->worst_row;

    if (criteria->exact && errors->largest_error > 0)
        fail(&tally->rows, index, "differs from the reference, by up to %.3g", errors->largest_error);
    else if (errors->worst_block_rmse > limits.block)
        fail(&tally->rows, index,
             "the block at column %" PRIu64 " is %.3g%% from the reference, and the limit for %s is %.3g%%",
             tally->error_col, 100 * errors->worst_block_rmse, type, 100 * limits.block);
    else if (errors->worst_block_shape > limits.shape)
        fail(&tally->rows, index,
             "the block at column %" PRIu64
             " is %.3g%% from the reference in shape, and the limit for %s is %.3g%%",
             tally->shape_col, 100 * errors->worst_block_shape, type, 100 * limits.shape);
    else if (gk_exceeds(row, limits.row))
        fail(&tally->rows, index, "is %.3g%% from the reference, and the limit for %s is %.3g%%",
             gk_error_percent(row), type, 100 * limits.row);
    else if (errors->worst_row_unlikeness > limits.row_unlikeness)
        fail(&tally->rows, index, "is %.3g%% unlike the reference, and the limit for %s is %.3g%%",
             100 * errors->worst_row_unlikeness, type, 100 * limits.row_unlikeness);
    else if (gk_has_shrunk(row, limits.least_row_size))
        fail(&tally->rows, index, "has only %.3g%% of the reference's size", gk_size_percent(row));
    else if (errors->worst_row_rmse > criteria->most_row_rmse)
        fail(&tally->rows, index, "is %.3g%% from the reference, and --max-row-rmse is %.3g%%",
             100 * errors->worst_row_rmse, 100 * criteria->most_row_rmse);
    else if (errors->largest_error > criteria->most_error)
        fail(&tally->rows, index, "a weight is %.3g from the reference's, and --max-error is %.3g",
             errors->largest_error, criteria->most_error);
}

static bool passes_for_type(struct gk_tally *tally, const struct gk_matrix_sums *matrix, const char *whole)
{
    const struct gk_sums *sums = &matrix->sums;
    struct gk_limits limits = tally->limits;
    const char *type = tally->pair->result.tensor->type->name;
    uint64_t row = sums->errors.worst_row;

    if (gk_exceeds(sums, matrix->limit))
        fail(&tally->experts, row,
             "is the worst of its %s, which is %.3g%% from the reference, and the limit for %s is %.3g%%",
             whole, gk_error_percent(sums), type, 100 * matrix->limit);
    else if (gk_unlikeness(sums, limits) > limits.tensor_unlikeness)
        fail(&tally->experts, row,
             "is the worst of its %s, which is %.3g%% unlike the reference, and the limit for %s is %.3g%%",
             whole, 100 * gk_unlikeness(sums, limits), type, 100 * limits.tensor_unlikeness);
    else if (gk_has_shrunk(sums, limits.least_tensor_size) && gk_exceeds(sums, GK_MOST_HELD_ERROR))
        fail(&tally->experts, row, "is the worst of its %s, which has only %.3g%% of the reference's size",
             whole, gk_size_percent(sums));
    else
        return true;
    return false;
}

/* Once the whole tensor has been read. A dead expert answers only for its rows, and to --max-rmse. */
static void judge_matrix(struct gk_tally *tally, const struct gk_matrix_sums *matrix)
{
    struct gk_errors errors = gk_errors_of(&matrix->sums);
    const char *whole = tally->pair->experts ? "expert" : "tensor";
    double most = tally->verification->criteria->most_rmse;
    bool dead = gk_is_dead(tally->pair->result.tensor, errors.squared_norm, tally->tensor.plain.reference);

    if ((dead || passes_for_type(tally, matrix, whole)) && errors.relative_rmse > most)
        fail(&tally->experts, errors.worst_row,
             "is the worst of its %s, which is %.3g%% from the reference, and --max-rmse is %.3g%%", whole,
             100 * errors.relative_rmse, 100 * most);
}

static void end_row(struct gk_tally *tally, uint64_t index, float factor)
{
    const struct gk_tensor *tensor = tally->pair->result.tensor;
    uint64_t rows = gk_judged_rows(tensor);
    struct gk_matrix_sums *matrix = &tally->matrices[index / rows];
    struct gk_sums row = gk_sums_of_row(&tally->row, index, tensor->shape[0], tally->limits, factor);

    judge_row(tally, &row);
    gk_add_sums(&matrix->sums, &row);
    if (matrix->sums.rows < rows)
        return;
    matrix->limit = gk_passing_error(
        tally->limits, matrix->sums.plain.reference / (double)(rows * tensor->shape[0]) / gk_square(factor));
    if (tally->pair->experts)
        tally->pair->experts[index / rows] = gk_errors_of(&matrix->sums);
    gk_add_sums(&tally->tensor, &matrix->sums);
}

int gk_tally_add(struct gk_tally *tally, struct gk_trial *trial, struct gk_window window,
                 const struct gk_comparison *comparison, const struct gk_findings *findings,
                 const uint8_t *reference_rows, struct gk_error *err)
{
    if (comparison->kernels)
        add_products(tally, window.row, comparison, findings);
    for (uint32_t row = 0; comparison->reference_type && row < window.rows; row++) {
        add_piece(tally, window.col, &findings->rows[row]);
        GK_TRY(try_if_doubtful(tally, trial, comparison, &findings->rows[row],
                               reference_rows + row * gk_row_bytes(comparison->reference_type, window.cols),
                               err));
        if (window.col + window.cols == tally->pair->result.tensor->shape[0])
            end_row(tally, window.row + row, comparison->factor);
    }
    return 0;
}

static void report_failures(const struct gk_tally *tally, enum gk_fault_kind kind,
                            const struct gk_failures *failures, const char *unit)
{
    const struct gk_tensor *tensor = tally->pair->result.tensor;
    char expert[48] = "", others[96] = "";

    if (!failures->count)
        return;
    if (tally->pair->experts)
        snprintf(expert, sizeof expert, " (expert %" PRIu64 ")", failures->first / gk_slice_rows(tensor));
    if (failures->count > 1)
        snprintf(others, sizeof others, "; %" PRIu64 " %s fail, up to row %" PRIu64, failures->count, unit,
                 failures->last);
    gk_report_add_of(tally->verification->report, kind, tally->pair, failures->first,
                     "%s: tensor %s: row %" PRIu64 "%s: %s%s", gk_pair_path(tally->verification, tally->pair),
                     tensor->name.bytes, failures->first, expert, failures->why, others);
}

/* Damage too slight for any limit still changes the error from what the encoder saw. */
static void check_against_encoder(const struct gk_tally *tally)
{
    struct gk_pair *pair = tally->pair;

    if (pair->encoded_error &&
        fabs(*pair->encoded_error - pair->errors.squared_error) > SUMMING_ERROR * *pair->encoded_error)
        gk_report_add_of(tally->verification->report, GK_FAULT_VALUES, pair, GK_NO_ROW,
                         "%s: tensor %s: does not read back as it was encoded; check the disk and the memory",
                         gk_pair_path(tally->verification, pair), pair->result.tensor->name.bytes);
}

void gk_tally_end(struct gk_tally *tally)
{
    struct gk_pair *pair = tally->pair;

    if (tally->tensor.rows == pair->result.tensor->rows) {
        pair->errors = gk_errors_of(&tally->tensor);
        pair->result.errors = &pair->errors;
        pair->result.weighted = pair->importance != NULL;
        pair->result.product_rmse = gk_root_ratio(tally->product_error, tally->product_norm);
        for (uint64_t i = 0; i < gk_judged_matrices(pair->result.tensor); i++)
            judge_matrix(tally, &tally->matrices[i]);
        if (tally->rows.count)
            report_failures(tally, GK_FAULT_VALUES, &tally->rows, "rows");
        else if (tally->experts.count)
            report_failures(tally, GK_FAULT_VALUES, &tally->experts, "experts");
        else
            check_against_encoder(tally);
    }
    report_failures(tally, GK_FAULT_KERNEL, &tally->kernel_rows, "rows");
}
