/* A sample comes in pieces, each of rows from one matrix. The device encodes them, and the host measures the
 * bytes: those are the same everywhere, but a device's sums are not. */
#include "convert/survey.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/limits.h"
#include "convert/head_inputs.h"
#include "run/chunk.h"

#define SAMPLED_SHARE 256 /* one weight in so many */
#define LEAST_PIECES 2
#define MOST_PIECES 32

/* The rest of a tensor may do worse than its sample, which must keep to this share of a type's limit. */
#define SAMPLE_MARGIN 0.85

struct survey {
    const struct gk_plan *plan;
    struct gk_choices *choices;
    struct gk_tensor *samples; /* what the pipeline cuts into pieces */
    float *head_inputs;
    uint64_t head_cols;
    double plain_errors[GK_TYPE_COUNT]; /* of each candidate so far, for the piece whose turn it is */
};

/* Sums of squared errors: by importance, as candidates are compared, and plain. */
struct loss {
    double weighted, plain;
};

struct piece {
    struct gk_chunk chunk;
    const float *importance; /* that errors are judged by, or NULL */
    double mean_importance;
    float weights[GK_ROW_PIECE], decoded[GK_ROW_PIECE];
};

static uint32_t piece_cols(const struct gk_tensor *source)
{
    return (uint32_t)GK_MIN(source->shape[0], GK_ROW_PIECE);
}

static uint32_t piece_rows(const struct gk_tensor *source)
{
    return (uint32_t)GK_MIN(GK_ROW_PIECE / piece_cols(source), gk_slice_rows(source));
}

static uint64_t count_pieces(const struct gk_tensor *source)
{
    uint64_t wanted =
        GK_MAX(source->weights / SAMPLED_SHARE / GK_ROW_PIECE, source->rows / gk_slice_rows(source));

    return GK_MIN(GK_MIN(GK_MAX(wanted, LEAST_PIECES), MOST_PIECES), source->rows / piece_rows(source));
}

static struct gk_item describe(void *context, size_t item)
{
    const struct survey *survey = context;

    return (struct gk_item){ .tensor = &survey->samples[item],
                             .most_rows = piece_rows(survey->choices->all[item].source) };
}

/* A place in part N of COUNT parts of ALL, which falls in step with no period, such as a head's. Each of
 * TURNS turns has another. */
static uint64_t place_in_part(uint64_t n, uint64_t count, uint64_t all, uint64_t turn, uint64_t turns)
{
    uint64_t first = n * (all / count) + GK_MIN(n, all % count), span = all / count + (n < all % count);

    return first + ((n * 0x9e3779b97f4a7c15 >> 32) + turn * span / turns) % span;
}

static uint64_t sampled_row(const struct gk_tensor *source, uint64_t piece, uint32_t n)
{
    uint64_t pieces = count_pieces(source), rows = gk_slice_rows(source), slices = source->rows / rows;
    uint64_t slice = slices < pieces ? piece * slices / pieces : place_in_part(piece, pieces, slices, 0, 1);

    return slice * rows + place_in_part(n, piece_rows(source), rows, piece, pieces);
}

static int read_piece(const struct survey *survey, const struct gk_choice *choice, uint64_t number,
                      struct gk_worker *worker, struct piece *piece, struct gk_error *err)
{
    const struct gk_tensor *source = choice->source;
    struct gk_window window = { .rows = 1, .cols = piece_cols(source) };

    for (uint32_t n = 0; n < piece_rows(source); n++) {
        uint8_t *row = worker->slot->input + n * gk_row_bytes(source->type, window.cols);

        window.row = sampled_row(source, number, n);
        GK_TRY(gk_read_rows(survey->plan->request.model, source, window, &worker->reader, row, err));
        piece->chunk = gk_chunk_of(survey->plan->request.model, source, window);
        GK_TRY(gk_chunk_decode(&piece->chunk, row, piece->weights + n * window.cols, err));
    }
    window.rows = piece_rows(source);
    piece->chunk = gk_chunk_of(survey->plan->request.model, source, window);
    return choice->entry ? gk_chunk_read_importance(&piece->chunk, survey->plan->request.imatrix,
                                                    choice->entry, worker, err)
                         : 0;
}

/* Sets the piece's mean importance, and returns its peakiness. The mean of floats' bits is nearly those of
 * their geometric mean, and needs no logarithm. */
static double weigh_piece(struct piece *piece)
{
    uint64_t bits = 0, positive = 0;
    double sum = 0;

    for (uint32_t col = 0; piece->importance && col < piece->chunk.task.cols; col++) {
        sum += piece->importance[col];
        positive += piece->importance[col] > 0;
        bits += piece->importance[col] > 0 ? gk_float_bits(piece->importance[col]) : 0;
    }
    if (!positive) {
        piece->importance = NULL;
        return piece->mean_importance = 1;
    }
    piece->mean_importance = sum / piece->chunk.task.cols;
    return sum / (double)positive / gk_bits_float((uint32_t)(bits / positive));
}

static struct gk_distance measure(const struct piece *piece, const float *decoded)
{
    return gk_cpu_distance(piece->weights, decoded, piece->importance, piece->chunk.task.rows,
                           piece->chunk.task.cols);
}

static int try_type(const struct survey *survey, const struct gk_type *type, struct gk_worker *worker,
                    struct piece *piece, struct loss *out, struct gk_error *err)
{
    struct gk_task task = piece->chunk.task;
    struct gk_encoding encoding;
    struct gk_outcome outcome;

    *out = (struct loss){ 0 };
    if (type == task.from)
        return 0;
    task.to = type;
    if (type->kind != GK_KIND_FLOAT) {
        encoding =
            gk_encoding_of(gk_id_of(type), GK_MIN(survey->plan->request.recipe->effort, GK_EFFORT_DEFAULT));
        task.encoding = &encoding;
    }
    GK_TRY(worker->backend->convert(worker->slot, &task, &outcome, err));
    task = gk_task_back(&task);
    if (outcome.refused || !gk_cpu_decode(&task, worker->slot->output, piece->decoded)) {
        out->weighted = INFINITY;
        return 0;
    }

    struct gk_distance distance = measure(piece, piece->decoded);
    *out = (struct loss){ distance.weighted_error / piece->mean_importance, distance.error };
    return 0;
}

/* Rules out the types that do not hold the whole sample. A single piece may be from a dead expert. */
static void drop_unheld(const struct survey *survey, struct gk_choice *choice)
{
    double norm = choice->sample.norm;
    double mean_square = norm / (double)choice->sample.rows / piece_cols(choice->source);

    for (size_t n = 0; n < choice->count; n++) {
        struct gk_candidate *each = &choice->candidates[n];
        double limit = SAMPLE_MARGIN * gk_held_error(gk_limits_of(each->type, choice->source), mean_square);

        if (survey->plain_errors[n] > limit * limit * norm)
            each->error = INFINITY;
    }
}

static int survey_piece(struct survey *survey, struct gk_choice *choice, uint64_t number,
                        struct gk_worker *worker, struct piece *piece, struct gk_error *err)
{
    struct loss losses[GK_TYPE_COUNT];
    double pieces = (double)count_pieces(choice->source), cancelled = 0;
    uint64_t slice_rows = gk_slice_rows(choice->source);
    bool is_stack = choice->source->rows > slice_rows;

    if (is_stack || !number)
        GK_TRY(gk_estimate_cancelled(choice->correlated, sampled_row(choice->source, number, 0) / slice_rows,
                                     &cancelled, err));
    GK_TRY(read_piece(survey, choice, number, worker, piece, err));
    piece->importance = choice->entry ? worker->slot->importance
                        : choice->role == GK_ROLE_HEAD && survey->head_cols == choice->source->shape[0]
                            ? survey->head_inputs
                            : NULL;

    double peakiness = weigh_piece(piece), norm = measure(piece, piece->weights).norm;
    for (size_t n = 0; n < choice->count; n++)
        GK_TRY(try_type(survey, choice->candidates[n].type, worker, piece, &losses[n], err));

    gk_await_turn(worker);
    for (size_t n = 0; n < choice->count; n++) {
        choice->candidates[n].error += losses[n].weighted;
        survey->plain_errors[n] = (number ? survey->plain_errors[n] : 0) + losses[n].plain;
    }
    choice->sample.norm += norm;
    choice->sample.rows += piece->chunk.task.rows;
    choice->sample.peakiness += peakiness / pieces;
    choice->sample.cancelled += is_stack ? cancelled / pieces : cancelled;
    choice->sample.input_squares += piece->importance ? piece->mean_importance / pieces : 0;
    if (number + 1 == count_pieces(choice->source))
        drop_unheld(survey, choice);
    return 0;
}

static int process(void *context, size_t item, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    struct survey *survey = context;
    struct piece *piece = malloc(sizeof *piece);
    int status = piece ? survey_piece(survey, &survey->choices->all[item], window.row / window.rows, worker,
                                      piece, err)
                       : gk_fail_memory(err);

    free(piece);
    return status;
}

static int run(struct survey *survey, struct gk_device *device, struct gk_error *err)
{
    for (size_t i = 0; i < survey->choices->count; i++) {
        const struct gk_choice *choice = &survey->choices->all[i];
        uint64_t cols = piece_cols(choice->source),
                 rows = count_pieces(choice->source) * piece_rows(choice->source);

        survey->samples[i] = (struct gk_tensor){
            .type = choice->source->type, .shape = { cols, rows }, .rows = rows, .weights = rows * cols
        };
        if (choice->role == GK_ROLE_HEAD && !survey->head_cols) {
            survey->head_cols = choice->source->shape[0];
            GK_TRY(gk_estimate_head_inputs(survey->plan, survey->head_cols, &survey->head_inputs, err));
        }
    }
    return gk_pipeline_run(device,
                           &(struct gk_job){ .items = survey->choices->count,
                                             .context = survey,
                                             .describe = describe,
                                             .process = process,
                                             .ordered = true },
                           err);
}

int gk_survey(const struct gk_plan *plan, struct gk_choices *choices, struct gk_device *device,
              struct gk_error *err)
{
    struct survey survey = { .plan = plan,
                             .choices = choices,
                             .samples = calloc(choices->count + 1, sizeof *survey.samples) };
    int status = survey.samples ? run(&survey, device, err) : gk_fail_memory(err);

    free(survey.samples);
    free(survey.head_inputs);
    return status;
}
