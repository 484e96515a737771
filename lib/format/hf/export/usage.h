/* The files that say how a model is used: its chat templates, how it generates, and how it pools. */
#ifndef GK_FORMAT_HF_EXPORT_USAGE_H
#define GK_FORMAT_HF_EXPORT_USAGE_H

#include "format/hf/export/tokens.h"

/* After any files of a base. */
void gk_recover_usage(struct gk_recovery *recovery, const struct gk_tokens *tokens);

#endif
