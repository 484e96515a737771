#include "format/adapter/peft_config.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/json.h"

#define PEFTS_ALPHA 8
#define BY_PEFT "merge it with PEFT, and convert the result"

#define refuse(folder, err, status, ...) gk_folder_fail(folder, GK_PEFT_CONFIG, err, status, __VA_ARGS__)

/* Some ways to start an adapter take its first weights out of the base model, and PEFT does that again each
 * time that it loads one. */
static bool changes_base(const char *start)
{
    return *start && strcasecmp(start, "gaussian") != 0 &&
           !gk_is_one_of(start, GK_WORDS("eva", "orthogonal", "mica", "nora"));
}

int gk_peft_read_config(struct gk_folder *folder, json_t **out, struct gk_error *err)
{
    GK_TRY(gk_folder_read_json(folder, GK_PEFT_CONFIG, out, err));

    const json_t *config = *out;
    if (!config)
        return gk_fail(err, GK_EUSAGE, "%s: has no " GK_PEFT_CONFIG ", so it is not a PEFT adapter",
                       folder->path);
    if (strcasecmp(gk_json_text(config, "peft_type"), "LORA") != 0)
        return refuse(folder, err, GK_EUNSUPPORTED, "peft_type is '%s', and only LORA is read; " BY_PEFT,
                      gk_json_text(config, "peft_type"));
    if (changes_base(gk_json_text(config, "init_lora_weights")))
        return refuse(folder, err, GK_EUNSUPPORTED,
                      "init_lora_weights is %s, which changes the base model too; " BY_PEFT,
                      gk_json_text(config, "init_lora_weights"));
    for (const char *const *name = GK_WORDS("layer_replication", "use_qalora", "use_bdlora", "arrow_config",
                                            "kasa_config", "trainable_token_indices", "lora_bias");
         *name; name++)
        if (gk_json_get(config, *name) && !json_is_false(gk_json_get(config, *name)))
            return refuse(folder, err, GK_EUNSUPPORTED, "has %s, which is not read; " BY_PEFT, *name);
    for (const char *const *name = GK_WORDS("use_rslora", "use_dora"); *name; name++)
        if (gk_json_get(config, *name) && !json_is_boolean(gk_json_get(config, *name)))
            return refuse(folder, err, GK_EFORMAT, "%s is neither true nor false", *name);
    if (gk_json_get(config, "alpha_pattern") && !json_is_object(gk_json_get(config, "alpha_pattern")))
        return refuse(folder, err, GK_EFORMAT, "alpha_pattern is not an object");
    return 0;
}

/* As in PEFT, the pattern must match the end of the name, from its start or a dot. Returns PCRE2's result. */
static int match(const char *pattern, const char *name)
{
    pcre2_match_data *scratch = NULL;
    PCRE2_SIZE offset;
    char *whole;
    int result;

    if (asprintf(&whole, "(.*\\.)?(%s)$", pattern) < 0)
        return PCRE2_ERROR_NOMEMORY;

    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)whole, PCRE2_ZERO_TERMINATED, PCRE2_ANCHORED, &result, &offset, NULL);
    if (code)
        scratch = pcre2_match_data_create(1, NULL);
    if (scratch)
        result = pcre2_match(code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0, scratch, NULL);
    else
        result = code || result == PCRE2_ERROR_HEAP_FAILED ? PCRE2_ERROR_NOMEMORY : PCRE2_ERROR_BADDATA;
    pcre2_match_data_free(scratch);
    pcre2_code_free(code);
    free(whole);
    return result;
}

/* Leaves *ALPHA unless a pattern matches. */
static int find_pattern(const struct gk_folder *folder, const json_t *config, const char *name,
                        const json_t **alpha, struct gk_error *err)
{
    const char *pattern;
    json_t *value;

    json_object_foreach(gk_json_get(config, "alpha_pattern"), pattern, value)
    {
        int result = match(pattern, name);

        if (result >= 0) {
            *alpha = value;
            break;
        }
        if (result == PCRE2_ERROR_NOMEMORY)
            return gk_fail_memory(err);
        if (result != PCRE2_ERROR_NOMATCH)
            return refuse(folder, err, GK_EFORMAT, "alpha_pattern: '%s' is not a usable regular expression",
                          pattern);
    }
    return 0;
}

/* A matrix that is targeted as a parameter goes by the parameter's name, and not by its module's. */
static bool is_parameter(const json_t *config, const char *parameter)
{
    const json_t *target;

    for (size_t i = 0; (target = gk_json_item(gk_json_get(config, "target_parameters"), i)); i++)
        if (json_is_string(target) && gk_text_ends_with(gk_text_of(parameter), json_string_value(target)))
            return true;
    return false;
}

int gk_peft_alpha(const struct gk_folder *folder, const json_t *config, const char *module, uint64_t rank,
                  double *out, struct gk_error *err)
{
    const json_t *alpha = gk_json_get(config, "lora_alpha");
    char *parameter;

    if (asprintf(&parameter, "%s.weight", module) < 0)
        return gk_fail_memory(err);

    int status =
        find_pattern(folder, config, is_parameter(config, parameter) ? parameter : module, &alpha, err);
    free(parameter);
    GK_TRY(status);
    *out = (alpha ? json_number_value(alpha) : PEFTS_ALPHA) *
           (gk_json_flag(config, "use_rslora", false) ? sqrt((double)rank) : 1);
    if ((alpha && !json_is_number(alpha)) || !(fabs(*out) <= FLT_MAX))
        return refuse(folder, err, GK_EFORMAT, "the alpha of %s is not a finite number", module);
    return 0;
}

bool gk_peft_is_before(const json_t *config, const char *version)
{
    return strverscmp(gk_json_text(config, "peft_version"), version) < 0;
}
