/* Telling the side files that our tools wrote from any others, and from those that a user has added to. */
#ifndef GK_CONVERT_SIDE_FORMS_H
#define GK_CONVERT_SIDE_FORMS_H

#include "model/model.h"

int gk_has_side_file_form(const struct gk_model *source, const char *path, bool *out, struct gk_error *err);
int gk_has_score_card_form(const char *path, bool *out, struct gk_error *err);

#endif
