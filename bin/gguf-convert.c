/* gguf-convert: write a model again in another type. */
#include "convert_request.h"
#include "progress.h"
#include "tool.h"

int main(int argc, char **argv)
{
    struct request request = parse_request(argc, argv);
    struct gk_model *model = NULL;
    struct gk_error err;
    int status = make_recipes(&request, &err) || open_inputs(&request, &model, &err)
                     ? EXIT_TROUBLE
                     : write_models(model, request.recipes, request.recipe_count, &request.writing, &err);

    if (status != EXIT_FINE)
        complain("%s", err.message);
    gk_model_close(model);
    free_request(&request);
    die_if_signalled();
    return finish(status);
}
