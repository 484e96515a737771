/* write-floor THREADS BYTES OUTPUT
 * Only writes: BYTES through the library's output, or with THREADS 0 through plain write() calls. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "io/publish.h"

#define MOST_THREADS 16

static uint8_t piece[4 << 20];
static uint64_t bytes;
static _Atomic uint64_t next;

static void *write_pieces(void *output)
{
    struct gk_error error;

    for (uint64_t at; (at = atomic_fetch_add(&next, sizeof piece)) < bytes;)
        if (gk_output_write(output, at, piece, GK_MIN(sizeof piece, bytes - at), &error))
            errx(2, "%s", error.message);
    return NULL;
}

static void write_threaded(const char *path, size_t count)
{
    pthread_t threads[MOST_THREADS];
    struct gk_output *output;
    struct gk_error error;

    if (gk_output_create(path, bytes, &output, &error))
        errx(2, "%s", error.message);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, write_pieces, output))
            errx(2, "cannot start a thread");
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    if (gk_publish((struct gk_publication){ .outputs = &output, .count = 1 }, &error))
        errx(2, "%s", error.message);
    gk_output_close(output);
}

static void write_plainly(const char *path)
{
    int fd = creat(path, 0666);

    for (ssize_t put; bytes; bytes -= (size_t)put)
        if ((put = write(fd, piece, GK_MIN(sizeof piece, bytes))) <= 0)
            err(2, "%s", path);
    close(fd);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: write-floor THREADS BYTES OUTPUT");

    size_t threads = strtoull(argv[1], NULL, 10);
    bytes = strtoull(argv[2], NULL, 10);
    memset(piece, 0x5a, sizeof piece);
    if (threads)
        write_threaded(argv[3], GK_MIN(threads, MOST_THREADS));
    else
        write_plainly(argv[3]);
    return 0;
}
