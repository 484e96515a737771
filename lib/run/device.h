/* A back end, with the slots it has opened so far and what jobs on it should observe. */
#ifndef GK_RUN_DEVICE_H
#define GK_RUN_DEVICE_H

#include "backend/backend.h"

struct gk_device {
    struct gk_backend *backend;
    struct gk_slot **slots; /* backend->slots of them; NULL until a job needs one */
    unsigned threads;
    bool is_automatic;
    gk_progress_fn *progress;
    void *progress_context;
    enum gk_phase phase;
    char description[1024];
};

/* Calls the progress callback, if there is one, and fails if that cancels the job. */
int gk_device_report(const struct gk_device *device, uint64_t done, uint64_t total, struct gk_error *err);

#endif
