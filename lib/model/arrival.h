/* The one pass over a model that is read as it arrives. What opening and the checks of a download would find
 * in a stored file is found here, as the bytes go by. */
#ifndef GK_MODEL_ARRIVAL_H
#define GK_MODEL_ARRIVAL_H

#include "model/download.h"

enum gk_scrutiny {
    GK_AS_OPENED,  /* only that it is all there */
    GK_AS_SOURCE,  /* as gk_model_check_source */
    GK_AS_DOWNLOAD /* no stray bytes either */
};

struct gk_arrival {
    struct gk_pump pump;
    const struct gk_model *model;
    enum gk_scrutiny scrutiny;
    struct gk_zero_watch *zeros;
    struct gk_restart_watch restart;
};

/* SPAN is the pump's. After a success, it must be ended. */
int gk_arrival_begin(struct gk_arrival *arrival, const struct gk_model *model, enum gk_scrutiny scrutiny,
                     struct gk_aside *aside, size_t span, struct gk_error *err);

/* STATUS is that of the job. Unless that failed, this reads what is left, and the model gets its true size.
 */
int gk_arrival_end(struct gk_arrival *arrival, int status, struct gk_error *err);

#endif
