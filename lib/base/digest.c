#include "base/digest.h"

#include <stdio.h>

#include "base/error.h"

struct gk_digest gk_digest_begin(void)
{
    EVP_MD_CTX *state = EVP_MD_CTX_new();

    return (struct gk_digest){ state, !state || !EVP_DigestInit_ex(state, EVP_sha256(), NULL) };
}

void gk_digest_add(struct gk_digest *digest, const void *bytes, size_t size)
{
    digest->failed = digest->failed || !EVP_DigestUpdate(digest->state, bytes, size);
}

int gk_digest_end(struct gk_digest *digest, char out[GK_SHA256_SIZE], struct gk_error *err)
{
    unsigned char bytes[GK_SHA256_SIZE / 2];
    bool done = !digest->failed && EVP_DigestFinal_ex(digest->state, bytes, NULL);

    gk_digest_free(digest);
    for (size_t i = 0; done && i < sizeof bytes; i++)
        snprintf(out + 2 * i, 3, "%02x", bytes[i]);
    return done ? 0 : gk_fail_memory(err);
}

void gk_digest_free(struct gk_digest *digest)
{
    EVP_MD_CTX_free(digest->state);
    digest->state = NULL;
}
