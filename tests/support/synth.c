#include "synth.h"

#include "codec/unpack.h"

#define LARGEST_WEIGHT 64.0f
#define LARGEST_BLOCK 512

/* SplitMix64. */
uint64_t synth_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15u;

    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

float synth_uniform(uint64_t *state)
{
    return ((float)(synth_next(state) >> 41) + 0.5f) * 0x1p-23f;
}

static float normal(uint64_t *state)
{
    float radius = sqrtf(-2 * logf(synth_uniform(state)));

    return radius * cosf(2 * (float)M_PI * synth_uniform(state));
}

float synth_weight(uint64_t *state)
{
    float product = 1;

    for (int i = 0; i < 3; i++)
        product *= synth_uniform(state);
    return 0.02f * normal(state) / sqrtf(-logf(product) / 3 + 1e-3f);
}

float synth_importance(uint64_t *state)
{
    float usual = expf(0.7f * normal(state));

    return synth_next(state) % 128 ? usual : 30 * usual;
}

static void store_float(enum gk_type_id type, float value, uint8_t *out)
{
    if (type == GK_TYPE_F64)
        memcpy(out, &(double){ value * (1 + 0x1p-30) }, sizeof(double));
    else if (type == GK_TYPE_F32)
        memcpy(out, &value, sizeof value);
    else
        memcpy(out, &(uint16_t){ type == GK_TYPE_F16 ? gk_to_f16(value) : gk_to_bf16(value) },
               sizeof(uint16_t));
}

static bool is_tame(const struct gk_type *type, const uint8_t *row)
{
    for (uint32_t g = 0; g < type->block_weights / GK_GROUP_WEIGHTS; g++) {
        struct gk_group group = gk_unpack((enum gk_type_id)type->id, row, g);

        for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
            if (!(fabsf(gk_group_weight(group, n)) < LARGEST_WEIGHT))
                return false;
    }
    return true;
}

static void synth_row(const struct gk_type *type, uint64_t cols, uint64_t *state, uint8_t *out)
{
    uint8_t trial[LARGEST_BLOCK] = { 0 }, *block = trial + type->header_bytes;

    if (type->header_bytes)
        store_float(type->header_bytes == 2 ? GK_TYPE_F16 : GK_TYPE_F32, 1e-3f * synth_uniform(state), trial);
    out = mempcpy(out, trial, type->header_bytes);
    for (uint64_t col = 0; col < cols; col += type->block_weights) {
        if (type->kind == GK_KIND_FLOAT) {
            store_float((enum gk_type_id)type->id, synth_weight(state), block);
        } else {
            do
                for (uint32_t at = 0; at < type->block_bytes; at += sizeof(uint64_t))
                    memcpy(block + at, &(uint64_t){ synth_next(state) }, sizeof(uint64_t));
            while (type->kind != GK_KIND_INTEGER && !is_tame(type, trial));
        }
        out = mempcpy(out, block, type->block_bytes);
    }
}

void synth_rows(const struct gk_type *type, uint64_t rows, uint64_t cols, uint64_t seed, uint8_t *out)
{
    for (uint64_t row = 0; row < rows; row++)
        synth_row(type, cols, &seed, out + row * gk_row_bytes(type, cols));
}
