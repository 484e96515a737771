/* read-rate MODEL
 * Prints how many weights a second one core brings into a slot, in the chunks that a GPU takes. Only the
 * layers' matrices count, and the time is the processor's, so other programs do not add to it. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "base/util.h"
#include "model/tensor.h"

#define SLOT_BYTES ((uint64_t)4 << 20)

int main(int argc, char **argv)
{
    uint8_t *slot = malloc(SLOT_BYTES);
    struct gk_reader reader = { 0 };
    const struct gk_tensor *tensor;
    const char *type = "";
    struct gk_model *model;
    struct gk_error why;
    uint64_t weights = 0;

    if (argc != 2 || !slot)
        errx(2, "usage: read-rate MODEL");
    if (gk_model_open((const char *const *)argv + 1, 1, &model, &why))
        errx(2, "%s", why.message);

    clock_t start = clock();
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++) {
        uint64_t cols = tensor->shape[0], step = SLOT_BYTES / GK_MAX(2 * cols, tensor->bytes / tensor->rows);

        if (tensor->rows == 1 || !gk_text_starts_with(tensor->name, "blk."))
            continue;
        for (uint64_t row = 0; row < tensor->rows; row += step) {
            struct gk_window window = { row, 0, (uint32_t)GK_MIN(step, tensor->rows - row), (uint32_t)cols };

            if (gk_tensor_read(model, tensor, window, &reader, slot, &why))
                errx(2, "%s", why.message);
        }
        weights += tensor->weights;
        type = tensor->type->name;
    }
    printf("%.2f G weights/s, as %s\n", (double)weights / (double)(clock() - start) * CLOCKS_PER_SEC / 1e9,
           type);
    gk_reader_close(&reader);
    gk_model_close(model);
    free(slot);
    return 0;
}
