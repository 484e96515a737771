/* Every back end gives the stored bytes, so that a change to an encoder is always deliberate. To make one,
 * run this with --print into tests/data/encoder-hashes, and set the version that it then asks for. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "codec/encode/version.h"
#include "model/header.h"
#include "synth.h"
#include "synth_moments.h"
#include "tap.h"

#define ROWS 4
#define COLS 512
#define RANK 96
#define LINE_SIZE 128
#define HASH_DIGITS 8

static float weights[ROWS * COLS], importance[COLS];
static char *stored;

/* From integers alone, since the C library's functions round differently from one to another. */
static void make_input(void)
{
    uint64_t state = 1;

    for (size_t i = 0; i < ROWS * COLS; i++) {
        uint64_t bits = synth_next(&state);
        int bell = (int)(bits & 1023) + (int)(bits >> 10 & 1023) + (int)(bits >> 20 & 1023) - 1534;

        weights[i] = (float)(bits >> 58 ? bell : 4 * bell) * 0x1p-15f;
    }
    for (size_t i = 0; i < COLS; i++) {
        uint64_t bits = synth_next(&state);

        importance[i] = (float)((1 + (bits & 15)) << (bits >> 59 ? bits >> 4 & 3 : 14));
    }
}

static void hash(const void *bytes, size_t size, char out[GK_SHA256_SIZE])
{
    struct gk_digest digest = gk_digest_begin();
    struct gk_error err;

    gk_digest_add(&digest, bytes, size);
    if (gk_digest_end(&digest, out, &err))
        bail_out(err.message);
}

/* The type's name, and a hash for each effort without and with importances, and one with compensation. */
static void make_line(struct rig *rig, const struct gk_type *type, char line[LINE_SIZE])
{
    static const enum gk_effort efforts[] = { GK_EFFORT_FAST, GK_EFFORT_DEFAULT, GK_EFFORT_MAX };
    int size = snprintf(line, LINE_SIZE, "%-8s", type->name);
    char sha256[GK_SHA256_SIZE];

    for (size_t i = 0; i < 6; i++) {
        struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), efforts[i / 2]);

        rig_encode(rig, type, &encoding, weights, i % 2 ? importance : NULL, ROWS, COLS);
        hash(rig->slot->output, ROWS * gk_row_bytes(type, COLS), sha256);
        size += snprintf(line + size, LINE_SIZE - (size_t)size, " %.*s", HASH_DIGITS, sha256);
    }

    struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), GK_EFFORT_DEFAULT);
    struct gk_damped_moments moments = synth_moments(COLS, RANK);
    struct gk_compensation compensation =
        synth_compensation(&moments, COLS, RANK, gk_run_width(encoding.search));
    rig_compensate(rig, type, &encoding, weights, &compensation, ROWS);
    hash(rig->slot->output, ROWS * gk_row_bytes(type, COLS), sha256);
    snprintf(line + size, LINE_SIZE - (size_t)size, " %.*s", HASH_DIGITS, sha256);
    free(compensation.gains);
    free(moments.importance);
}

static void check_rig(struct rig *rig)
{
    const struct gk_type *type;
    char line[LINE_SIZE];
    bool all_stored = true;

    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (!gk_is_quantized(type))
            continue;
        make_line(rig, type, line);
        if (!stored) {
            puts(line);
        } else if (!strstr(stored, line)) {
            diag("not stored: %s", line);
            all_stored = false;
        }
    }
    if (stored)
        ok(all_stored, "%s: every encoder gives its stored bytes", rig->name);
}

int main(int argc, char **argv)
{
    char sha256[GK_SHA256_SIZE];
    size_t size;

    make_input();
    if (argc > 1 && strcmp(argv[1], "--print") == 0) {
        struct rig rig = rig_open("cpu");

        check_rig(&rig);
        rig_close(&rig);
        return 0;
    }

    char *bytes = read_data(&size, "encoder-hashes");
    stored = strndup(bytes, size);
    if (!stored)
        bail_out("out of memory");
    for_each_rig(check_rig);
    hash(bytes, size, sha256);
    ok(strncmp(sha256, GK_ENCODER_VERSION, strlen(GK_ENCODER_VERSION)) == 0, "GK_ENCODER_VERSION is %.16s",
       sha256);
    free(stored);
    free(bytes);
    return done_testing();
}
