/* The names in an imatrix, and those that gguf-calibration(5) adds. */
#ifndef GK_FORMAT_IMATRIX_KEYS_H
#define GK_FORMAT_IMATRIX_KEYS_H

#define GK_CALIBRATION_VERSION 1
#define GK_MOST_SUMMARY_VECTORS 4096 /* in a summary */

#define GK_KEY_DATASETS "imatrix.datasets"
#define GK_KEY_CHUNK_COUNT "imatrix.chunk_count"
#define GK_KEY_CHUNK_SIZE "imatrix.chunk_size"
#define GK_KEY_CALIBRATION_VERSION "ggufkit.calibration.version"
#define GK_KEY_TEXT_DIGESTS "ggufkit.calibration.text_digests"
#define GK_KEY_UNREACHED "ggufkit.calibration.unreached"
#define GK_KEY_SAME_INPUT "ggufkit.calibration.same_input." /* and then an entry's name */

/* In a model that was quantized with the file. */
#define GK_KEY_MODEL_TEXT_DIGESTS "quantize.imatrix.text_digests"
#define GK_KEY_ROUNDING "quantize.rounding"
#define GK_KEY_REFINED_ON GK_KEY_ROUNDING ".texts"
#define GK_SAYS_COMPENSATED "compensated"
#define GK_SAYS_REFINED "refined"

/* ggml refuses a tensor's name of 64 bytes, so none of ours is longer than the first. */
#define GK_SUMS ".in_sum2"
#define GK_COUNTS ".counts"
#define GK_VECTORS ".in_corr"
#define GK_VECTOR_COUNTS ".in_seen"

#endif
