/* gguf-convert: write a model again in another type. */
#include "convert_request.h"
#include "progress.h"
#include "tool.h"

int main(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    struct gk_recipe *recipe = NULL;
    struct gk_model *model = NULL;
    struct gk_error err;
    int status = make_recipe(&request, &recipe, &err) || open_inputs(&request, &model, &err)
                     ? EXIT_TROUBLE
                     : write_model(model, recipe, &request.writing, &err);

    if (status != EXIT_FINE)
        complain("%s", err.message);
    gk_model_close(model);
    gk_recipe_free(recipe);
    free_request(&request);
    die_if_signalled();
    return finish(status);
}
