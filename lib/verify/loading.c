/* What would stop llama.cpp loading a model. */
#include <string.h>

#include "arch/loadable.h"
#include "base/text.h"
#include "base/util.h"
#include "verify/steps.h"

#define CANNOT "llama.cpp cannot load "

static void check_file(const struct gk_verification *verification, const struct gk_file *file)
{
    const char *what = file->version < 2  ? "GGUF version 1"
                       : file->big_endian ? "a big-endian file on this machine"
                       : !gk_is_loadable_alignment(file->alignment)
                           ? "an alignment below 32, or not a power of two"
                           : NULL;

    if (what)
        gk_report_add(verification->report, GK_FAULT_LOADING, gk_text_of(""),
                      "%s: " CANNOT "%s; gguf-convert -t copy mends it", file->path, what);
}

/* Only the first tensor that is out of place in each file counts, since the rest follow from it. */
static void check_storage(const struct gk_verification *verification)
{
    struct gk_pair *pairs = verification->report->pairs;

    for (size_t file = 0; file < verification->model->shard_count; file++) {
        const struct gk_header *header = &verification->model->shards[file].header;
        uint64_t end = header->table_end;

        for (size_t i = 0; i < header->tensor_count; i++) {
            const struct gk_tensor *tensor = &header->tensors[i];

            if (tensor->offset != gk_round_up(end, header->file.alignment)) {
                gk_report_add_of(verification->report, GK_FAULT_LOADING, &pairs[i], GK_NO_ROW,
                                 "%s: tensor %s: " CANNOT
                                 "data out of order or after a gap; gguf-convert -t copy mends it",
                                 header->file.path, tensor->name.bytes);
                break;
            }
            end = tensor->offset + tensor->bytes;
        }
        pairs += header->tensor_count;
    }
}

static void check_key_type(const struct gk_verification *verification, const char *name,
                           enum gk_value_type type)
{
    const struct gk_key *key = gk_model_find_key(verification->model, name);

    if (key && key->value.type != type)
        gk_report_add(verification->report, GK_FAULT_LOADING, key->name,
                      "%s: key %s: " CANNOT "it as %s, only as %s", gk_verified_path(verification), name,
                      gk_value_type_name(key->value.type), gk_value_type_name(type));
}

static void check_keys(const struct gk_verification *verification)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_model_key(verification->model, i)); i++)
        if (gk_unloadable_key(key))
            gk_report_add(verification->report, GK_FAULT_LOADING, key->name, "%s: key %s: " CANNOT "%s",
                          gk_verified_path(verification), key->name.bytes, gk_unloadable_key(key));
    check_key_type(verification, GK_KEY_SPLIT_COUNT, GK_VALUE_U16);
    if (verification->model->shard_count > 1) {
        check_key_type(verification, GK_KEY_SPLIT_NO, GK_VALUE_U16);
        check_key_type(verification, GK_KEY_SPLIT_TENSORS, GK_VALUE_I32);
    }
}

static const char *unloadable_tensor(const struct gk_verified_tensor *verified, const struct gk_facts *facts)
{
    const struct gk_tensor *tensor = verified->tensor;
    const struct gk_load_rule *rule;

    for (size_t i = 0; (rule = gk_load_rule_at(i)); i++)
        if (rule->broken_by(tensor))
            return rule->what;
    return facts->layers && verified->layer >= facts->layers ? "a layer number past block_count" : NULL;
}

static void check_tensors(const struct gk_verification *verification, const struct gk_facts *facts)
{
    const struct gk_model *model = verification->model;
    struct gk_report *report = verification->report;

    for (struct gk_pair *pair = report->pairs; pair < report->pairs + report->pair_count; pair++) {
        const char *what = unloadable_tensor(&pair->result, facts);

        if (what)
            gk_report_add_of(report, GK_FAULT_LOADING, pair, GK_NO_ROW,
                             "%s: tensor %s: " CANNOT "a tensor with %s", gk_pair_path(verification, pair),
                             pair->result.tensor->name.bytes, what);
    }
    for (size_t i = 1; i < model->tensor_count; i++) {
        const struct gk_tensor *tensor = model->by_name[i];

        if (strcmp(model->by_name[i - 1]->name.bytes, tensor->name.bytes) == 0)
            gk_report_add(report, GK_FAULT_LOADING, tensor->name,
                          "%s: tensor %s: " CANNOT "two names that agree up to a NUL",
                          gk_tensor_path(model, tensor), tensor->name.bytes);
    }
}

/* Such files are sound, and have their uses. */
static void warn_of_types(const struct gk_verification *verification)
{
    const struct gk_tensor *tensor, *foreign = NULL, *unrunnable = NULL, *tiled = NULL, *restored = NULL;

    for (size_t i = 0; (tensor = gk_model_tensor(verification->model, i)); i++) {
        if (!tiled && tensor->layout == GK_LAYOUT_MMQ)
            tiled = tensor;
        if (!restored && tensor->stored_type)
            restored = tensor;
        if (!foreign && gk_engines_of(tensor->type) == GK_ENGINE_IK)
            foreign = tensor;
        if (!unrunnable && gk_is_unrunnable(tensor->type))
            unrunnable = tensor;
    }
    if (tiled)
        gk_report_warn(
            verification->report,
            "llama.cpp does not load tiles, such as tensor %s; gguf-repack --layout gguf undoes them",
            tiled->name.bytes);
    if (restored)
        gk_report_warn(verification->report,
                       "llama.cpp does not load %s, such as tensor %s; gguf-repack --layout gguf makes it %s",
                       restored->stored_type->name, restored->name.bytes, restored->type->name);
    if (foreign && !foreign->stored_type)
        gk_report_warn(verification->report, "only ik_llama.cpp loads weights in %s, such as tensor %s",
                       foreign->type->name, foreign->name.bytes);
    if (unrunnable)
        gk_report_warn(verification->report, "llama.cpp cannot run weights in %s, such as tensor %s",
                       unrunnable->type->name, unrunnable->name.bytes);
}

/* Other engines may load the file. */
static void warn_for_comfyui(const struct gk_verification *verification, const struct gk_facts *facts)
{
    const struct gk_tensor *tensor;
    const char *what = NULL;

    for (size_t i = 0; !what && (tensor = gk_model_tensor(verification->model, i)); i++)
        if ((what = gk_unloadable_in_comfyui(facts, tensor, tensor->type)))
            gk_report_warn(verification->report, "ComfyUI cannot load a tensor with %s, such as %s in %s",
                           what, tensor->name.bytes, tensor->type->name);
}

void gk_verify_loading(const struct gk_verification *verification)
{
    struct gk_facts facts = gk_facts_of(verification->model, &(struct gk_metadata){ 0 });

    if (gk_is_diffusion(&facts))
        warn_for_comfyui(verification, &facts);
    else if (!facts.architecture.size)
        gk_report_warn(verification->report,
                       "%s: has no " GK_KEY_ARCHITECTURE ", so it is not a file for llama.cpp",
                       gk_verified_path(verification));
    if (!gk_is_for_llama(&facts))
        return;
    if (gk_is_stored_as_gguf(verification->model)) {
        for (size_t i = 0; i < verification->model->shard_count; i++)
            check_file(verification, gk_model_file(verification->model, i));
        check_storage(verification);
    }
    check_keys(verification);
    gk_verify_completeness(verification, &facts);
    check_tensors(verification, &facts);
    warn_of_types(verification);
}
