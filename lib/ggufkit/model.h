/* Models, with their keys and tensors. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_MODEL_H
#define GGUFKIT_MODEL_H

/* Metadata */

enum gk_value_type {
    GK_VALUE_U8,
    GK_VALUE_I8,
    GK_VALUE_U16,
    GK_VALUE_I16,
    GK_VALUE_U32,
    GK_VALUE_I32,
    GK_VALUE_F32,
    GK_VALUE_BOOL,
    GK_VALUE_STRING,
    GK_VALUE_ARRAY,
    GK_VALUE_U64,
    GK_VALUE_I64,
    GK_VALUE_F64
};

/* A value as a little-endian version 3 file holds it, whatever file it came from. */
struct gk_value {
    enum gk_value_type type;
    const uint8_t *bytes;
    size_t size;
};

/* The elements of an array that are still to be read. */
struct gk_array {
    enum gk_value_type type;
    uint64_t count;
    const uint8_t *next;
};

struct gk_key {
    struct gk_text name; /* terminated */
    struct gk_value value;
};

const char *gk_value_type_name(enum gk_value_type type);

/* Each returns false if the value is of another kind, or does not fit. A bool reads as 0 or 1. */
bool gk_value_unsigned(struct gk_value value, uint64_t *out);
bool gk_value_signed(struct gk_value value, int64_t *out);
bool gk_value_real(struct gk_value value, double *out);
bool gk_value_text(struct gk_value value, struct gk_text *out);
bool gk_value_array(struct gk_value value, struct gk_array *out);
bool gk_array_next(struct gk_array *array, struct gk_value *element);

/* Models */

#define GK_MAX_RANK 8

struct gk_model;
struct gk_view;

struct gk_file {
    const char *path;
    uint64_t bytes;
    uint32_t version;
    uint32_t alignment;
    bool big_endian;
    bool is_safetensors; /* and then it has no version */
    bool is_member;      /* of a tar or zip archive */
    const char *folder;  /* NULL, or the Hugging Face folder whose weights it holds */
};

/* A tensor that is stored as FP8 is read as BF16. With scales it is read as F32, and so are INT8 and
 * codes that a quantized folder packs into words, unless a GGUF type holds those. */
enum gk_storage {
    GK_STORED_AS_IS,
    GK_STORED_E4M3,
    GK_STORED_E5M2,
    GK_STORED_I8,
    GK_STORED_PACKED
};

struct gk_tensor {
    struct gk_text name;        /* terminated */
    const struct gk_type *type; /* NULL if unknown, and then the size is unknown too */
    uint32_t type_id;           /* as the file has it; a tiled tensor's is not its type's */
    uint32_t rank;
    uint64_t shape[GK_MAX_RANK]; /* row length first; 1 beyond the rank */
    uint64_t rows;
    uint64_t weights;
    uint64_t bytes;
    uint64_t offset; /* from the start of its file, once that is unpacked */
    size_t file;
    enum gk_layout layout;
    enum gk_storage storage;
    float stored_scale;

    /* I2_S, and the interleaved types that can be decoded, are read as the plain TYPE with the same weights.
     * This is then the file's own type, and otherwise NULL. */
    const struct gk_type *stored_type;
    uint64_t stored_bytes;

    const struct gk_view *view; /* the library's own: how it is read, if not as it lies in its file */
};

/* Reads and checks the headers of one file, or of a set of shards named by any or all of its members.
 * What is compressed, or comes from "-" or a pipe, is unpacked to a temporary file. */
int gk_model_open(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err);

/* Any field may be NULL. The first three are as the tools' --member, --arch and --temp-dir. */
struct gk_open_options {
    const char *member, *architecture, *temp_dir;
    void (*notify)(void *context,
                   const char *line); /* of what a user would want to know; it is safe to print */
    void *context;
};

int gk_model_open_with(const char *const *paths, size_t count, const struct gk_open_options *options,
                       struct gk_model **out, struct gk_error *err);

/* Either of those opens a Hugging Face folder too. This one also takes the tools' --pre-tokenizer. */
struct gk_folder_options {
    size_t size; /* of this structure */
    const char *pre_tokenizer;
    bool with_projector; /* a folder is then refused unless it gives one */
};

int gk_model_open_folder(const char *const *paths, size_t count, const struct gk_open_options *options,
                         const struct gk_folder_options *folder, struct gk_model **out, struct gk_error *err);

/* The same, but of a single GGUF file that is compressed or piped it reads only the header. One conversion or
 * one gk_check can then take the weights as they arrive. FOLDER may be NULL. */
int gk_model_open_streamed(const char *const *paths, size_t count, const struct gk_open_options *options,
                           const struct gk_folder_options *folder, struct gk_model **out,
                           struct gk_error *err);

/* For a model whose weights have yet to arrive; for any other they do nothing. The first unpacks it, so that
 * it can be read at will. WHY may be NULL; it ends the note about that. The second reads past the weights,
 * which checks the file's size and its checksum. */
int gk_model_spool(const struct gk_model *model, const char *why, struct gk_error *err);
int gk_model_skip_weights(const struct gk_model *model, struct gk_error *err);

void gk_model_close(struct gk_model *model);

/* The vision projector of a folder that was opened with it, or NULL. It is closed with MODEL. */
const struct gk_model *gk_model_projector(const struct gk_model *model);

/* These return NULL past the last one. Keys are the first file's. */
const struct gk_file *gk_model_file(const struct gk_model *model, size_t index);
const struct gk_key *gk_model_key(const struct gk_model *model, size_t index);
const struct gk_tensor *gk_model_tensor(const struct gk_model *model, size_t index);

const struct gk_key *gk_model_find_key(const struct gk_model *model, const char *name);
const struct gk_tensor *gk_model_find_tensor(const struct gk_model *model, const char *name);

/* Bits for the engines that have all of a file's tensor types, and take its kind of model. Whether they know
 * its architecture is not checked. */
enum gk_engine {
    GK_ENGINE_LLAMA_CPP = 1,
    GK_ENGINE_IK = 2,
    GK_ENGINE_COMFYUI = 4,
    GK_ENGINE_BITNET = 8,
    GK_ENGINE_LOAD_MODEL = 16 /* ggufkit.load_model in Python, which is named only for tiles */
};

unsigned gk_model_engines(const struct gk_model *model);

/* Whether PATH is one of the model's files, under any name. */
bool gk_model_has_file(const struct gk_model *model, const char *path);

/* Whether PATH is named as one byte range of a file, as in model.gguf.part1of2. */
bool gk_is_part(const char *path);

/* Reads all of a tensor's bytes, in its own layout and little-endian. Any thread may call it. */
int gk_model_read(const struct gk_model *model, const struct gk_tensor *tensor, void *out,
                  struct gk_error *err);

#endif
