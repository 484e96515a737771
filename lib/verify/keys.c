/* Metadata that differs from the reference's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/diffusion.h"
#include "base/error.h"
#include "base/text.h"
#include "format/imatrix/keys.h"
#include "plan/steps.h"
#include "verify/steps.h"

#define SHOWN_BYTES 40

struct shown {
    char text[SHOWN_BYTES + 64];
};

/* Some keys tell how a file is stored, not what model it is. A plan knows all of those but the shards'. */
static bool may_differ(const struct gk_verification *verification, struct gk_text name)
{
    if (gk_text_starts_with(name, "split.") || gk_criteria_ignores(verification->criteria, name))
        return true;
    return !verification->plan &&
           (gk_text_starts_with(name, GK_KEY_IMATRIX) || gk_text_starts_with(name, GK_KEY_ORIGINAL_SHAPE) ||
            gk_text_is(name, GK_KEY_FILE_TYPE) || gk_text_is(name, GK_KEY_QUANTIZATION_VERSION) ||
            gk_text_starts_with(name, GK_KEY_ROUNDING) || gk_text_is(name, GK_KEY_ALIGNMENT) ||
            gk_text_is(name, GK_KEY_TILE_VERSION));
}

static bool same_value(struct gk_value a, struct gk_value b)
{
    return a.type == b.type && a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

static struct shown show(struct gk_value value)
{
    const char *type = gk_value_type_name(value.type);
    struct shown shown;
    struct gk_array array;
    struct gk_text text;
    uint64_t count;
    int64_t integer;
    double real;

    if (gk_value_unsigned(value, &count))
        snprintf(shown.text, sizeof shown.text, "%s %" PRIu64, type, count);
    else if (gk_value_signed(value, &integer))
        snprintf(shown.text, sizeof shown.text, "%s %" PRId64, type, integer);
    else if (gk_value_real(value, &real))
        snprintf(shown.text, sizeof shown.text, "%s %.*g", type, value.type == GK_VALUE_F32 ? 9 : 17, real);
    else if (gk_value_array(value, &array))
        snprintf(shown.text, sizeof shown.text, "%s[%" PRIu64 "]", gk_value_type_name(array.type),
                 array.count);
    else if (gk_value_text(value, &text) && text.size <= SHOWN_BYTES && !memchr(text.bytes, 0, text.size))
        snprintf(shown.text, sizeof shown.text, "\"%.*s\"", (int)text.size, text.bytes);
    else
        snprintf(shown.text, sizeof shown.text, "a text of %zu bytes", value.size - sizeof(uint64_t));
    return shown;
}

static void report_difference(const struct gk_verification *verification, const struct gk_key *key,
                              struct gk_value wanted)
{
    struct gk_value got = key->value;
    struct gk_array ours, theirs;
    char element[48] = "";

    if (gk_value_array(got, &ours) && gk_value_array(wanted, &theirs) && ours.type == theirs.type &&
        ours.count == theirs.count) {
        uint64_t index = 0;

        while (gk_array_next(&ours, &got) && gk_array_next(&theirs, &wanted) && same_value(got, wanted))
            index++;
        snprintf(element, sizeof element, "element %" PRIu64 " ", index);
    }

    struct shown is = show(got), was = show(wanted);
    gk_report_add(verification->report, GK_FAULT_METADATA, key->name,
                  "%s: key %s: %sis %s, but the reference has %s", gk_verified_path(verification),
                  key->name.bytes, element, is.text, strcmp(is.text, was.text) != 0 ? was.text : "another");
}

static int by_name(const void *a, const void *b)
{
    return gk_text_compare(((const struct gk_key *)a)->name, ((const struct gk_key *)b)->name);
}

static void sort(struct gk_metadata *metadata)
{
    if (metadata->keys.size)
        qsort(metadata->keys.bytes, gk_metadata_count(metadata), sizeof(struct gk_key), by_name);
}

/* Both lists are sorted. */
static void compare(const struct gk_verification *verification, const struct gk_metadata *wanted,
                    const struct gk_metadata *got)
{
    for (size_t w = 0, g = 0; w < gk_metadata_count(wanted) || g < gk_metadata_count(got);) {
        const struct gk_key *theirs = gk_metadata_key(wanted, w), *ours = gk_metadata_key(got, g);
        int order = !theirs ? 1 : !ours ? -1 : by_name(theirs, ours);
        struct gk_text name = order < 0 ? theirs->name : ours->name;

        w += order <= 0;
        g += order >= 0;
        if (may_differ(verification, name))
            continue;
        if (order)
            gk_report_add(verification->report, GK_FAULT_METADATA, name, "%s: key %s: is %s",
                          gk_verified_path(verification), name.bytes,
                          order < 0 ? "missing" : "not in the reference");
        else if (!same_value(theirs->value, ours->value))
            report_difference(verification, ours, theirs->value);
    }
}

int gk_verify_keys(const struct gk_verification *verification, struct gk_error *err)
{
    struct gk_metadata *wanted = &verification->report->wanted_keys, got = { 0 };

    GK_TRY(verification->plan ? gk_plan_keys(verification->plan, wanted, err)
                              : gk_metadata_borrow(wanted, gk_model_metadata(verification->reference), err));

    int status = gk_metadata_borrow(&got, gk_model_metadata(verification->model), err);
    if (!status) {
        sort(wanted);
        sort(&got);
        compare(verification, wanted, &got);
    }
    gk_metadata_free(&got);
    return status;
}
