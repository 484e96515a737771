/* Which tokens begin, end, separate and pad a text, and which stop generation. */
#ifndef GK_FORMAT_HF_VOCAB_ROLES_H
#define GK_FORMAT_HF_VOCAB_ROLES_H

#include "format/hf/vocab/vocabulary.h"

/* Fills in the roles that the vocabulary's own file has left open. It must have all its tokens. */
int gk_assign_roles(struct gk_vocab *vocab, struct gk_error *err);

/* Whether llama.cpp stops at a token with this text without being told. */
bool gk_is_known_stop(const char *text);

#endif
