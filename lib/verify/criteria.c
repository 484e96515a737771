#include "verify/criteria.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "backend/comparison.h"
#include "base/error.h"
#include "base/number.h"

const struct gk_criteria gk_default_criteria = { .all_kernels = true,
                                                 .batch = 2,
                                                 .most_rmse = INFINITY,
                                                 .most_row_rmse = INFINITY,
                                                 .most_error = INFINITY,
                                                 .most_kernel_error = INFINITY };

int gk_criteria_create(struct gk_criteria **out, struct gk_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return gk_fail_memory(err);
    **out = gk_default_criteria;
    return 0;
}

void gk_criteria_free(struct gk_criteria *criteria)
{
    if (!criteria)
        return;
    free(criteria->imatrix_path);
    gk_buffer_free(&criteria->ignored_keys);
    free(criteria);
}

bool gk_criteria_ignores(const struct gk_criteria *criteria, struct gk_text key)
{
    const char *patterns = (const char *)criteria->ignored_keys.bytes;

    for (size_t at = 0; at < criteria->ignored_keys.size; at += strlen(patterns + at) + 1)
        if (fnmatch(patterns + at, key.bytes, 0) == 0)
            return true;
    return false;
}

static int set_kernels(struct gk_criteria *criteria, const char *value, struct gk_error *err)
{
    bool all = strcasecmp(value, "all") == 0;

    for (enum gk_kernel kernel = 0; kernel < GK_KERNELS; kernel++) {
        if (all || strcasecmp(value, gk_kernel_name(kernel)) == 0) {
            criteria->all_kernels = all;
            criteria->kernel = kernel;
            return 0;
        }
    }
    return gk_fail(err, GK_EUSAGE,
                   "--kernel takes all, auto, dmmv, mmvq, mmq, mmq-dp4a, tile, tile-wgmma, tile-mma or "
                   "tile-fma, not '%s'",
                   value);
}

static int set_count(const char *name, const char *value, uint32_t least, uint32_t most, uint32_t *out,
                     struct gk_error *err)
{
    uint64_t count;

    if (!gk_parse_unsigned(value, most, &count) || count < least)
        return gk_fail(err, GK_EUSAGE, "--%s takes a number from %" PRIu32 " to %" PRIu32 ", not '%s'", name,
                       least, most, value);
    *out = (uint32_t)count;
    return 0;
}

static int set_limit(const char *name, const char *value, double *out, struct gk_error *err)
{
    double limit;
    const char *unit = gk_scan_real(value, &limit);

    if (!unit || (*unit && strcmp(unit, "%") != 0) || limit < 0)
        return gk_fail(err, GK_EUSAGE,
                       "--%s takes a number that is not negative, such as 0.05 or 5%%, not '%s'", name,
                       value);
    *out = *unit ? limit / 100 : limit;
    return 0;
}

int gk_criteria_set(struct gk_criteria *criteria, const char *name, const char *value, struct gk_error *err)
{
    if (!value) {
        if (strcmp(name, "exact") != 0)
            return gk_fail(err, GK_EUSAGE, "--%s is not a check that takes no value", name);
        criteria->exact = true;
        return 0;
    }
    if (strcmp(name, "imatrix") == 0) {
        free(criteria->imatrix_path);
        criteria->imatrix_path = strdup(value);
        return criteria->imatrix_path ? 0 : gk_fail_memory(err);
    }
    if (strcmp(name, "ignore-key") == 0) {
        gk_buffer_append(&criteria->ignored_keys, value, strlen(value) + 1);
        return criteria->ignored_keys.failed ? gk_fail_memory(err) : 0;
    }
    if (strcmp(name, "kernel") == 0)
        return set_kernels(criteria, value, err);
    if (strcmp(name, "batch") == 0)
        return set_count(name, value, 1, GK_MOST_VECTORS, &criteria->batch, err);
    if (strcmp(name, "seed") == 0)
        return set_count(name, value, 0, UINT32_MAX, &criteria->seed, err);
    if (strcmp(name, "max-rmse") == 0)
        return set_limit(name, value, &criteria->most_rmse, err);
    if (strcmp(name, "max-row-rmse") == 0)
        return set_limit(name, value, &criteria->most_row_rmse, err);
    if (strcmp(name, "max-error") == 0)
        return set_limit(name, value, &criteria->most_error, err);
    if (strcmp(name, "max-kernel-error") == 0)
        return set_limit(name, value, &criteria->most_kernel_error, err);
    return gk_fail(err, GK_EUSAGE, "--%s is not a check that takes a value", name);
}
