/* Telling the zeros of a preallocated file from a model's own. A model's follow its structure: whole tensors,
 * whole rows, or a pattern that the rows before have too. A download stops anywhere.
 *
 * Before a job, a few bytes are read at the end of each tensor and part, and at even steps. Only where they
 * are zeros is more read, back to where those start. Smaller gaps are found in what the job itself reads. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/tile.h"
#include "model/download.h"

#define PROBES 256                     /* at even steps through a model */
#define LEAST_STEP ((uint64_t)1 << 14) /* between those */
#define LEAST_ZEROS 256                /* fewer bytes say nothing */
#define LEAST_HOLE 4096                /* nor do fewer, if data follows them */
#define LEAST_TAIL 16384               /* nor do fewer, if they are whole rows at the end */
#define LEAST_DATA 32                  /* a tensor that has less counts as empty */

/* Before the zeros, to see what is usual there. A stream has no more at hand. */
#define SAMPLE_BYTES GK_PUMP_BLOCK_BYTES

struct search {
    const struct gk_input *input;
    struct gk_reader reader;
    const struct gk_tensor **stored; /* in the file's order */
    size_t count;
    uint8_t *sample;
};

/* A run of zero bytes, which may go on past END. */
struct zeros {
    uint64_t start, end;
    bool ends_part, ends_file;
};

static bool is_long_tail(struct zeros zeros)
{
    return zeros.ends_file && zeros.end - zeros.start >= LEAST_TAIL;
}

static uint64_t end_of(const struct gk_tensor *tensor)
{
    return tensor->offset + (tensor->type ? tensor->stored_bytes : 0);
}

static bool is_matrix(const struct gk_tensor *tensor)
{
    return tensor->type && tensor->rows > 1;
}

/* Other vectors, such as biases, may be zeros in any part. */
static bool is_telling(const struct gk_tensor *tensor)
{
    return is_matrix(tensor) || (tensor->type && gk_text_contains(tensor->name, "norm") &&
                                 gk_text_ends_with(tensor->name, "weight"));
}

/* Training starts these at zero. */
static bool starts_empty(const struct gk_tensor *tensor)
{
    static const char *const marks[] = { "lora_b", "lora.b", "lora_up", "lora.up", "lora_embedding_a",
                                         "lokr_",  "hada_",  "oft_",    "zero",    "controlnet" };

    for (size_t i = 0; i < GK_COUNT(marks); i++)
        if (strcasestr(tensor->name.bytes, marks[i]))
            return true;
    /* An embedding's adapter has its halves the other way round. */
    return gk_text_is(tensor->name, "token_embd.weight.lora_a");
}

/* A vocabulary is padded further than other dimensions are, and any number of experts may be empty. */
static bool may_be_padding(const struct gk_tensor *tensor, uint64_t zeros)
{
    bool is_vocabulary = gk_text_contains(tensor->name, "emb") || gk_text_contains(tensor->name, "lm_head") ||
                         gk_text_is(tensor->name, "output.weight");
    uint64_t matrix_bytes = tensor->stored_bytes / tensor->rows * gk_slice_rows(tensor);

    return zeros <= tensor->stored_bytes / (is_vocabulary ? 2 : 4) ||
           (tensor->rank == 3 && zeros >= matrix_bytes && zeros % matrix_bytes < LEAST_DATA);
}

/* The longest run of zeros shortly before START, or UINT64_MAX if there is little else. */
static int find_usual(struct search *search, const struct gk_tensor *tensor, uint64_t start, uint64_t *usual,
                      struct gk_error *err)
{
    size_t size = GK_MIN(SAMPLE_BYTES, start - tensor->offset), run = 0, data = 0;

    GK_TRY(gk_read(&search->reader, search->input, start - size, search->sample, size, err));
    *usual = 0;
    for (size_t i = 0; i < size; i++) {
        run = search->sample[i] ? 0 : run + 1;
        data += !run;
        *usual = GK_MAX(*usual, run);
    }
    if (data < LEAST_DATA)
        *usual = UINT64_MAX;
    return 0;
}

/* A band of tiles mixes its rows, so the zeros of empty ones may start anywhere in the tile before. */
static bool starts_at_band(const struct gk_tensor *tensor, uint64_t start, uint64_t usual)
{
    uint64_t row_bytes = tensor->stored_bytes / tensor->rows, band_bytes = GK_TILE_ROWS * row_bytes;
    uint64_t matrix_bytes = gk_slice_rows(tensor) * row_bytes, at = (start - tensor->offset) % matrix_bytes;
    uint64_t rest = GK_MIN(gk_round_up(at, band_bytes), matrix_bytes) - at;

    return rest <= GK_TILE_ROWS * gk_row_bytes(tensor->type, GK_TILE_COLS) + 2 * usual;
}

/* Whether zeros from START leave the row before them whole. Its last bytes may be zeros by chance, and its
 * last blocks by rounding. Interleaved types mix their rows at a finer grain than zeros can show. */
static bool starts_at_row(const struct gk_tensor *tensor, uint64_t start, uint64_t usual)
{
    uint64_t rest = (end_of(tensor) - start) % (tensor->stored_bytes / tensor->rows);
    const struct gk_type *type = tensor->type;

    if (tensor->stored_type || type->kind == GK_KIND_OPAQUE)
        return true;
    if (tensor->layout == GK_LAYOUT_MMQ)
        return starts_at_band(tensor, start, usual);
    return rest <= 4 + 2 * usual || (rest % type->block_bytes == 0 && rest / type->block_bytes <= 4);
}

/* Whether the tensor in which the zeros start is broken off by them. */
static int breaks_off(struct search *search, const struct gk_tensor *tensor, struct zeros zeros, bool *out,
                      struct gk_error *err)
{
    uint64_t within = GK_MIN(zeros.end, end_of(tensor)) - zeros.start, usual;
    uint64_t row_bytes = tensor->stored_bytes / tensor->rows, least_hole = GK_MAX(LEAST_HOLE, 2 * row_bytes);

    if (!is_telling(tensor) || within < LEAST_ZEROS ||
        (!zeros.ends_file && !zeros.ends_part && zeros.end - zeros.start < least_hole))
        return 0;
    GK_TRY(find_usual(search, tensor, zeros.start, &usual, err));
    if (usual <= (within - LEAST_ZEROS) / 4)
        *out = !starts_at_row(tensor, zeros.start, usual) ||
               (is_long_tail(zeros) && usual < row_bytes && !may_be_padding(tensor, within));
    return 0;
}

/* Whether the zeros reach over more tensors than a model's own would. One matrix may be padded. Whole ones
 * may be empty, but a download seldom stops just between two, and a model does not lose a norm or much of
 * itself. */
static bool covers_too_much(const struct search *search, size_t first, struct zeros zeros)
{
    size_t matrices = 0, norms = 0;
    bool breaks_in = false;
    uint64_t bytes = 0;

    for (size_t i = first; i < search->count && search->stored[i]->offset < zeros.end; i++) {
        const struct gk_tensor *tensor = search->stored[i];
        uint64_t within = GK_MIN(end_of(tensor), zeros.end) - GK_MAX(tensor->offset, zeros.start);

        if (!is_telling(tensor) || starts_empty(tensor) || within < LEAST_ZEROS)
            continue;
        breaks_in |= tensor->offset < zeros.start;
        matrices += is_matrix(tensor);
        norms += !is_matrix(tensor);
        bytes += within;
    }
    if (!matrices || zeros.end - zeros.start < LEAST_TAIL)
        return false;
    /* In the middle of a file, the next matrix may start with empty rows too. */
    if (!zeros.ends_file)
        return breaks_in && matrices + norms > 2;
    return matrices + norms > 1 && (breaks_in || norms || bytes > search->input->bytes / 3);
}

/* An imatrix has an entry only for a matrix that some token reached, so it does not end in empty ones. */
static bool loses_entry(const struct search *search, size_t first, struct zeros zeros)
{
    size_t sums = 0, counts = 0;

    for (size_t i = first; zeros.ends_file && i < search->count; i++) {
        bool is_empty = search->stored[i]->offset >= zeros.start;

        sums += is_empty && gk_text_ends_with(search->stored[i]->name, ".in_sum2");
        counts += is_empty && gk_text_ends_with(search->stored[i]->name, ".counts");
    }
    return sums > 1 && counts > 1;
}

/* The zeros were found in tensor FIRST, and may start in an earlier one. */
static int judge(struct search *search, size_t first, struct zeros zeros, struct gk_error *err)
{
    bool is_unfilled = false;

    while (first && search->stored[first]->offset > zeros.start &&
           end_of(search->stored[first - 1]) > zeros.start)
        first--;

    const struct gk_tensor *tensor = search->stored[first];
    if (tensor->offset < zeros.start)
        GK_TRY(breaks_off(search, tensor, zeros, &is_unfilled, err));
    if (!is_unfilled && !covers_too_much(search, first, zeros) && !loses_entry(search, first, zeros))
        return 0;
    if (!zeros.ends_file)
        return gk_fail(err, GK_EVALUE,
                       "%s: tensor %s: breaks off into %" PRIu64 " or more bytes of zeros at byte %" PRIu64
                       ", as in a preallocated download that did not finish; download it again",
                       search->input->path, tensor->name.bytes, zeros.end - zeros.start, zeros.start);
    return gk_fail(err, GK_EVALUE,
                   "%s: tensor %s: ends in zeros, from byte %" PRIu64 " to the end of the file"
                   ", as in a preallocated download that did not finish; download it again",
                   search->input->path, tensor->name.bytes, zeros.start);
}

/* Where the last part that ends before POSITION does, or 0. */
static uint64_t part_end_before(const struct gk_input *input, uint64_t position)
{
    uint64_t end = 0;

    for (const struct gk_input *part = input->parts; part && end + part->bytes < input->start + position;
         part++)
        end += part->bytes;
    return end - GK_MIN(end, input->start);
}

/* A tensor's probes are whole steps before its end. Of a POSITION within it, 0 if there is none. */
static uint64_t probe_before(const struct gk_tensor *tensor, uint64_t step, uint64_t position)
{
    uint64_t back = gk_round_up(end_of(tensor) - position + 1, step);

    return end_of(tensor) - GK_MIN(back, end_of(tensor));
}

static uint64_t step_for(const struct gk_model *model)
{
    uint64_t step = 0;

    for (size_t i = 0; i < model->shard_count; i++)
        step += model->shards[i].header.data_end / PROBES;
    return GK_MAX(step, LEAST_STEP);
}

/* From the end backwards, so that no byte is read twice. */
static int search_file(struct search *search, uint64_t step, struct gk_error *err)
{
    uint64_t searched = UINT64_MAX;

    for (size_t i = search->count; i--;) {
        const struct gk_tensor *tensor = search->stored[i];

        for (uint64_t at = GK_MIN(end_of(tensor), searched); at > tensor->offset;) {
            struct zeros zeros = { at, at, .ends_file = i + 1 == search->count && at == end_of(tensor),
                                   .ends_part = at < search->input->bytes &&
                                                part_end_before(search->input, at + 1) == at };

            GK_TRY(gk_skip_zeros_back(&search->reader, search->input, search->stored[0]->offset, &zeros.start,
                                      err));
            if (zeros.end - zeros.start >= LEAST_ZEROS)
                GK_TRY(judge(search, i, zeros, err));
            searched = zeros.start;
            at = GK_MAX(probe_before(tensor, step, searched), part_end_before(search->input, searched));
        }
    }
    return 0;
}

int gk_model_check_filled(const struct gk_model *model, struct gk_error *err)
{
    struct search search = { .sample = malloc(SAMPLE_BYTES) };
    int status = search.sample ? 0 : gk_fail_memory(err);
    uint64_t step = step_for(model);

    for (size_t i = 0; !status && i < model->shard_count; i++) {
        search.input = &model->shards[i].input;
        search.stored = gk_header_stored_order(&model->shards[i].header, &search.count);
        status = search.stored ? search_file(&search, step, err) : gk_fail_memory(err);
        free(search.stored);
    }
    gk_reader_close(&search.reader);
    free(search.sample);
    return status;
}

/* The same probes, from the start forwards. A run of zeros is judged once it has ended, by its last probe. */
struct gk_zero_watch {
    struct search search;
    uint64_t step;
    size_t tensor;        /* that has the next probe */
    uint64_t start, seen; /* of the zeros that the bytes so far end in, and their end */
    struct zeros probed;  /* those, up to their last probe; zeroed if they have had none */
    size_t probed_tensor;
};

int gk_zero_watch_create(const struct gk_model *model, struct gk_zero_watch **out, struct gk_error *err)
{
    struct gk_zero_watch *watch = calloc(1, sizeof *watch + SAMPLE_BYTES);

    if (!watch ||
        !(watch->search.stored = gk_header_stored_order(&model->shards[0].header, &watch->search.count))) {
        free(watch);
        return gk_fail_memory(err);
    }
    watch->search.input = &model->shards[0].input;
    watch->search.sample = (uint8_t *)(watch + 1);
    watch->step = step_for(model);
    watch->start = watch->seen = watch->search.count ? watch->search.stored[0]->offset : 0;
    *out = watch;
    return 0;
}

void gk_zero_watch_free(struct gk_zero_watch *watch)
{
    if (watch)
        free(watch->search.stored);
    free(watch);
}

static int judge_probed(struct gk_zero_watch *watch, struct gk_error *err)
{
    struct zeros zeros = watch->probed;

    watch->probed = (struct zeros){ 0 };
    return zeros.end - zeros.start < LEAST_ZEROS ? 0
                                                 : judge(&watch->search, watch->probed_tensor, zeros, err);
}

static int look_as_far_as(struct gk_zero_watch *watch, uint64_t end, struct gk_error *err)
{
    uint64_t start = end, seen = watch->seen;

    GK_TRY(gk_skip_zeros_back(&watch->search.reader, watch->search.input, seen, &start, err));
    watch->seen = GK_MAX(seen, end);
    if (start <= seen)
        return 0;
    watch->start = start;
    return judge_probed(watch, err);
}

int gk_watch_zeros(struct gk_zero_watch *watch, uint64_t bytes, struct gk_error *err)
{
    while (watch->tensor < watch->search.count) {
        const struct gk_tensor *tensor = watch->search.stored[watch->tensor];
        uint64_t left = end_of(tensor) - GK_MAX(watch->seen, tensor->offset);
        uint64_t at = end_of(tensor) - (left - 1) / watch->step * watch->step;

        GK_TRY(look_as_far_as(watch, GK_MIN(at, bytes), err));
        if (at > bytes)
            return 0;
        watch->probed_tensor = watch->tensor;
        watch->tensor += at == end_of(tensor);
        watch->probed = (struct zeros){ watch->start, at, .ends_file = watch->tensor == watch->search.count };
    }
    return judge_probed(watch, err);
}

/* ZEROS end in the middle of a row, and their start is still to be found. */
static int judge_gap(const struct gk_input *input, const struct gk_tensor *tensor, struct zeros zeros,
                     struct gk_error *err)
{
    struct search search = { .input = input, .stored = &tensor, .count = 1, .sample = malloc(SAMPLE_BYTES) };
    int status = search.sample ? gk_skip_zeros_back(&search.reader, input, tensor->offset, &zeros.start, err)
                               : gk_fail_memory(err);

    if (!status)
        status = judge(&search, 0, zeros, err);
    gk_reader_close(&search.reader);
    free(search.sample);
    return status;
}

int gk_check_gaps(const struct gk_input *input, const struct gk_tensor *tensor, uint64_t offset,
                  const uint8_t *bytes, size_t size, struct gk_error *err)
{
    static const uint8_t nothing[LEAST_DATA];

    for (size_t at = 0; is_matrix(tensor) && at + sizeof nothing <= size; at += LEAST_HOLE / 2) {
        size_t start = at;

        while (at + sizeof nothing <= size && memcmp(bytes + at, nothing, sizeof nothing) == 0)
            at += sizeof nothing;
        /* Zeros at the start may be the last of many. Those at the end are left to the next read. */
        if (at == start || (start && at - start < LEAST_HOLE / 4))
            continue;
        while (at < size && !bytes[at])
            at++;
        /* Only the first is judged, since a sparse matrix may have a great many. */
        if (at < size && (offset + at - tensor->offset) % (tensor->stored_bytes / tensor->rows) >= LEAST_DATA)
            return judge_gap(input, tensor, (struct zeros){ .start = offset + start, .end = offset + at },
                             err);
    }
    return 0;
}
