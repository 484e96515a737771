/* One stored file, read as it is: without the other shards of its set, and with no tensor renamed. */
#ifndef GK_FORMAT_ALONE_H
#define GK_FORMAT_ALONE_H

#include "model/model.h"

enum gk_depth {
    GK_HEADERS_ONLY, /* nothing is unpacked to disk, so the weights of a compressed file cannot be read */
    GK_WITH_WEIGHTS  /* a compressed file is unpacked in its own folder */
};

/* The model has a shard for the file, or for each member of an archive. It has no index of its tensors. */
int gk_model_open_alone(const char *path, enum gk_depth depth, struct gk_model **out, struct gk_error *err);

#endif
