/* SHA-256. Like a buffer, a digest remembers a failure until its end. */
#ifndef GK_BASE_DIGEST_H
#define GK_BASE_DIGEST_H

#include <openssl/evp.h>

#include "ggufkit.h"

struct gk_digest {
    EVP_MD_CTX *state;
    bool failed;
};

struct gk_digest gk_digest_begin(void);
void gk_digest_add(struct gk_digest *digest, const void *bytes, size_t size);

/* Writes it in hexadecimal, and frees it. */
int gk_digest_end(struct gk_digest *digest, char out[GK_SHA256_SIZE], struct gk_error *err);
void gk_digest_free(struct gk_digest *digest);

#endif
