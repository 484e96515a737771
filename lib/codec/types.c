#include "codec/types.h"

#include <strings.h>

#include "ggufkit.h"

#define FLOAT(name, codec, ...) { #name, GK_KIND_FLOAT, __VA_ARGS__ },
#define INTEGER(name, codec, ...) { #name, GK_KIND_INTEGER, __VA_ARGS__ },
#define MAINLINE(name, codec, id, weights, bytes, header, ...) \
    { #name, GK_KIND_MAINLINE, id, weights, bytes, header },
#define IK(name, codec, id, weights, bytes, header, ...) { #name, GK_KIND_IK, id, weights, bytes, header },

static const struct gk_type types[] = { GK_FLOAT_TYPES(FLOAT) GK_INTEGER_TYPES(INTEGER)
                                            GK_MAINLINE_TYPES(MAINLINE) GK_IK_TYPES(IK) };

const struct gk_type *gk_type_at(size_t index)
{
    return index < sizeof types / sizeof *types ? &types[index] : NULL;
}

const struct gk_type *gk_type_by_id(uint32_t id)
{
    for (size_t i = 0; gk_type_at(i); i++)
        if (types[i].id == id)
            return &types[i];
    return NULL;
}

const struct gk_type *gk_type_by_name(const char *name)
{
    for (size_t i = 0; gk_type_at(i); i++)
        if (strcasecmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

uint64_t gk_row_bytes(const struct gk_type *type, uint64_t cols)
{
    return type->header_bytes + cols / type->block_weights * type->block_bytes;
}
