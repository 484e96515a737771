/* The options of refining. */
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/number.h"
#include "recipe/recipe.h"

#define LEAST_TOKENS 512
#define MOST_TOKENS 65536 /* libllama runs 256 windows at once, and each is there twice */
#define MOST_GPU_LAYERS 9999

int gk_recipe_refine(struct gk_recipe *recipe, const char *path, struct gk_error *err)
{
    struct stat file = { 0 };

    if (strcmp(path, "-") != 0 && stat(path, &file))
        return gk_fail_errno(err, "%s", path);
    if (!S_ISREG(file.st_mode))
        return gk_fail(err, GK_EUSAGE,
                       "%s: --refine has to read it more than once, so it must be a regular file", path);
    gk_buffer_append(&recipe->key_files, &file, sizeof file);
    return recipe->key_files.failed ? gk_fail_memory(err)
                                    : gk_keep_string(&recipe->refining.texts, strdup(path), err);
}

int gk_recipe_set_refine_tokens(struct gk_recipe *recipe, const char *count, struct gk_error *err)
{
    const char *unit;
    double number = gk_scan_amount(count, &unit),
           tokens = number * (strcasecmp(unit, "k") == 0 ? 1024 : !*unit);

    if (tokens < LEAST_TOKENS || tokens > MOST_TOKENS)
        return gk_fail(err, GK_EUSAGE, "--refine-tokens takes a number from %d to 64k, not '%s'",
                       LEAST_TOKENS, count);
    recipe->refining.tokens = (uint32_t)tokens;
    return 0;
}

int gk_recipe_set_gpu_layers(struct gk_recipe *recipe, const char *count, struct gk_error *err)
{
    uint64_t layers;

    if (!gk_parse_unsigned(count, MOST_GPU_LAYERS, &layers))
        return gk_fail(err, GK_EUSAGE, "--gpu-layers takes a number from 0 to %d, not '%s'", MOST_GPU_LAYERS,
                       count);
    recipe->refining.gpu_layers_plus_one = (long)layers + 1;
    return 0;
}
