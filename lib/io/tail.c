#include "io/tail.h"

#include <unistd.h>

#include "base/error.h"

int gk_tail_append(struct gk_tail *tail, const void *bytes, size_t size, struct gk_error *err)
{
    if (tail->digest.state)
        gk_digest_add(&tail->digest, bytes, size);
    tail->bytes += size;
    if (tail->output)
        return gk_output_write(tail->output, tail->bytes - size, bytes, size, err);
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(STDOUT_FILENO, (const char *)bytes + done, size - done));

        if (put < 0)
            return gk_fail_errno(err, "standard output: cannot write");
        done += (size_t)put;
    }
    return 0;
}
