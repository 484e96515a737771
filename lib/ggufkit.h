/* libggufkit: read, convert and verify GGUF models, on a GPU or on the CPU.
 *
 * A function that can fail returns 0 or a gk_status, and explains itself in its gk_error.
 * The library never prints, exits or aborts. Structures that it returns by pointer belong to the
 * object they came from, and may gain fields at their end. Every close and free takes NULL.
 *
 * Later versions only add to this header. A structure that callers allocate never changes, so a new one
 * starts with its own size, or is opaque. Enums keep their numbers. libggufkit(3) has the policy. */
#ifndef GGUFKIT_H
#define GGUFKIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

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

/* A tensor that is stored as FP8 is read as BF16. With scales it is read as F32, and so is INT8. */
enum gk_storage {
    GK_STORED_AS_IS,
    GK_STORED_E4M3,
    GK_STORED_E5M2,
    GK_STORED_I8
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
};

int gk_model_open_folder(const char *const *paths, size_t count, const struct gk_open_options *options,
                         const struct gk_folder_options *folder, struct gk_model **out, struct gk_error *err);
void gk_model_close(struct gk_model *model);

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
    GK_ENGINE_BITNET = 8
};

unsigned gk_model_engines(const struct gk_model *model);

/* Whether PATH is one of the model's files, under any name. */
bool gk_model_has_file(const struct gk_model *model, const char *path);

/* Whether PATH is named as one byte range of a file, as in model.gguf.part1of2. */
bool gk_is_part(const char *path);

/* Reads all of a tensor's bytes, in its own layout and little-endian. Any thread may call it. */
int gk_model_read(const struct gk_model *model, const struct gk_tensor *tensor, void *out,
                  struct gk_error *err);

/* Plans: every output tensor's type, size and place, fixed before any is converted */

struct gk_recipe;
struct gk_plan;

#define GK_SHA256_SIZE 65 /* in hexadecimal, terminated */

struct gk_planned_file {
    const char *path; /* the same for all the files of an archive */
    uint64_t bytes;
    size_t first_tensor;
    size_t tensor_count;
    const char *member; /* its name in an archive, or NULL */
    bool skipped;       /* is not the one shard that the recipe asks for */

    /* What a finished conversion found of PATH. In an archive, only the first file has these. */
    bool kept; /* was there from an earlier run */
    uint64_t stored_bytes;
    char sha256[GK_SHA256_SIZE]; /* empty unless it is known */
};

/* A file that a plan reads: the model's, and then any imatrices. */
struct gk_source {
    const char *path;
    uint64_t bytes;
    bool is_imatrix;
    char sha256[GK_SHA256_SIZE]; /* empty, but in the first plan after GK_CONVERT_HASH_SOURCES */
};

struct gk_planned_tensor {
    struct gk_text name; /* terminated */
    const struct gk_tensor *source;
    const struct gk_type *type;
    uint64_t bytes;
    uint64_t offset; /* from the start of its file */
    size_t file;
    const struct gk_type *wanted; /* the type that it fell back from, or NULL */
    bool has_importance;          /* is encoded under an imatrix entry */

    /* What a finished gk_convert measured, with x the source's weights and y the output's. */
    bool measured;                      /* encoded to a quantized type */
    double relative_rmse;               /* sqrt(sum (x-y)^2 / sum x^2) */
    double weighted_rmse;               /* the same under the imatrix's column weights, if it has an entry */
    double squared_error, squared_norm; /* the two unweighted sums */
    uint64_t unweighted_blocks;         /* had an imatrix entry, but no importance: fitted as without one */

    enum gk_layout layout;
};

/* How long the encoders search. */
enum gk_effort {
    GK_EFFORT_FAST,
    GK_EFFORT_DEFAULT,
    GK_EFFORT_MAX
};

/* The presets' full names; NULL past the last one. */
const char *gk_preset_name(size_t index);

/* The shortest name of the preset that NAME stands for, such as Q4_K for "15"; NULL if there is none. */
const char *gk_preset_short_name(const char *name);

/* PRESET is a name or an alias, in any case, or a value of general.file_type. */
int gk_recipe_create(const char *preset, struct gk_recipe **out, struct gk_error *err);

/* These take one value of --target-size or --target-bpw, and are planned by gk_plans_create. Their preset's
 * name is that value, such as 11.5G or 4.25bpw. */
int gk_recipe_create_for_size(const char *size, struct gk_recipe **out, struct gk_error *err);
int gk_recipe_create_for_bits(const char *bits, struct gk_recipe **out, struct gk_error *err);

void gk_recipe_free(struct gk_recipe *recipe);
const char *gk_recipe_preset(const struct gk_recipe *recipe);

enum gk_recipe_flags {
    GK_RECIPE_PURE = 1,              /* the preset's base type throughout */
    GK_RECIPE_LEAVE_OUTPUT = 2,      /* copy output.weight */
    GK_RECIPE_KEEP_SPLIT = 4,        /* an output shard for each input shard */
    GK_RECIPE_ALLOW_REQUANTIZE = 8,  /* do not warn of it */
    GK_RECIPE_ALLOW_NO_IMATRIX = 16, /* fit even the smallest types unweighted */
    GK_RECIPE_PREVIEW = 32,          /* only to be looked at, so the want of an imatrix is a warning */
    GK_RECIPE_STRICT = 64,           /* every warning is an error */
    GK_RECIPE_TILE_EMBEDDINGS = 128, /* GK_LAYOUT_MMQ is for tables of embeddings too */
    GK_RECIPE_VERBATIM = 256, /* with the preset COPY: keys and tensors keep their order, and none is added */
    GK_RECIPE_FORCE = 512     /* replace even a file that the job could not make again */
};

/* Planning refuses a flag, an effort or a layout that is not defined here. */
void gk_recipe_set_flags(struct gk_recipe *recipe, unsigned flags);
void gk_recipe_set_effort(struct gk_recipe *recipe, enum gk_effort effort);

/* Of the output's quantized matrices; GK_LAYOUT_GGUF until it is set, whatever the input has. */
void gk_recipe_set_layout(struct gk_recipe *recipe, enum gk_layout layout);

/* These take the values of gguf-convert(1)'s options, and their errors name those options. */
int gk_recipe_set_output_type(struct gk_recipe *recipe, const char *type, struct gk_error *err);
int gk_recipe_set_embedding_type(struct gk_recipe *recipe, const char *type, struct gk_error *err);
int gk_recipe_set_part_type(struct gk_recipe *recipe, const char *option, /* such as "attn-v-type" */
                            const char *type, struct gk_error *err);
int gk_recipe_add_rule(struct gk_recipe *recipe, const char *rule, struct gk_error *err);
int gk_recipe_add_rule_list(struct gk_recipe *recipe, const char *list, struct gk_error *err);
int gk_recipe_add_rule_file(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_limit_types(struct gk_recipe *recipe, const char *list, struct gk_error *err);
int gk_recipe_set_imatrix(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_add_imatrix(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_include_weights(struct gk_recipe *recipe, const char *part, struct gk_error *err);
int gk_recipe_exclude_weights(struct gk_recipe *recipe, const char *part, struct gk_error *err);
int gk_recipe_prune_layers(struct gk_recipe *recipe, const char *list, struct gk_error *err);
int gk_recipe_override_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err);
int gk_recipe_set_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err);
int gk_recipe_set_key_from_file(struct gk_recipe *recipe, const char *assignment, struct gk_error *err);
int gk_recipe_remove_keys(struct gk_recipe *recipe, const char *pattern, struct gk_error *err);
int gk_recipe_split_by_size(struct gk_recipe *recipe, const char *size, struct gk_error *err);
int gk_recipe_split_by_tensors(struct gk_recipe *recipe, const char *count, struct gk_error *err);
int gk_recipe_only_shard(struct gk_recipe *recipe, const char *number, struct gk_error *err);

/* Writes nothing. OUTPUT is as gguf-convert(1)'s -o, with {name}, {type} and its extensions. MODEL and RECIPE
 * must outlive the plan. */
int gk_plan_create(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                   struct gk_plan **out, struct gk_error *err);
void gk_plan_free(struct gk_plan *plan);

/* As gk_model_engines, of the output. */
unsigned gk_plan_engines(const struct gk_plan *plan);

/* These return NULL past the last one. */
const struct gk_planned_file *gk_plan_file(const struct gk_plan *plan, size_t index);
const struct gk_planned_tensor *gk_plan_tensor(const struct gk_plan *plan, size_t index);
const struct gk_source *gk_plan_source(const struct gk_plan *plan, size_t index);
const char *gk_plan_warning(const struct gk_plan *plan, size_t index);
const char *gk_plan_obsolete_file(const struct gk_plan *plan, size_t index); /* an old shard, to be removed */

/* Devices */

struct gk_device;

/* NAME is auto, cpu[:portable|avx2|avx512] or cuda[:N]. THREADS 0 means one a core, within any CPU quota.
 * A device runs one job at a time. */
int gk_device_open(const char *name, unsigned threads, struct gk_device **out, struct gk_error *err);
void gk_device_close(struct gk_device *device);

/* "cpu" or "cuda:N"; and a line that says what it is and, after auto, why it was chosen. */
const char *gk_device_name(const struct gk_device *device);
const char *gk_device_description(const struct gk_device *device);

/* Called on the thread that started a job, several times a second and at its end, with counts of
 * weights. Returning false cancels the job. */
typedef bool gk_progress_fn(void *context, uint64_t done, uint64_t total);
void gk_device_on_progress(struct gk_device *device, gk_progress_fn *progress, void *context);

/* What those counts are of. */
enum gk_phase {
    GK_PHASE_WEIGHTS = 0,  /* the job's own passes over the weights */
    GK_PHASE_HASHING = 1,  /* bytes of files that are still to be hashed */
    GK_PHASE_COMPARING = 2 /* one step in finding out whether an earlier file may be kept or replaced */
};

enum gk_phase gk_device_phase(const struct gk_device *device);

/* The families of matrix kernels that inference engines run on quantized weights. */
enum gk_kernel {
    GK_KERNEL_AUTO = 0,     /* mmvq or mmq, by the number of vectors; for tiles, GK_KERNEL_TILE */
    GK_KERNEL_DMMV = 1,     /* float activations, a vector at a time */
    GK_KERNEL_MMVQ = 2,     /* Q8_1 activations, up to 8 vectors at a time */
    GK_KERNEL_MMQ = 3,      /* Q8_1 activations, many vectors at a time, on tensor cores */
    GK_KERNEL_MMQ_DP4A = 4, /* the same without tensor cores */

    /* For GK_LAYOUT_MMQ. Where the GPU cannot run wgmma, mma stands in, and fma for that. */
    GK_KERNEL_TILE = 5,       /* the fastest of them */
    GK_KERNEL_TILE_WGMMA = 6, /* bf16 on Hopper's tensor cores */
    GK_KERNEL_TILE_MMA = 7,   /* bf16 on those of sm_80 and newer */
    GK_KERNEL_TILE_FMA = 8    /* f32, without tensor cores */
};

/* Jobs */

enum gk_convert_flags {
    GK_CONVERT_SYNC = 1,        /* the output is on stable storage when the call returns */
    GK_CONVERT_RESUME = 2,      /* keep the files that the same job has finished before */
    GK_CONVERT_HASH = 4,        /* find the outputs' SHA-256 */
    GK_CONVERT_HASH_SOURCES = 8 /* and the inputs' */
};

/* As gk_plan_create for each recipe, with a place in PLANS for each. Size targets share one measurement of a
 * sample of the weights, which DEVICE makes; without any, that may be NULL. After a failure there are no
 * plans. */
int gk_plans_create(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                    const char *output, struct gk_device *device, struct gk_plan **plans,
                    struct gk_error *err);

/* The output appears under its name only when it is complete. */
int gk_convert(struct gk_plan *plan, struct gk_device *device, unsigned flags, struct gk_error *err);

/* Several plans of one model, from one read of it. A tensor that they have in common is encoded once. */
int gk_convert_all(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                   struct gk_error *err);

/* What gk_convert_all checks of the plans together, before it touches a file. */
int gk_plans_check(struct gk_plan *const *plans, size_t count, struct gk_error *err);

/* For reports that go beside the outputs. The first refuses paths that could not be written, or that would
 * replace an input, an output or each other. With the second, a file appears only when complete. */
int gk_check_side_files(struct gk_plan *const *plans, size_t count, const char *const *paths,
                        size_t path_count, struct gk_error *err);
int gk_write_file(const char *path, const void *bytes, size_t size, unsigned flags, struct gk_error *err);

enum gk_side_file {
    GK_SIDE_MANIFEST = 0,
    GK_SIDE_CHECKSUMS = 1,
    GK_SIDE_CARD = 2,
    GK_SIDE_RECIPE = 3
};

/* Refuses a file at PATH unless it is empty, or gguf-convert(1) wrote it as that kind. */
int gk_check_replacing_side_file(struct gk_plan *const *plans, size_t count, const char *path,
                                 enum gk_side_file kind, struct gk_error *err);

/* Reads all the data of every tensor of a known type; GK_EVALUE if a weight is not finite, or if a file
 * has the marks of a bad download that gguf-info(1) describes. */
int gk_check(const struct gk_model *model, struct gk_device *device, struct gk_error *err);

/* On a GPU: the seconds that the tensor's product with BATCH vectors takes, in each layout. Of a stack, the
 * first eight matrices are timed, and their time is scaled up. */
int gk_time_product(const struct gk_model *model, const struct gk_tensor *tensor, uint32_t batch,
                    struct gk_device *device, double seconds[2], struct gk_error *err);

/* For engines: work on the caller's device memory and stream. libggufkit-engine(3) has the rules.
 * These calls only queue kernels. They neither allocate nor wait, so a CUDA graph can capture them. */

/* EXPERTS matrices, one after another. */
struct gk_matrix {
    const struct gk_type *type;
    enum gk_layout layout;
    uint64_t rows, cols, experts;
};

struct gk_queue {
    void *stream;  /* a cudaStream_t of the thread's current device */
    void *scratch; /* device memory that the call may overwrite */
    size_t scratch_bytes;
};

void gk_matrix_of(const struct gk_tensor *tensor, struct gk_matrix *out);
uint64_t gk_matrix_bytes(const struct gk_matrix *matrix);

/* What each call needs. Repacking needs none. */
size_t gk_decode_scratch(const struct gk_matrix *matrix);
size_t gk_encode_scratch(const struct gk_matrix *matrix);
size_t gk_multiply_scratch(const struct gk_matrix *matrix, uint32_t batch);

/* VALUES are [experts][rows][cols] of a float type. The GPU sets *REFUSED to 1 if one is not finite, or does
 * not fit. IMPORTANCE is [experts][cols], or NULL. */
int gk_queue_decode(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    const struct gk_type *value_type, void *values, uint32_t *refused, struct gk_error *err);
int gk_queue_encode(const struct gk_queue *queue, const struct gk_matrix *matrix, void *weights,
                    const struct gk_type *value_type, const void *values, const float *importance,
                    enum gk_effort effort, uint32_t *refused, struct gk_error *err);

int gk_queue_repack(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                    enum gk_layout to, void *out, struct gk_error *err);

/* ACTIVATIONS are [experts][batch][cols] of F32, F16 or BF16, and OUT is [experts][batch][rows]. */
int gk_queue_multiply(const struct gk_queue *queue, const struct gk_matrix *matrix, const void *weights,
                      const struct gk_type *activation_type, const void *activations, uint32_t batch,
                      enum gk_kernel kernel, float *out, struct gk_error *err);

/* Verification. gguf-verify(1) defines the checks and the figures. */

struct gk_criteria;
struct gk_report;

int gk_criteria_create(struct gk_criteria **out, struct gk_error *err);
void gk_criteria_free(struct gk_criteria *criteria);

/* NAME is one of gguf-verify's checking options, such as "batch". VALUE is NULL for one that takes none. */
int gk_criteria_set(struct gk_criteria *criteria, const char *name, const char *value, struct gk_error *err);

enum gk_fault_kind {
    GK_FAULT_STRUCTURE, /* a tensor is missing, extra or reshaped */
    GK_FAULT_METADATA,  /* a key differs */
    GK_FAULT_LOADING,   /* llama.cpp would refuse the file */
    GK_FAULT_VALUES,    /* weights are not finite, or far from the reference's */
    GK_FAULT_KERNEL     /* a kernel's product is not that of the decoded weights */
};

#define GK_NO_ROW UINT64_MAX

struct gk_fault {
    enum gk_fault_kind kind;
    const char *message;    /* one line, safe to print on a terminal */
    struct gk_text subject; /* the tensor's or key's name; empty if it is about a whole file */
    size_t tensor;          /* its index in the model that was verified, or SIZE_MAX */
    uint64_t row;           /* counted through all of the tensor's experts, or GK_NO_ROW */
};

/* Of a tensor or an expert, with x the reference's weights and y the model's. */
struct gk_errors {
    double relative_rmse; /* sqrt(sum (x-y)^2 / sum x^2) */
    double cosine;
    double largest_error; /* never weighted */
    uint64_t worst_row;
    double worst_row_rmse;
    double worst_block_rmse, worst_block_shape, worst_row_unlikeness; /* never weighted */
    double squared_error, squared_norm;                               /* the two sums, unweighted */
};

struct gk_verified_tensor {
    const struct gk_tensor *tensor;
    const struct gk_tensor *reference; /* NULL if there is none of its name and shape */
    long layer;                        /* N in blk.N, or -1 */
    bool passed;
    const struct gk_errors *errors; /* NULL if none were measured */
    bool weighted;                  /* they are under an imatrix entry */
    bool multiplied;                /* it went through the kernels, and so has the next */
    double kernel_error;            /* normalised squared error, in the worst row of the worst kernel */
    double product_rmse;            /* with errors too: of its decoded product, relative to the reference's */
};

/* Succeeds whenever the checks could be made; MODEL passed them if the report has no fault.
 * REFERENCE and CRITERIA may be NULL. The models must outlive the report. */
int gk_verify(const struct gk_model *reference, const struct gk_model *model,
              const struct gk_criteria *criteria, struct gk_device *device, struct gk_report **out,
              struct gk_error *err);

/* As gk_convert, but the output is read back and verified before it gets its name. If it fails, the result is
 * GK_EREJECTED. There is a report then too, and otherwise *OUT is NULL. The plan must outlive the report. */
int gk_convert_verified(struct gk_plan *plan, struct gk_device *device, unsigned flags,
                        const struct gk_criteria *criteria, struct gk_report **out, struct gk_error *err);

/* Likewise for several plans, with a place in REPORTS for each. After a rejection, none of their new files is
 * kept, and the last report that is not NULL has the faults. */
int gk_convert_all_verified(struct gk_plan *const *plans, size_t count, struct gk_device *device,
                            unsigned flags, const struct gk_criteria *criteria, struct gk_report **reports,
                            struct gk_error *err);

void gk_report_free(struct gk_report *report);

/* These return NULL past the last one. Tensors are in the model's order, and only a stack has experts. */
const struct gk_fault *gk_report_fault(const struct gk_report *report, size_t index);
const char *gk_report_warning(const struct gk_report *report, size_t index);
const struct gk_verified_tensor *gk_report_tensor(const struct gk_report *report, size_t index);
const struct gk_errors *gk_report_expert(const struct gk_report *report, size_t tensor, size_t index);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
