#include "base/checksum.h"

#include <libdeflate.h>
#include <zlib.h>

/* A CRC without its usual inversions is linear. Each piece is taken as if zeros followed it up to one common
 * end. libdeflate's CRC is several times as fast as zlib's. */
uint32_t gk_checksum_at(uint64_t offset, const void *bytes, size_t size)
{
    uint32_t linear = ~libdeflate_crc32(UINT32_MAX, bytes, size);

    return (uint32_t)crc32_combine(linear, 0, (z_off_t)(INT64_MAX - offset - size));
}
