/* An output file that takes its name only when it is complete. Until it is sealed it has no name at all, so
 * that even a kill leaves nothing; on file systems without O_TMPFILE it has a hidden one. */
#ifndef GK_IO_OUTPUT_H
#define GK_IO_OUTPUT_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "ggufkit.h"

#define GK_FD_PATH_SIZE 32

struct gk_output {
    char *path;          /* as the user gave it, for messages */
    char *target;        /* with symbolic links followed */
    char *folder;        /* of the target */
    char *temporary;     /* the file's name, while it has one that is not the target */
    struct stat earlier; /* what it is to replace; zeros if there is nothing */

    uint64_t bytes;       /* to reserve; 0 if it grows as it is written */
    uint64_t least_bytes; /* that it is known to need */
    bool keeps_checksum;
    _Atomic uint32_t checksum;

    pthread_mutex_t writing;
    int fd;
    uint8_t *map; /* of the whole file, if it is in memory */
    char self[GK_FD_PATH_SIZE];
};

/* Only looks at the name. Bytes that are never written read as zeros. */
int gk_output_create(const char *path, uint64_t bytes, struct gk_output **out, struct gk_error *err);

/* Opens the file and reserves its space, which otherwise the first write does. */
int gk_output_open(struct gk_output *output, struct gk_error *err);

/* Any number of threads may write at once, to different ranges. */
int gk_output_write(struct gk_output *output, uint64_t offset, const void *bytes, size_t size,
                    struct gk_error *err);

/* A path that opens the file, until it is published. */
const char *gk_output_location(struct gk_output *output);

/* Closes the finished file under a hidden name. It is synced if SYNC is set or it is to replace a file. */
int gk_output_seal(struct gk_output *output, bool sync, struct gk_error *err);

/* Discards the file unless it was published. */
void gk_output_close(struct gk_output *output);

/* An unused name in FOLDER that ends in .EXTENSION, to be freed. */
int gk_hidden_name(const char *folder, const char *extension, char **out, struct gk_error *err);

#endif
