#include "report/imatrix_report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"

#define MOST_SLICES (1 << 20)
#define SHOWN_EXPERTS 12

struct coverage {
    uint64_t entries, correlated, most_rank, experts, experts_reached;
    double fewest_tokens, most_tokens; /* that any matrix or expert saw */
    bool has_head;
    json_t *unreached;
};

static json_t *key_or_null(const struct gk_model *file, const char *name)
{
    const struct gk_key *key = gk_model_find_key(file, name);

    return key ? value_json(key->value) : json_null();
}

static const struct gk_tensor *find_part(const struct gk_model *file, struct gk_text entry,
                                         const char *suffix)
{
    char *name = new_string("%.*s%s", (int)entry.size, entry.bytes, suffix);
    const struct gk_tensor *tensor = gk_model_find_tensor(file, name);

    free(name);
    return tensor;
}

static void count_correlations(const struct gk_model *file, struct gk_text entry, struct coverage *coverage)
{
    const struct gk_tensor *vectors = find_part(file, entry, ".in_corr");
    char *key = new_string("ggufkit.calibration.same_input.%.*s", (int)entry.size, entry.bytes);

    coverage->correlated += vectors || gk_model_find_key(file, key);
    if (vectors && vectors->shape[1] > coverage->most_rank)
        coverage->most_rank = vectors->shape[1];
    free(key);
}

static void count_tokens(struct gk_text entry, const float *counts, size_t slices, struct coverage *coverage)
{
    json_t *missed = allocated(json_array());

    for (size_t slice = 0; slice < slices; slice++) {
        if (!(counts[slice] > 0)) {
            append_element(missed, count_json(slice));
            continue;
        }
        coverage->fewest_tokens = fmin(coverage->fewest_tokens, counts[slice]);
        coverage->most_tokens = fmax(coverage->most_tokens, counts[slice]);
    }
    if (slices > 1) {
        coverage->experts += slices;
        coverage->experts_reached += slices - json_array_size(missed);
    }
    if (json_array_size(missed))
        append_element(coverage->unreached, json_pack("{so sO?}", "name", text_json(entry), "experts",
                                                      slices > 1 ? missed : NULL));
    json_decref(missed);
}

static int add_entry(const struct gk_model *file, struct gk_text entry, struct coverage *coverage,
                     struct gk_error *err)
{
    const struct gk_tensor *tensor = find_part(file, entry, ".counts");

    if (!tensor || tensor->type != gk_type_by_name("F32") || tensor->weights > MOST_SLICES)
        return 0;

    float *counts = allocated(malloc(tensor->bytes + 1));
    int status = gk_model_spool(file, "an importance matrix is read out of order", err);
    if (!status)
        status = gk_model_read(file, tensor, counts, err);
    if (!status)
        count_tokens(entry, counts, tensor->weights, coverage);
    free(counts);
    count_correlations(file, entry, coverage);
    coverage->entries++;
    coverage->has_head |= strcmp(tensor->name.bytes, "output.weight.counts") == 0 ||
                          strcmp(tensor->name.bytes, "token_embd.weight.counts") == 0;
    return status;
}

static int add_entries(const struct gk_model *file, struct coverage *coverage, struct gk_error *err)
{
    static const char suffix[] = ".in_sum2";
    const struct gk_tensor *tensor;
    int status = 0;

    for (size_t i = 0; !status && (tensor = gk_model_tensor(file, i)); i++) {
        struct gk_text entry = { tensor->name.bytes, tensor->name.size - strlen(suffix) };

        if (tensor->name.size > strlen(suffix) && strcmp(entry.bytes + entry.size, suffix) == 0)
            status = add_entry(file, entry, coverage, err);
    }
    return status;
}

int survey_imatrix(const struct gk_model *file, json_t **out, struct gk_error *err)
{
    struct coverage coverage = { .fewest_tokens = INFINITY, .unreached = allocated(json_array()) };
    json_t *absent = key_or_null(file, "ggufkit.calibration.unreached"), *name;
    int status = add_entries(file, &coverage, err);
    size_t index;

    json_array_foreach(absent, index, name)
        append_element(coverage.unreached, json_pack("{sO sn}", "name", name, "experts"));
    *out = NULL;
    if (!status && coverage.entries)
        *out = allocated(json_pack(
            "{so so so so so so so so so sb so so sO}", "version",
            key_or_null(file, "ggufkit.calibration.version"), "datasets",
            key_or_null(file, "imatrix.datasets"), "chunks", key_or_null(file, "imatrix.chunk_count"),
            "chunk_size", key_or_null(file, "imatrix.chunk_size"), "tokens",
            count_json((uint64_t)fmin(coverage.most_tokens, 0x1p62)), "fewest_tokens",
            count_json((uint64_t)fmin(fmin(coverage.fewest_tokens, coverage.most_tokens), 0x1p62)), "entries",
            count_json(coverage.entries), "correlated_entries", count_json(coverage.correlated), "rank",
            count_json(coverage.most_rank), "has_output", coverage.has_head, "experts",
            count_json(coverage.experts), "experts_reached", count_json(coverage.experts_reached),
            "unreached", coverage.unreached));
    json_decref(coverage.unreached);
    json_decref(absent);
    return status;
}

static long long number(const json_t *survey, const char *name)
{
    return json_integer_value(json_object_get(survey, name));
}

static void print_string(const json_t *string)
{
    if (json_is_string(string))
        print_text((struct gk_text){ json_string_value(string), json_string_length(string) }, 0);
}

static void print_unreached(const json_t *tensor)
{
    const json_t *experts = json_object_get(tensor, "experts");
    size_t count = json_array_size(experts);

    print_string(json_object_get(tensor, "name"));
    for (size_t i = 0; i < count && i < SHOWN_EXPERTS; i++)
        printf("%s%lld",
               i           ? ", "
               : count > 1 ? ": experts "
                           : ": expert ",
               json_integer_value(json_array_get(experts, i)));
    if (count > SHOWN_EXPERTS)
        printf(" and %zu more", count - SHOWN_EXPERTS);
    putchar('\n');
}

void print_imatrix(const json_t *survey)
{
    const json_t *element;
    size_t index;

    if (number(survey, "version"))
        printf("kind           calibration file, version %lld\n", number(survey, "version"));
    else
        puts("kind           importance matrix");
    json_array_foreach(json_object_get(survey, "datasets"), index, element)
    {
        fputs(index ? "               " : "text           ", stdout);
        print_string(element);
        putchar('\n');
    }
    printf("tokens         %lld, in %lld windows of up to %lld\n", number(survey, "tokens"),
           number(survey, "chunks"), number(survey, "chunk_size"));
    printf("matrices       %lld, %s the output's\n", number(survey, "entries"),
           json_is_true(json_object_get(survey, "has_output")) ? "with" : "without");
    if (number(survey, "correlated_entries"))
        printf("correlations   for %lld matrices, of rank up to %lld\n", number(survey, "correlated_entries"),
               number(survey, "rank"));
    else
        puts("correlations   none");
    if (number(survey, "experts"))
        printf("experts        %lld of %lld matrices reached, each by at least %lld tokens\n",
               number(survey, "experts_reached"), number(survey, "experts"), number(survey, "fewest_tokens"));
    json_array_foreach(json_object_get(survey, "unreached"), index, element)
    {
        fputs(index ? "               " : "never reached  ", stdout);
        print_unreached(element);
    }
}
