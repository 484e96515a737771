/* replay ROUNDS FILE...
 * Gives $PARSER each file, and then so many seeded mutations of it. Prints how many of the files were
 * accepted, and how many of the mutations were accepted and refused. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "parsers.h"
#include "synth.h"

#define MOST_BYTES (1 << 20)

/* Headers come first, so places are drawn mostly from the start. */
static size_t mutate(uint8_t *bytes, size_t size, uint64_t *seed)
{
    static const uint64_t edges[] = { 0, 1, 0x7fffffff, 0xffffffff, 1ull << 32, 1ull << 63, UINT64_MAX };
    size_t at = synth_next(seed) % GK_MIN(size, (size_t)64 << synth_next(seed) % 8);

    switch (synth_next(seed) % 4) {
    case 0:
        return at;
    case 1:
        memcpy(bytes + at, &edges[synth_next(seed) % GK_COUNT(edges)], GK_MIN(sizeof *edges, size - at));
        return size;
    default:
        bytes[at] ^= (uint8_t)(1 << synth_next(seed) % 8);
        return size;
    }
}

int main(int argc, char **argv)
{
    static uint8_t original[MOST_BYTES], changed[MOST_BYTES];
    unsigned files = 0, accepted = 0, refused = 0;
    uint64_t seed = 1;

    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");

        if (!file)
            err(2, "%s", argv[i]);

        size_t size = fread(original, 1, sizeof original, file);
        fclose(file);
        files += parse(original, size);
        for (long round = strtol(argv[1], NULL, 10); size && round > 0; round--) {
            memcpy(changed, original, size);
            ++*(parse(changed, mutate(changed, size, &seed)) ? &accepted : &refused);
        }
    }
    printf("%u %u %u\n", files, accepted, refused);
    return 0;
}
