/* A Hugging Face folder within a tar or zip archive. Members come once and in any order, so all that may
 * belong to one are kept until the end. */
#ifndef GK_FORMAT_HF_ARCHIVED_H
#define GK_FORMAT_HF_ARCHIVED_H

#include "format/hf/folder.h"
#include "io/spool.h"

/* By its name, and by any --member, which then names a folder. */
bool gk_may_be_in_folder(const char *name, const struct gk_open_options *options);

/* MEMBERS starts zeroed, and needs freeing as any folder does. */
int gk_keep_member(struct gk_folder *members, struct gk_spool *spool, const char *archive, const char *name,
                   struct gk_stream *member, const struct gk_open_options *options, struct gk_error *err);

/* If the members have a language model's folder, MEMBERS becomes that, and *FOUND is set. */
int gk_narrow_to_folder(struct gk_folder *members, bool *found, struct gk_error *err);

#endif
