/* A CRC-32 of content whose pieces come in any order: it is the exclusive or of theirs. Zeros add nothing,
 * so gaps may be left out. It tells changed content from unchanged, and is no defence against forgery. */
#ifndef GK_BASE_CHECKSUM_H
#define GK_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t gk_checksum_at(uint64_t offset, const void *bytes, size_t size);

#endif
