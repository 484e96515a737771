/* A release is added to by running its command again, which would also undo any edit that was since made in
 * place. So an edit lists its keys in the file's stamp, and a job must give those the values that they have.
 */
#ifndef GK_CONVERT_EDITED_KEYS_H
#define GK_CONVERT_EDITED_KEYS_H

#include "plan/plan.h"

/* Before the file at PATH gets the changes of EDIT. A file without a stamp gets one that has only this. */
int gk_note_edited_keys(const struct gk_plan *edit, const char *path, struct gk_error *err);

/* Fails with GK_EUSAGE if PLAN would undo an edit of EARLIER, which is at PATH. */
int gk_check_edited_keys(const struct gk_plan *plan, const struct gk_model *earlier, const char *path,
                         struct gk_error *err);

#endif
