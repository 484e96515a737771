/* Gives one input to one of our parsers, and then uses what came out as the tools would. Errors are fine;
 * crashes, leaks and hangs are not. $PARSER says which, as the end of this file shows. */
#include "parsers.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "format/hf/card.h"
#include "format/hf/tokenizer.h"
#include "format/imatrix/damping.h"
#include "model/model.h"
#include "run/chunk.h"
#include "texts.h"

/* A few bytes can claim a vast tensor with no data, over which a job would take its time. */
#define MOST_ROWS 4096

static struct gk_error error;

static void walk(struct gk_value value)
{
    struct gk_array array;
    struct gk_value element;
    struct gk_text text;
    char escaped[64];

    if (gk_value_text(value, &text))
        gk_escape(escaped, sizeof escaped, text, GK_ESCAPE_UNPRINTABLE);
    for (bool is_array = gk_value_array(value, &array); is_array && gk_array_next(&array, &element);)
        walk(element);
}

static bool plans(const struct gk_model *model, const struct gk_recipe *recipe)
{
    struct gk_plan *plan = NULL;
    int status = gk_plan_create(model, recipe, "out-{name}.gguf", &plan, &error);

    gk_plan_free(plan);
    return !status;
}

static void use_model(const struct gk_model *model)
{
    static const char *const presets[] = { "COPY", "Q4_K_M", "F16" };
    static struct gk_device *device;
    const struct gk_tensor *tensor;
    struct gk_report *report = NULL;
    bool is_small = true;

    if (!device && gk_device_open("cpu", 1, &device, &error))
        errx(2, "%s", error.message);
    for (size_t i = 0; gk_model_key(model, i); i++)
        walk(gk_model_key(model, i)->value);
    for (size_t i = 0; i < GK_COUNT(presets); i++) {
        struct gk_recipe *recipe;

        if (gk_recipe_create(presets[i], &recipe, &error))
            errx(2, "%s", error.message);
        gk_recipe_set_layout(recipe, i ? GK_LAYOUT_GGUF : GK_LAYOUT_MMQ);
        plans(model, recipe);
        gk_recipe_free(recipe);
    }
    gk_model_engines(model);
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++) {
        void *bytes = tensor->bytes ? malloc(tensor->bytes) : NULL;

        is_small &= tensor->rows <= MOST_ROWS;
        if (bytes && tensor->rows <= MOST_ROWS)
            gk_model_read(model, tensor, bytes, &error);
        free(bytes);
    }
    if (is_small)
        gk_verify(NULL, model, NULL, device, &report, &error);
    gk_report_free(report);
}

static bool parse_model(const char *path, const char *architecture)
{
    struct gk_model *model;

    if (gk_model_open_with(&path, 1, &(struct gk_open_options){ .architecture = architecture }, &model,
                           &error))
        return false;
    use_model(model);
    gk_model_close(model);
    return true;
}

static bool factors(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry)
{
    struct gk_correlated_entry source;
    struct gk_damped_moments moments;

    if (gk_find_correlated(imatrix, entry, &source, &error))
        return false;
    if (!source.rank)
        return true;

    uint32_t cols = (uint32_t)entry->cols;
    void *bytes = aligned_alloc(GK_STEP * sizeof(float), gk_compensation_bytes(cols, source.rank));
    if (!bytes)
        err(2, "aligned_alloc");

    struct gk_compensation compensation = gk_compensation_at(bytes, cols, source.rank);
    int status = gk_read_damped_moments(source, entry->values / cols - 1, (float *)compensation.gains,
                                        &moments, &error);
    if (!status) {
        status = gk_cpu_factor(&moments, 1, &compensation, &error);
        free(moments.importance);
    }
    free(bytes);
    return !status;
}

static bool parse_imatrix(const char *path)
{
    struct gk_reader reader = { 0 };
    struct gk_imatrix *imatrix;
    float values[64];
    bool parsed = true;

    if (gk_imatrix_open(path, &imatrix, &error))
        return false;
    for (struct gk_imatrix_entry *entry = imatrix->entries; entry < imatrix->entries + imatrix->entry_count;
         entry++) {
        uint64_t cols = entry->values / GK_MAX(entry->counts, 1), count = GK_MIN(cols, GK_COUNT(values));

        if (gk_imatrix_bind(imatrix, entry, cols, &error))
            continue;
        gk_imatrix_read(imatrix, entry, entry->values - count, (uint32_t)count, &reader, values, &error);
        parsed &= factors(imatrix, entry);
    }
    gk_reader_close(&reader);
    gk_imatrix_close(imatrix);
    return parsed;
}

/* The text is a file of rules, and also the value of each option that is parsed. */
static bool parse_recipe(const char *path, const char *text)
{
    static int (*const setters[])(struct gk_recipe *, const char *,
                                  struct gk_error *) = { gk_recipe_add_rule_list, gk_recipe_limit_types,
                                                         gk_recipe_prune_layers,  gk_recipe_override_key,
                                                         gk_recipe_set_key,       gk_recipe_split_by_size };
    static struct gk_model *model;
    const char *model_path = getenv("MODEL");
    struct gk_recipe *recipe = NULL;

    if (!model && (!model_path || gk_model_open(&model_path, 1, &model, &error)))
        errx(2, "$MODEL must name a model for the recipes");
    if (gk_recipe_create_for_size(text, &recipe, &error) == 0 ||
        gk_recipe_create_for_bits(text, &recipe, &error) == 0)
        gk_recipe_free(recipe);
    if (gk_recipe_create("Q4_K_M", &recipe, &error))
        errx(2, "%s", error.message);

    bool parsed = gk_recipe_add_rule_file(recipe, path, &error) == 0 && plans(model, recipe);
    for (size_t i = 0; i < GK_COUNT(setters); i++)
        setters[i](recipe, text, &error);
    plans(model, recipe);
    gk_recipe_free(recipe);
    return parsed;
}

/* One file in $FOLDER is a link to this descriptor. */
#define LINKED_FD 99

static const char *linked_folder(int fd)
{
    const char *path = getenv("FOLDER");

    if (!path || dup2(fd, LINKED_FD) < 0)
        errx(2, "$FOLDER must name a folder");
    return path;
}

static void count_warning(void *context, const char *line)
{
    (void)line;
    ++*(unsigned *)context;
}

/* A broken card is only warned of, so a warning counts as a refusal. */
static bool parse_folder(int fd)
{
    unsigned warnings = 0;
    struct gk_open_options options = { .notify = count_warning, .context = &warnings };
    struct gk_metadata metadata = { 0 };
    struct gk_folder folder;
    json_t *config = NULL;

    if (gk_folder_open(&folder, linked_folder(fd), &options, &error))
        errx(2, "$FOLDER must name a Hugging Face folder");

    bool failed = gk_folder_read_json(&folder, "config.json", &config, &error) ||
                  gk_card_read(&folder, config, 1, &metadata, &error) ||
                  gk_tokenizer_read(&folder, config, &(struct gk_tokenizer_hints){ .vocab_size = 16 },
                                    &metadata, &error);
    for (size_t i = 0; gk_metadata_key(&metadata, i); i++)
        walk(gk_metadata_key(&metadata, i)->value);
    gk_metadata_free(&metadata);
    json_decref(config);
    gk_folder_free(&folder);
    return !failed && !warnings;
}

/* The linked file is the adapter_config.json of an adapter for folders/base.gguf. */
static bool parse_adapter(int fd)
{
    const char *path = linked_folder(fd);
    struct gk_model *base, *adapter = NULL;

    if (gk_model_open(&(const char *){ "folders/base.gguf" }, 1, &base, &error))
        errx(2, "%s", error.message);
    gk_adapter_open(path, base, NULL, &adapter, &error);
    gk_model_close(adapter);

    bool parsed = gk_model_merge_adapter(base, path, 1, NULL, &error) == 0;
    gk_model_close(base);
    return parsed;
}

/* The input is only a header, and zeros stand for the weights. */
static bool parse_export(int fd, const char *path, size_t size)
{
    const char *weights = getenv("WEIGHT_BYTES");
    struct gk_export *folder = NULL;
    struct gk_model *model;

    if (!weights || ftruncate(fd, (off_t)size + strtol(weights, NULL, 10)))
        errx(2, "$WEIGHT_BYTES must say how much follows the header");
    if (gk_model_open(&path, 1, &model, &error))
        return false;

    bool parsed = gk_export_create(model, "exported/", NULL, &folder, &error) == 0;
    gk_export_free(folder);
    gk_model_close(model);
    return parsed;
}

bool parse(const uint8_t *bytes, size_t size)
{
    const char *parser = getenv("PARSER");
    int fd = memfd_create("input", 0);
    char path[32], *text = strndup((const char *)bytes, size);

    if (!parser || fd < 0 || !text || write(fd, bytes, size) != (ssize_t)size)
        errx(2, "set $PARSER, and leave room for the input");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    bool parsed = strcmp(parser, "imatrix") == 0   ? parse_imatrix(path)
                  : strcmp(parser, "folder") == 0  ? parse_folder(fd)
                  : strcmp(parser, "config") == 0  ? parse_model(linked_folder(fd), NULL)
                  : strcmp(parser, "adapter") == 0 ? parse_adapter(fd)
                  : strcmp(parser, "export") == 0  ? parse_export(fd, path, size)
                  : strcmp(parser, "release") == 0 ? parse_release(path)
                  : strcmp(parser, "section") == 0 ? parse_section(text)
                  : strcmp(parser, "corpus") == 0  ? parse_corpus(path)
                  : strcmp(parser, "recipe") == 0
                      ? parse_recipe(path, text)
                      : parse_model(path, strcmp(parser, "model") ? "flux" : NULL);
    free(text);
    close(fd);
    return parsed;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    parse(bytes, size);
    return 0;
}
