/* What a file may declare. Each is checked before memory is taken for it; gguf-info(1) lists them. */
#ifndef GK_MODEL_BOUNDS_H
#define GK_MODEL_BOUNDS_H

#include <stdint.h>

#define GK_MAX_TENSORS UINT64_C(1000000)
#define GK_MAX_KEYS UINT64_C(65536)
#define GK_MAX_ARRAY_ELEMENTS (UINT64_C(1) << 26)
#define GK_MAX_STRING_BYTES (UINT64_C(256) << 20)
#define GK_MAX_HEADER_BYTES (UINT64_C(1) << 30)
#define GK_MAX_NAME_BYTES UINT64_C(1024)
#define GK_MAX_NESTING 16
#define GK_MAX_SHARDS UINT64_C(65535)

/* Leaves room to count any tensor's bytes, in any type, in an off_t. */
#define GK_MAX_WEIGHTS (UINT64_C(1) << 59)

#endif
