/* The SHA-256 of whole files, found beside other work and remembered by each file's identity. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "convert/fingerprint.h"
#include "convert/hashing.h"
#include "convert/stamp.h"

struct hashed_file {
    const char *path;
    const struct gk_input *input; /* a plan's, or OWN */
    struct gk_input own;
    char *memory; /* the name whose stamp is to remember it, or NULL */
    char identity[GK_SHA256_SIZE], sha256[GK_SHA256_SIZE];
};

struct gk_hashes {
    struct gk_hashing hashing;
    struct gk_error failure;
    size_t count;
    struct hashed_file files[]; /* by path, each once */
};

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct hashed_file *)a)->path, ((const struct hashed_file *)b)->path);
}

static void sort_files(struct gk_hashes *hashes, size_t count)
{
    qsort(hashes->files, count, sizeof *hashes->files, by_path);
    for (size_t i = 0; i < count; i++)
        if (!hashes->count || by_path(&hashes->files[hashes->count - 1], &hashes->files[i]))
            hashes->files[hashes->count++] = hashes->files[i];
}

/* An output's hash is in its own stamp. Any other file's is in a stamp that is named after its identity. */
static int recall(struct hashed_file *file, const char *folder, struct gk_error *err)
{
    struct stat now;

    if (file->input->is_private || stat(file->input->location, &now) || !gk_input_is(file->input, &now))
        return 0;
    GK_TRY(gk_file_identity(&now, file->identity, err));
    if (!*file->identity || gk_stamp_recall_hash(file->path, file->identity, file->sha256))
        return 0;

    char *memory;
    if (asprintf(&memory, "%s/%s", *folder ? folder : ".", file->identity) < 0)
        return gk_fail_memory(err);
    if (!gk_stamp_recall_hash(memory, file->identity, file->sha256) &&
        gk_input_has_settled(file->input, &now))
        file->memory = memory;
    else
        free(memory);
    return 0;
}

static int start(struct gk_hashes *hashes, const char *folder, struct gk_error *err)
{
    for (struct hashed_file *file = hashes->files; file < hashes->files + hashes->count; file++) {
        if (!file->input) {
            GK_TRY(gk_input_init(&file->own, file->path, err));
            file->input = &file->own;
            file->path = file->own.path;
        }
        GK_TRY(recall(file, folder, err));
        if (!*file->sha256)
            gk_hashing_add(&hashes->hashing, file->input, file->sha256);
    }
    gk_hashing_start(&hashes->hashing);
    return 0;
}

int gk_hashes_start(struct gk_plan *const *plans, size_t count, const char *const *paths, size_t path_count,
                    const char *folder, struct gk_hashes **out, struct gk_error *err)
{
    size_t total = path_count;

    for (size_t i = 0; i < count; i++)
        total += plans[i]->source_count;

    struct gk_hashes *hashes = calloc(1, sizeof *hashes + total * sizeof *hashes->files);
    if (!hashes)
        return gk_fail_memory(err);

    struct hashed_file *next = hashes->files;
    for (size_t i = 0; i < count; i++)
        for (size_t n = 0; n < plans[i]->source_count; n++)
            *next++ = (struct hashed_file){ .path = plans[i]->sources[n].path,
                                            .input = gk_plan_source_input(plans[i], n) };
    for (size_t i = 0; i < path_count; i++)
        next++->path = paths[i];
    sort_files(hashes, total);

    int status = start(hashes, folder, err);
    if (status)
        gk_hashes_free(hashes);
    else
        *out = hashes;
    return status;
}

static void remember(struct hashed_file *file)
{
    char text[3 * GK_SHA256_SIZE];

    snprintf(text, sizeof text, "{\"file\":\"%s\",\"sha256\":\"%s\"}", file->identity, file->sha256);
    gk_stamp_save(file->memory, text);
    free(file->memory);
    file->memory = NULL;
}

int gk_hashes_wait(struct gk_hashes *hashes, struct gk_device *device, struct gk_error *err)
{
    if (hashes->failure.status || gk_hashing_end(&hashes->hashing, device, 0, &hashes->failure)) {
        *err = hashes->failure;
        return (int)err->status;
    }
    for (size_t i = 0; i < hashes->count; i++)
        if (hashes->files[i].memory)
            remember(&hashes->files[i]);
    return 0;
}

const char *gk_hashes_find(const struct gk_hashes *hashes, const char *path)
{
    const struct hashed_file *file =
        bsearch(&(struct hashed_file){ .path = path }, hashes->files, hashes->count, sizeof *file, by_path);

    return file && !hashes->hashing.is_started && !hashes->failure.status ? file->sha256 : NULL;
}

void gk_hashes_free(struct gk_hashes *hashes)
{
    if (!hashes)
        return;
    gk_hashing_end(&hashes->hashing, NULL, GK_ECANCELLED, &hashes->failure);
    for (size_t i = 0; i < hashes->count; i++) {
        gk_input_free(&hashes->files[i].own);
        free(hashes->files[i].memory);
    }
    free(hashes);
}
