#ifndef GK_FORMAT_HF_VOCAB_BASE64_H
#define GK_FORMAT_HF_VOCAB_BASE64_H

#include <openssl/evp.h>

#include "base/buffer.h"
#include "base/text.h"

/* Replaces what OUT holds. False if TEXT is not base64, or if OUT has failed. */
static inline bool gk_base64_decode(struct gk_text text, struct gk_buffer *out)
{
    out->size = 0;

    uint8_t *room = gk_buffer_extend(out, text.size);
    int size = room ? EVP_DecodeBlock(room, (const uint8_t *)text.bytes, (int)text.size) : -1;

    /* OpenSSL decodes the padding too. */
    size -= gk_text_ends_with(text, "=") + gk_text_ends_with(text, "==");
    out->size = size < 0 ? 0 : (size_t)size;
    return size >= 0;
}

#endif
