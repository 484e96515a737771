/* A model as the plain GGUF files that libllama opens. */
#ifndef GK_CONVERT_RUNNABLE_H
#define GK_CONVERT_RUNNABLE_H

#include "ggufkit.h"

struct gk_runnable {
    const struct gk_model *model; /* with the keys and tensors that libllama will see */
    const char *name;             /* for messages */
    const char **paths;
    size_t count;

    /* Any other input is written out, to a file that has no name. */
    struct gk_model *copy;
    int fd;
    char location[32];
};

/* OPENING has the temporary folder, and DEVICE writes any copy. On failure it still needs closing. */
int gk_runnable_open(struct gk_runnable *runnable, const struct gk_model *model,
                     const struct gk_open_options *opening, struct gk_device *device, struct gk_error *err);
void gk_runnable_close(struct gk_runnable *runnable);

#endif
