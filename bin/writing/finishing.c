#include "writing/finishing.h"

#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/progress.h"
#include "common/tool.h"
#include "writing/each.h"
#include "writing/records.h"

static bool keeps_records(const struct writing *writing)
{
    return writing->each || writing->scoring.text;
}

static const char *first_path(const struct job *job, size_t index)
{
    return gk_plan_file(job->report.plans[index], 0)->path;
}

static bool is_to_be_scored(const struct job *job, size_t index)
{
    const struct gk_plan *plan = job->report.plans[index];

    return job->writing->scoring.text && gk_plan_engines(plan) & GK_ENGINE_LLAMA_CPP && !has_tiles(plan);
}

static int start_hashing_inputs(struct job *job, struct gk_error *err)
{
    struct words paths = { 0 };

    for (size_t i = 0; i < job->report.count; i++)
        add_named_files(&paths, &job->writing->outputs[i]);
    if (job->writing->scoring.text)
        add_word(&paths, new_string("%s", job->writing->scoring.text));

    int status = gk_hashes_start(job->report.plans, job->report.count, (const char *const *)paths.all,
                                 paths.count, job->folder, &job->inputs, err);
    free_words(&paths);
    return status;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

/* These two need the inputs' hashes. */
static struct phrase model_digest(const struct job *job)
{
    const struct gk_source *source;
    struct draft draft;

    fprintf(begin_draft(&draft), "%s/%s/%s", or_empty(tool.opening.member),
            or_empty(tool.opening.architecture), or_empty(tool.pre_tokenizer));
    for (size_t i = 0; (source = gk_plan_source(job->report.plans[0], i)) && !source->is_imatrix; i++)
        fputs(gk_hashes_find(job->inputs, source->path), draft.out);

    char *text = end_draft(&draft);
    struct phrase digest = digest_of(text);
    free(text);
    return digest;
}

static struct phrase scoring_digest(const struct job *job)
{
    const struct scoring *scoring = &job->writing->scoring;
    char *text = new_string("%s/%s/%s/%s", model_digest(job).text, gk_hashes_find(job->inputs, scoring->text),
                            or_empty(scoring->tokens), or_empty(scoring->context));
    struct phrase digest = digest_of(text);

    free(text);
    return digest;
}

static json_t *recorded_entry(const struct job *job, size_t index)
{
    return json_object_get(job->records[index], "entry");
}

static bool lacks_score(const struct job *job, size_t index)
{
    return is_to_be_scored(job, index) &&
           (!job->records[index] ||
            strcmp(string_field(job->records[index], "scoring"), scoring_digest(job).text) != 0);
}

static int find_fingerprint(const struct job *job, size_t index, char out[GK_SHA256_SIZE],
                            struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, job->device, "comparing", 0);

    int status = gk_plan_fingerprint(job->report.plans[index], job->device, out, err);
    progress_end(&progress);
    return status;
}

/* Whether COMMAND, or with NULL any, has taken all the files of the output that ENTRY describes. */
static int was_handed_over(const struct gk_plan *plan, const json_t *entry, const char *command, bool *out,
                           struct gk_error *err)
{
    const struct gk_planned_file *file;
    int status = 0;

    *out = true;
    for (size_t i = 0; !status && *out && (file = stored_file(plan, i)); i++)
        status = find_receipt(file->path, string_field(json_array_get(files_of(entry), i), "sha256"), command,
                              out, err);
    return status;
}

/* An output that is still there is judged by its stamp instead. */
static int recall(struct job *job, size_t index, struct gk_error *err)
{
    const struct gk_plan *plan = job->report.plans[index];
    struct outcome *outcome = &job->report.outcomes[index];
    char fingerprint[GK_SHA256_SIZE];
    bool holds;

    if (!job->records[index] || is_on_disk(plan) || lacks_score(job, index) ||
        strcmp(string_field(job->records[index], "model"), model_digest(job).text) != 0)
        return 0;

    int status = was_handed_over(plan, recorded_entry(job, index), NULL, &holds, err);
    if (!status && holds)
        status = find_fingerprint(job, index, fingerprint, err);
    if (status || !holds || strcmp(string_field(job->records[index], "job"), fingerprint) != 0)
        return status;
    outcome->entry = json_incref(recorded_entry(job, index));
    outcome->is_gone = outcome->is_handed_over = true;
    return 0;
}

static int run_reference(struct job *job, struct gk_error *err)
{
    double started = now();
    int status = job->scorer.link ? 0 : start_scorer(&job->scorer, &job->writing->scoring, err);

    job->report.scoring_seconds += now() - started;
    return status;
}

/* The reference runs first, so that a bad text costs no work, and its temporary file no room beside a pass.
 */
int prepare_finishing(struct job *job, struct gk_error *err)
{
    const struct writing *writing = job->writing;
    bool has_records = false;
    int status = 0;

    job->records = allocated(calloc(job->report.count, sizeof(void *)));
    for (size_t i = 0; !status && writing->flags & GK_CONVERT_RESUME && i < job->report.count; i++) {
        status = load_record(job->folder, first_path(job, i), &job->records[i], err);
        has_records |= job->records[i] != NULL;
    }
    if (!status && has_records)
        status = gk_model_spool(job->model, "--resume compares it with what an earlier run read", err);
    if (!status && (has_records || keeps_records(writing) || writing->side_files.paths[MANIFEST]))
        status = start_hashing_inputs(job, err);
    if (!status && has_records)
        status = await_hashes(job->inputs, job->device, err);
    for (size_t i = 0; !status && i < job->report.count; i++) {
        status = recall(job, i, err);
        if (writing->scoring.text && !is_to_be_scored(job, i))
            note("the %s output is not scored, since llama.cpp does not run it",
                 gk_recipe_preset(job->report.recipes[i]));
        if (!status && lacks_score(job, i))
            status = run_reference(job, err);
    }
    return status;
}

static bool is_as_recorded(const struct job *job, size_t index)
{
    const json_t *files = files_of(recorded_entry(job, index));
    const struct gk_planned_file *file;
    size_t count = 0;

    for (; (file = stored_file(job->report.plans[index], count)); count++)
        if (strcmp(string_field(json_array_get(files, count), "sha256"), file->sha256) != 0)
            return false;
    return count == json_array_size(files);
}

/* The same bytes get the same score. */
static bool needs_score(const struct job *job, size_t index)
{
    return is_to_be_scored(job, index) && (!is_as_recorded(job, index) || lacks_score(job, index));
}

int begin_finishing(struct job *job, const size_t *indices, size_t count, struct gk_error *err)
{
    struct words paths = { 0 };

    for (size_t i = 0; i < count; i++)
        if (needs_score(job, indices[i]))
            add_word(&paths, new_string("%s", first_path(job, indices[i])));

    int status = paths.count ? run_reference(job, err) : 0;
    if (!status && paths.count)
        ask_for_scores(&job->scorer, &paths);
    free_words(&paths);
    return status || !job->inputs ? status : await_hashes(job->inputs, job->device, err);
}

static int add_score(struct job *job, json_t *entry, struct gk_error *err)
{
    const char *text = job->writing->scoring.text;
    double started = now();
    json_t *score;
    int status = await_score(&job->scorer, &score, err);

    job->report.scoring_seconds += now() - started;
    if (status)
        return status;
    set_field(score, "text", text_json(text_of(last_name(text))));
    set_field(score, "text_sha256", json_string(gk_hashes_find(job->inputs, text)));
    set_field(score, "reference", json_string(model_digest(job).text));
    set_field(entry, "score", score);
    return 0;
}

static int score_and_record(struct job *job, size_t index, json_t *entry, struct gk_error *err)
{
    json_t *record = allocated(json_pack("{ss sO}", "model", model_digest(job).text, "entry", entry));
    char fingerprint[GK_SHA256_SIZE];
    int status = find_fingerprint(job, index, fingerprint, err);

    if (!status && needs_score(job, index)) {
        status = add_score(job, entry, err);
        set_field(record, "scoring", json_string(scoring_digest(job).text));
    } else if (is_as_recorded(job, index)) {
        copy_field(entry, recorded_entry(job, index), "score");
        copy_field(record, job->records[index], "scoring");
    }
    if (!status) {
        set_field(record, "job", json_string(fingerprint));
        status = save_record(job->folder, first_path(job, index), record, err);
    }
    json_decref(record);
    return status;
}

static int hand_over(struct job *job, size_t index, struct gk_error *err)
{
    const struct gk_plan *plan = job->report.plans[index];
    struct outcome *outcome = &job->report.outcomes[index];
    const char *command = job->writing->each;
    const struct gk_planned_file *file;
    int status = !fate_of(plan).written
                     ? was_handed_over(plan, outcome->entry, command, &outcome->is_handed_over, err)
                     : 0;

    if (status || outcome->is_handed_over)
        return status;
    status = run_each(command, plan, err);
    for (size_t i = 0; !status && (file = stored_file(plan, i)); i++)
        status = save_receipt(job->folder, file->path, file->sha256, command, err);
    outcome->is_handed_over = !status;
    return status;
}

int finish_output(struct job *job, size_t index, struct gk_error *err)
{
    const struct writing *writing = job->writing;

    if (!keeps_records(writing) && !describes_whole_files(&writing->side_files))
        return 0;

    json_t *entry = new_entry(job->report.plans[index], gk_recipe_preset(job->report.recipes[index]),
                              &writing->outputs[index], job->inputs);
    int status = keeps_records(writing) ? score_and_record(job, index, entry, err) : 0;
    if (status) {
        json_decref(entry);
        return status;
    }
    job->report.outcomes[index].entry = entry;
    return writing->each ? hand_over(job, index, err) : 0;
}

void end_finishing(struct job *job)
{
    stop_scorer(&job->scorer);
    gk_hashes_free(job->inputs);
    for (size_t i = 0; job->records && i < job->report.count; i++)
        json_decref(job->records[i]);
    free(job->records);
}
