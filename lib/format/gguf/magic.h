/* How a GGUF file starts. */
#ifndef GK_FORMAT_GGUF_MAGIC_H
#define GK_FORMAT_GGUF_MAGIC_H

#define GK_MAGIC "GGUF"
#define GK_NEWEST_VERSION 3

#endif
