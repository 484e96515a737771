#include "eval/corpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "format/imatrix/keys.h"
#include "model/model.h"

/* Far more than any text has, so that under --tokens a huge file is checked only as far as it matters. */
#define MOST_BYTES_A_TOKEN 64

static int read_through(struct gk_text_reader *reader, uint64_t tokens, struct gk_error *err)
{
    struct gk_passage passage = { 0 };

    while (!passage.is_past_end && (!tokens || reader->taken / MOST_BYTES_A_TOKEN < tokens))
        GK_TRY(gk_text_reader_next(reader, &passage, err));
    return 0;
}

/* So that a bad line near the end does not cost the hours before it. */
static int check_text(const struct gk_eval_options *options, const char *path, struct gk_error *err)
{
    struct gk_text_reader reader;
    struct gk_error warning;
    int status = gk_text_reader_open(&reader, path, err);

    if (!status)
        status = read_through(&reader, options->tokens, err);
    if (!status && reader.has_invalid_utf8) {
        gk_set_error(&warning, GK_OK, 0,
                     "%s: is not all UTF-8, so some of it is garbled; convert it with iconv", path);
        options->warn(warning.message);
    }
    gk_text_reader_close(&reader);
    return status;
}

static int open_texts(const struct gk_eval_options *options, struct gk_corpus *corpus, struct gk_error *err)
{
    for (size_t i = 0; i < options->text_count; i++) {
        const char *path = options->texts[i];
        struct gk_text_reader *reader = &corpus->readers[i];

        if (gk_corpus_has_file(corpus, path))
            return gk_fail(err, GK_EUSAGE, "%s: is given twice as a text; keep one", path);
        corpus->count++;
        GK_TRY(gk_text_reader_open(reader, path, err));
        if (S_ISREG(reader->identity.st_mode) && strcmp(path, "-") != 0)
            GK_TRY(check_text(options, path, err));
    }
    return 0;
}

int gk_corpus_open(const struct gk_eval_options *options, struct gk_corpus **out, struct gk_error *err)
{
    struct gk_corpus *corpus = calloc(1, sizeof *corpus + options->text_count * sizeof *corpus->readers);

    if (!corpus)
        return gk_fail_memory(err);

    int status = open_texts(options, corpus, err);
    if (status)
        gk_corpus_close(corpus);
    else
        *out = corpus;
    return status;
}

void gk_corpus_close(struct gk_corpus *corpus)
{
    for (size_t i = 0; corpus && i < corpus->count; i++)
        gk_text_reader_close(&corpus->readers[i]);
    free(corpus);
}

bool gk_corpus_has_file(const struct gk_corpus *corpus, const char *path)
{
    struct stat file;

    if (strcmp(path, "-") == 0 ? fstat(0, &file) : stat(path, &file))
        return false;
    for (const struct gk_text_reader *text = corpus->readers; text < corpus->readers + corpus->count; text++)
        if (text->identity.st_dev == file.st_dev && text->identity.st_ino == file.st_ino)
            return true;
    return false;
}

static bool names_file(struct gk_text path, const char *name)
{
    if (!gk_text_ends_with(path, name))
        return false;
    return path.size == strlen(name) || strchr("/\\", path.bytes[path.size - strlen(name) - 1]);
}

static bool was_refined_on(const struct gk_model *model, const char *name)
{
    const struct gk_key *key = gk_metadata_find(gk_model_metadata(model), GK_KEY_REFINED_ON);
    struct gk_array names;
    struct gk_value element;
    struct gk_text text;

    for (bool is_array = key && gk_value_array(key->value, &names);
         is_array && gk_array_next(&names, &element);)
        if (gk_value_text(element, &text) && gk_text_is(text, name))
            return true;
    return false;
}

const char *gk_corpus_find_calibration(const struct gk_corpus *corpus, const struct gk_model *model,
                                       bool *is_certain)
{
    struct gk_text digests = gk_metadata_text(gk_model_metadata(model), GK_KEY_MODEL_TEXT_DIGESTS);
    struct gk_text dataset = gk_metadata_text(gk_model_metadata(model), GK_KEY_IMATRIX "dataset");

    *is_certain = digests.size > 0;
    for (const struct gk_text_reader *text = corpus->readers; text < corpus->readers + corpus->count; text++)
        if (*is_certain ? gk_text_contains(digests, text->digest)
                        : names_file(dataset, gk_base_name(text->path)))
            return text->path;
    *is_certain = false;
    for (const struct gk_text_reader *text = corpus->readers; text < corpus->readers + corpus->count; text++)
        if (was_refined_on(model, gk_base_name(text->path)))
            return text->path;
    return NULL;
}
