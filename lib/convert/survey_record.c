#include "convert/survey_record.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/path.h"
#include "codec/encode/version.h"
#include "convert/fingerprint.h"
#include "convert/stamp.h"
#include "convert/survey.h"

static void add_string(struct gk_digest *digest, const char *string)
{
    gk_digest_add(digest, string, strlen(string) + 1);
}

/* *IS_TELLING is whether a change to any of the files would show. */
static int add_files(struct gk_digest *digest, const struct gk_plan *plan, bool *is_telling,
                     struct gk_error *err)
{
    const struct gk_imatrix *imatrix = plan->request.imatrix;
    char identity[GK_SHA256_SIZE];
    struct stat file;

    GK_TRY(gk_source_identity(plan->request.model, identity, err));
    *is_telling = *identity;
    add_string(digest, identity);
    for (size_t i = 0; *is_telling && imatrix && gk_imatrix_file(imatrix, i); i++) {
        *is_telling = gk_input_has_settled(&gk_imatrix_file(imatrix, i)->input, &file);
        if (*is_telling)
            GK_TRY(gk_file_identity(&file, identity, err));
        add_string(digest, identity);
    }
    return 0;
}

static void add_request(struct gk_digest *digest, const struct gk_recipe *recipe,
                        const struct gk_choices *choices)
{
    add_string(digest, gk_version());
    add_string(digest, GK_ENCODER_VERSION);
    gk_digest_add(digest, &recipe->effort, sizeof recipe->effort);
    add_string(digest, recipe->filters_include ? "include" : "exclude");
    gk_digest_add(digest, recipe->filters.bytes, recipe->filters.size);
    for (const struct gk_choice *choice = choices->all; choice < choices->all + choices->count; choice++) {
        add_string(digest, choice->source->name.bytes);
        gk_digest_add(digest, &choice->role, sizeof choice->role);
        gk_digest_add(digest, &choice->correlated.rank, sizeof choice->correlated.rank);
        gk_digest_add(digest, choice->source->shape, sizeof choice->source->shape);
        for (size_t n = 0; n < choice->count; n++)
            add_string(digest, choice->candidates[n].type->name);
    }
}

/* It stays NULL if the files cannot be known again. */
static int name_record(struct gk_plan *plan, const struct gk_choices *choices, struct gk_error *err)
{
    const char *output = plan->request.output.path;
    struct gk_digest digest = gk_digest_begin();
    char name[GK_SHA256_SIZE];
    bool is_telling = false;
    int status = add_files(&digest, plan, &is_telling, err);

    if (status || !is_telling) {
        gk_digest_free(&digest);
        return status;
    }
    add_request(&digest, plan->request.recipe, choices);
    GK_TRY(gk_digest_end(&digest, name, err));
    if (asprintf(&plan->survey_name, "%.*s%s", (int)(gk_base_name(output) - output), output, name) >= 0)
        return 0;
    plan->survey_name = NULL;
    return gk_fail_memory(err);
}

/* For each choice, its sample's figures and each candidate's error, or null. It is NULL if memory runs out,
 * which costs only time. */
static char *record_of(const struct gk_choices *choices)
{
    json_t *record = json_array();

    for (const struct gk_choice *choice = choices->all; choice < choices->all + choices->count; choice++) {
        const struct gk_sample *sample = &choice->sample;
        json_t *errors = json_array();

        for (const struct gk_candidate *each = choice->candidates; each < choice->candidates + choice->count;
             each++)
            json_array_append_new(errors, isfinite(each->error) ? json_real(each->error) : json_null());
        json_array_append_new(record,
                              json_pack("[Iffffo]", (json_int_t)sample->rows, sample->norm,
                                        sample->input_squares, sample->peakiness, sample->cancelled, errors));
    }

    char *text = json_dumps(record, JSON_COMPACT);
    json_decref(record);
    return text;
}

/* Returns whether RECORD fits the choices, which get its findings if TAKES. */
static bool read_record(const json_t *record, struct gk_choices *choices, bool takes)
{
    for (size_t i = 0; i < choices->count; i++) {
        struct gk_choice *choice = &choices->all[i];
        struct gk_sample sample;
        json_int_t rows;
        json_t *errors;

        if (json_unpack(json_array_get(record, i), "[IFFFFo]", &rows, &sample.norm, &sample.input_squares,
                        &sample.peakiness, &sample.cancelled, &errors) ||
            json_array_size(errors) != choice->count)
            return false;
        sample.rows = (uint64_t)rows;
        if (takes)
            choice->sample = sample;
        for (size_t n = 0; takes && n < choice->count; n++) {
            const json_t *error = json_array_get(errors, n);

            choice->candidates[n].error = json_is_number(error) ? json_number_value(error) : INFINITY;
        }
    }
    return json_array_size(record) == choices->count;
}

int gk_survey_once(struct gk_plan *plan, struct gk_choices *choices, struct gk_device *device,
                   struct gk_error *err)
{
    GK_TRY(name_record(plan, choices, err));

    json_t *record = plan->survey_name ? gk_stamp_load(plan->survey_name) : NULL;
    bool is_known = record && read_record(record, choices, false) && read_record(record, choices, true);
    json_decref(record);
    if (is_known)
        return 0;
    GK_TRY(gk_survey(plan, choices, device, err));
    plan->survey_record = plan->survey_name ? record_of(choices) : NULL;
    return 0;
}
