#include "codec/encode/encoding.h"

#include "codec/floats.h"
#include "codec/limits.h"
#include "codec/trellis.h"
#include "codec/type_facts.h"

static float given_or(float column, float otherwise)
{
    return column != 0 ? column : otherwise;
}

struct gk_encoding gk_encoding_of(enum gk_type_id type, enum gk_effort effort)
{
    const struct gk_type_facts *facts = gk_type_facts_of(type);
    struct gk_encoding encoding = {
        .search = facts->search,
        .low = facts->levels[0],
        .high = facts->levels[1],
        .sub_low = facts->sub_scales[0],
        .sub_high = facts->sub_scales[1],
        .odd = facts->odd,
        .value_bits = facts->value_bits,
        .shift = facts->shift,
        .scale_format = facts->scale_format,
        .unit = given_or(facts->unit, 1),
        .largest_scale = given_or(facts->largest_scale, GK_F16_MAX),
        .limit = given_or(facts->limit, GK_F16_OVERFLOW * fminf(facts->levels[1], -facts->levels[0])),
        .scan_from = facts->scan[0],
        .scan_to = facts->scan[1],
        .with_importance = facts->weighting[0],
        .without = facts->weighting[1],
        .spent = facts->spent[effort],
        .reach = (float)gk_compensation_reach(type),
    };

    if (encoding.search == GK_SEARCH_TRELLIS_ROW)
        encoding.trellis = gk_trellis_of(type);
    return encoding;
}
