/* What the small files of a Hugging Face folder may hold. gguf-hugging-face(7) lists these. */
#ifndef GK_FORMAT_HF_BOUNDS_H
#define GK_FORMAT_HF_BOUNDS_H

#include <stddef.h>

#define GK_MAX_JSON_BYTES ((size_t)128 << 20)
#define GK_MAX_JSON_VALUES ((size_t)1 << 22)
#define GK_MAX_SMALL_FILE_BYTES ((size_t)32 << 20)

#define GK_MAX_CONFIG_BYTES ((size_t)4 << 20)
#define GK_MAX_MODULES_BYTES ((size_t)1 << 16)
#define GK_MAX_BLOCKS 512     /* llama.cpp's own */
#define GK_MAX_SIZE (1 << 20) /* so that a product of three cannot wrap */
#define GK_MAX_MEMBERS ((size_t)8192)

#define GK_MAX_TOKENS ((size_t)1 << 21)
#define GK_MAX_TIKTOKEN_BYTES ((size_t)1024)
#define GK_MAX_TEMPLATES ((size_t)64)
#define GK_MAX_TEMPLATE_BYTES ((size_t)1 << 20)

#define GK_MAX_CARD_BYTES ((size_t)1 << 20)
#define GK_MAX_CARD_NESTING 32
#define GK_MAX_CARD_ENTRIES ((size_t)1024)
#define GK_MAX_CARD_TEXT_BYTES ((size_t)1024)

#endif
