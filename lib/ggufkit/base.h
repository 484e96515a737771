/* Versions, errors and tensor types. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_BASE_H
#define GGUFKIT_BASE_H

/* The version of this header, which may be tested with #if. gk_version gives that of the library in use. */
#define GK_VERSION_MAJOR 0
#define GK_VERSION_MINOR 2
#define GK_VERSION_PATCH 0
#define GK_VERSION_OF(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))
#define GK_VERSION GK_VERSION_OF(GK_VERSION_MAJOR, GK_VERSION_MINOR, GK_VERSION_PATCH)

const char *gk_version(void);

/* Errors and text */

enum gk_status {
    GK_OK,
    GK_EUSAGE,       /* the request makes no sense */
    GK_ESYSTEM,      /* the operating system refused */
    GK_ENOMEM,       /* out of memory, on the host or the device */
    GK_EFORMAT,      /* not a GGUF file, or a damaged one */
    GK_ETRUNCATED,   /* the file ends too soon */
    GK_ELIMIT,       /* past a stated limit */
    GK_EUNSUPPORTED, /* sound, but beyond this version */
    GK_EVALUE,       /* a weight is not finite, or does not fit the target type */
    GK_EDEVICE,      /* the GPU is missing, or failed */
    GK_ECANCELLED,   /* the progress callback asked to stop */
    GK_EREJECTED,    /* an output failed verification */
    GK_EWRAPPING     /* compressed or archived data is cut short, or fails its checksum */
};

struct gk_error {
    enum gk_status status;
    char message[4096]; /* one line, safe to print on a terminal */
};

/* Bytes from a file: any encoding, NULs included, and not always terminated. */
struct gk_text {
    const char *bytes;
    size_t size;
};

enum gk_escape {
    GK_ESCAPE_INVALID,     /* only what is not UTF-8, for formats that quote the rest themselves */
    GK_ESCAPE_UNPRINTABLE, /* control characters too, for terminals and logs */
    GK_ESCAPE_PATTERN      /* all but a-z, 0-9 and _, with \. for a dot: a pattern for a --tensor-type rule */
};

/* Writes TEXT as terminated UTF-8, with \xNN for each escaped byte, and returns the length written.
 * It stops at a whole character when OUT is full; 4 * text.size + 1 bytes always suffice. */
size_t gk_escape(char *out, size_t out_size, struct gk_text text, enum gk_escape what);

/* Tensor types */

enum gk_kind {
    GK_KIND_FLOAT,
    GK_KIND_INTEGER,
    GK_KIND_MAINLINE, /* quantized, from ggml */
    GK_KIND_IK,       /* quantized, from ik_llama.cpp */
    GK_KIND_OPAQUE    /* rows are interleaved; only a tensor gives such a type */
};

struct gk_type {
    const char *name;
    enum gk_kind kind;
    uint32_t id;
    uint32_t block_weights;
    uint32_t block_bytes;
    uint32_t header_bytes; /* at the start of each row */
};

/* These return NULL when there is no such type. Names ignore case. */
const struct gk_type *gk_type_at(size_t index);
const struct gk_type *gk_type_by_id(uint32_t id);
const struct gk_type *gk_type_by_name(const char *name);

uint64_t gk_row_bytes(const struct gk_type *type, uint64_t cols);

/* The order of a quantized matrix's bytes. Its size is the same in both. */
enum gk_layout {
    GK_LAYOUT_GGUF, /* row after row, block after block */
    GK_LAYOUT_MMQ   /* in tiles: see gguf-tile(5) */
};

#endif
