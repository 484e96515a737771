#include "codec/encode/trellis_book.h"

#include <pthread.h>
#include <stdlib.h>

#include "codec/trellis.h"

struct gk_trellis gk_trellis_of(enum gk_type_id type)
{
    switch (type) {
    case GK_TYPE_IQ1_KT:
        return (struct gk_trellis){ 8, 1 << 13, 1, false };
    case GK_TYPE_IQ2_KT:
        return (struct gk_trellis){ 8, 1 << 16, 1, false };
    case GK_TYPE_IQ3_KT:
        return (struct gk_trellis){ 8, 1 << 16, 1, true };
    case GK_TYPE_IQ4_KT:
        return (struct gk_trellis){ 4, 1 << 15, 2, false };
    default:
        return (struct gk_trellis){ 0 };
    }
}

static uint32_t biased_value(struct gk_trellis trellis, uint32_t index, int dimension)
{
    uint32_t state = index + GK_TRELLIS_SEED_BASE, word = gk_trellis_word(&state);
    int value =
        (int)((dimension < 4 ? word : gk_trellis_word(&state)) >> dimension % 4 * 8 & 255) - GK_TRELLIS_BIAS;

    return (uint32_t)((trellis.is_unsigned ? abs(value) : value) + GK_TRELLIS_BIAS);
}

/* Stable, so that the order depends on nothing but the generator. SPARE is room for COUNT. */
static void sort_by(struct gk_trellis trellis, int dimension, uint16_t *indices, int count, int32_t *spare)
{
    int starts[257] = { 0 };

    for (int i = 0; i < count; i++) {
        spare[i] = (int32_t)(biased_value(trellis, indices[i], dimension) << 16 | indices[i]);
        starts[(spare[i] >> 16) + 1]++;
    }
    for (int value = 0; value < 256; value++)
        starts[value + 1] += starts[value];
    for (int i = 0; i < count; i++)
        indices[starts[spare[i] >> 16]++] = (uint16_t)spare[i];
}

static void fill(struct gk_trellis trellis, struct gk_trellis_book *book)
{
    const int all = trellis.points * trellis.banks, words = trellis.width / 4;

    for (int i = 0; i < all; i++)
        book->indices[i] = (uint16_t)i;
    for (int dimension = 0, run = trellis.points; dimension < trellis.width;
         dimension++, run >>= 8 / trellis.width)
        for (int first = 0; first < all; first += run)
            sort_by(trellis, dimension, book->indices + first, run, book->words);
    memset(book->words, 0, sizeof book->words);
    for (int i = 0; i < all; i++)
        for (int dimension = 0; dimension < trellis.width; dimension++)
            book->words[(i / 32 * words + dimension / 4) * 32 + i % 32] |=
                (int32_t)(biased_value(trellis, book->indices[i], dimension) << dimension % 4 * 8);
}

const struct gk_trellis_book *gk_trellis_book_of(enum gk_type_id type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct gk_trellis_book books[4];
    static bool filled[4];
    int n = type == GK_TYPE_IQ1_KT ? 3 : type - GK_TYPE_IQ2_KT;

    pthread_mutex_lock(&lock);
    if (!filled[n])
        fill(gk_trellis_of(type), &books[n]);
    filled[n] = true;
    pthread_mutex_unlock(&lock);
    return &books[n];
}
