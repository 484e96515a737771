/* A back end, with the slots it has opened so far and what jobs on it should observe. */
#ifndef GK_RUN_DEVICE_H
#define GK_RUN_DEVICE_H

#include "backend.h"

struct gk_device {
    struct gk_backend *backend;
    struct gk_slot **slots; /* backend->slots of them; NULL until a job needs one */
    gk_progress_fn *progress;
    void *progress_context;
    char description[1024];
};

#endif
