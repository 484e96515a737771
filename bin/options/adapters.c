#include "options/adapters.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tool.h"

bool is_peft_folder(const char *path)
{
    char *config = new_string("%s/adapter_config.json", path);
    bool is_there = access(config, F_OK) == 0;

    free(config);
    return is_there;
}

int open_adapter(const char *path, const char *base, struct gk_model **out, struct gk_error *err)
{
    struct gk_model *model = NULL;
    int status = open_model(&base, 1, &model, err);

    if (!status)
        status = gk_adapter_open(path, model, &tool.opening, out, err);
    gk_model_close(model);
    return status;
}

/* A name may have a colon of its own. */
static int merge_adapter(struct gk_model *model, const char *value, struct gk_error *err)
{
    char *path = allocated(strdup(value)), *colon = access(value, F_OK) == 0 ? NULL : strrchr(path, ':'),
         *end = NULL;
    double scale = colon ? strtod(colon + 1, &end) : 1;

    if (colon && (end == colon + 1 || *end || isspace((unsigned char)colon[1])))
        usage_error("--merge-lora: there is no %s, and '%s' is not a scale, such as 0.5", value, colon + 1);
    if (colon)
        *colon = '\0';

    int status = gk_model_merge_adapter(model, path, scale, &tool.opening, err);
    free(path);
    return status;
}

int merge_adapters(struct gk_model *model, const char *const *values, size_t count, struct gk_error *err)
{
    int status = 0;

    for (size_t i = 0; !status && i < count; i++)
        status = merge_adapter(model, values[i], err);
    return status;
}
