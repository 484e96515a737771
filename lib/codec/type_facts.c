#include "codec/type_facts.h"

#include "codec/floats.h"
#include "codec/trellis.h"

/* clang-format off */
#define TYPE(name) static const struct gk_type_facts facts_of_##name
#define T(name) GK_TYPE_##name

#define GGML (GK_ENGINE_LLAMA_CPP | GK_ENGINE_COMFYUI)
#define IK GK_ENGINE_IK
#define BITNET GK_ENGINE_BITNET

#define SEARCH(name, low, high) .search = GK_SEARCH_##name, .levels = { low, high }
#define FLAT(scan, refine) { scan, refine, 0, 0, 0 }
#define VISITS(visits, cells) { visits, 0, 0, cells, 0 }

/* With an importance matrix a type has ggml's objective, if ggml has one. Without, it has whichever of these
 * gave real models the lower KL divergence; see docs/performance.md. */
#define PLAIN     { false, 0, false }
#define ROOT      { true, 1, false }
#define WIDE_ROOT { true, 2, false }
#define ROW_ROOT  { true, 1, true }

/* ggml's CUDA kernels hold a scale times its sub-scale, of up to 15 or 63, in an f16. */
#define F16_OVER_15 4364
#define F16_OVER_63 1039

/* Half the least step of an f16 scale, times the most that it is multiplied by. A row's f32 scale has no
 * resolution to speak of. */
#define F16_SCALE(multiple) (0x1p-25 * (multiple))

/* Above rounding a scale to bf16, and below one wrong weight in a block of 64. The types for ternary weights
 * may round whole blocks of others to zero, but never do worse. */
#define TERNARY_BLOCK 0.05

/* ggml rounds a group's scale to zero if no weight reaches 6 * 2^-10. */
#define NVFP4_FLUSHED 0.006

/* gguf-verify(1) has the errors that tests/bench/verify-limits measured. The limits leave room for the longer
 * tails of large models, and those on shape go as near as they can to damage: a block from elsewhere comes below
 * 0.84 once in 1000 times if it has 32 weights, 0.96 if 128, and 0.98 if 256. An unlikeness is at least twice the
 * worst sound row's. */
TYPE(F32) = {
    .engines = GGML | IK | BITNET,
    .errors = { 1e-6, 1e-6, 1e-6, 1 }, .resolution = 0x1p-149,
};
TYPE(F16) = {
    .engines = GGML | IK | BITNET,
    .errors = { 0.01, 5e-4, 5e-4, 1 }, .resolution = F16_SCALE(1),
};
TYPE(F64) = {
    .engines = 0,
    .errors = { 1e-6, 1e-6, 1e-6, 1 }, .resolution = 0x1p-149,
};
TYPE(BF16) = {
    .engines = GGML | IK | BITNET,
    .errors = { 0.01, 4e-3, 4e-3, 1 }, .resolution = 0x1p-134,
};
TYPE(Q4_0) = {
    .engines = GGML | IK | BITNET, .fallback = T(F16), .traits = GK_FOR_DIFFUSION,
    .held_by = { T(Q4_1), T(Q5_0), T(Q5_1), T(Q6_0), T(Q8_0) },
    SEARCH(EVEN_32, -8, 7), .scan = { 0.80f, 1.25f }, .weighting = { ROW_ROOT, ROOT },
    .spent = { FLAT(8, 1), FLAT(32, 1), FLAT(128, 2) },
    .errors = { 0.20, 0.50, 1.50, 0.75 }, .resolution = F16_SCALE(8),
};
TYPE(Q4_1) = {
    .engines = GGML | IK | BITNET, .fallback = T(F16), .traits = GK_FOR_DIFFUSION,
    SEARCH(OFFSET_32, 0, 15), .scan = { -0.08f, 0.08f }, .weighting = { ROW_ROOT, ROOT },
    .spent = { FLAT(16, 1), FLAT(64, 1), FLAT(256, 2) }, .limit = GK_F16_OVERFLOW,
    .errors = { 0.16, 0.45, 1.80, 0.75 }, .resolution = F16_SCALE(15),
};
TYPE(Q5_0) = {
    .engines = GGML | IK | BITNET, .fallback = T(F16), .traits = GK_FOR_DIFFUSION,
    .held_by = { T(Q5_1), T(Q6_0), T(Q8_0) },
    SEARCH(EVEN_32, -16, 15), .scan = { 0.80f, 1.12f }, .weighting = { ROW_ROOT, ROOT },
    .spent = { FLAT(8, 1), FLAT(40, 1), FLAT(160, 2) },
    .errors = { 0.11, 0.35, 1.50, 0.70 }, .resolution = F16_SCALE(16),
};
TYPE(Q5_1) = {
    .engines = GGML | IK | BITNET, .fallback = T(F16), .traits = GK_FOR_DIFFUSION,
    SEARCH(OFFSET_32, 0, 31), .scan = { -0.06f, 0.04f }, .weighting = { ROW_ROOT, ROOT },
    .spent = { FLAT(16, 1), FLAT(64, 1), FLAT(256, 2) }, .limit = GK_F16_OVERFLOW,
    .errors = { 0.09, 0.35, 1.50, 0.70 }, .resolution = F16_SCALE(31),
};
TYPE(Q8_0) = {
    .engines = GGML | IK | BITNET, .fallback = T(F16), .traits = GK_FOR_DIFFUSION,
    SEARCH(EVEN_32, -127, 127), .scan = { 0.93f, 1.00f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(0, 0), FLAT(8, 0), FLAT(64, 1) },
    .errors = { 0.03, 0.20, 0.90, 0.60 }, .resolution = F16_SCALE(127),
};
TYPE(Q8_1) = {
    .engines = 0, .fallback = T(F16), .traits = GK_FOR_DIFFUSION,
    SEARCH(EVEN_32, -127, 127), .scan = { 0.93f, 1.00f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(0, 0), FLAT(8, 0), FLAT(64, 1) }, .limit = 2000 /* its sum of 32 weights is an f16 too */,
    .errors = { 0.03, 0.20, 0.90, 0.60 }, .resolution = F16_SCALE(127),
};
TYPE(Q2_K) = {
    .engines = GGML | IK | BITNET, .fallback = T(Q4_0), .traits = GK_FOR_DIFFUSION,
    SEARCH(OFFSET_16X16, 0, 3), .sub_scales = { 0, 15 }, .scan = { -0.10f, 0.30f },
    .weighting = { ROOT, PLAIN }, .spent = { { 8, 1, 8, 0, 1 }, { 32, 1, 16, 1, 2 }, { 128, 2, 64, 2, 3 } },
    .largest_scale = F16_OVER_15, .limit = GK_F16_OVERFLOW,
    .errors = { 0.55, 1.60, 3.00, 0.96 }, .resolution = F16_SCALE(15 * 3),
};
TYPE(Q3_K) = {
    .engines = GGML | IK | BITNET, .fallback = T(Q4_0), .traits = GK_FOR_DIFFUSION,
    SEARCH(EVEN_16X16, -4, 3), .sub_scales = { -32, 31 }, .scan = { 0.75f, 1.50f },
    .weighting = { WIDE_ROOT, PLAIN },
    .spent = { { 8, 1, 4, 0, 1 }, { 24, 1, 16, 1, 1 }, { 96, 2, 64, 2, 2 } },
    .errors = { 0.35, 0.70, 1.50, 0.90 }, .resolution = F16_SCALE(32 * 4),
};
TYPE(Q4_K) = {
    .engines = GGML | IK | BITNET, .fallback = T(Q5_0), .traits = GK_FOR_DIFFUSION,
    SEARCH(OFFSET_8X32, 0, 15), .sub_scales = { 0, 63 }, .scan = { -0.08f, 0.08f },
    .weighting = { WIDE_ROOT, PLAIN },
    .spent = { { 16, 1, 8, 0, 1 }, { 64, 1, 32, 1, 1 }, { 256, 2, 96, 2, 2 } }, .largest_scale = F16_OVER_63,
    .limit = GK_F16_OVERFLOW,
    .errors = { 0.16, 0.45, 1.20, 0.90 }, .resolution = F16_SCALE(63 * 15),
};
TYPE(Q5_K) = {
    .engines = GGML | IK | BITNET, .fallback = T(Q5_1), .traits = GK_FOR_DIFFUSION,
    SEARCH(OFFSET_8X32, 0, 31), .sub_scales = { 0, 63 }, .scan = { -0.06f, 0.04f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 16, 1, 8, 0, 1 }, { 64, 1, 32, 1, 1 }, { 256, 2, 96, 2, 2 } }, .largest_scale = F16_OVER_63,
    .limit = GK_F16_OVERFLOW,
    .errors = { 0.09, 0.35, 1.20, 0.85 }, .resolution = F16_SCALE(63 * 31),
};
TYPE(Q6_K) = {
    .engines = GGML | IK | BITNET, .fallback = T(Q8_0), .traits = GK_FOR_DIFFUSION,
    SEARCH(EVEN_16X16, -32, 31), .sub_scales = { -128, 127 }, .scan = { 0.80f, 1.05f },
    .weighting = { PLAIN, ROOT }, .spent = { { 12, 0, 4, 0, 1 }, { 40, 0, 16, 1, 1 }, { 160, 1, 64, 3, 2 } },
    .errors = { 0.06, 0.30, 1.20, 0.85 }, .resolution = F16_SCALE(128 * 32),
};
TYPE(Q8_K) = {
    .engines = 0, .fallback = T(Q8_0), .traits = GK_FOR_DIFFUSION,
    SEARCH(EVEN_256, -127, 127), .scan = { 0.97f, 1.00f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(0, 0), FLAT(8, 0), FLAT(64, 1) }, .scale_format = GK_SCALE_F32,
    .errors = { 0.04, 0.20, 0.90, 0.60 }, .resolution = 1e-15,
};
TYPE(IQ2_XXS) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(IQ2_XXS, -43, 43), .sub_scales = { 0, 15 }, .scan = { 0.70f, 1.60f }, .weighting = { ROOT, ROOT },
    .spent = { { 2, 0, 8, 0, 1 }, { 10, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }, .odd = true, .unit = 8,
    .errors = { 1.20, 2.50, 3.00, 0.97 }, .resolution = F16_SCALE(4 * 43), .unlikeness = 0.7,
};
TYPE(IQ2_XS) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(IQ2_XS, -43, 43), .sub_scales = { 0, 15 }, .scan = { 0.60f, 1.50f }, .weighting = { ROOT, ROOT },
    .spent = { { 2, 0, 8, 0, 1 }, { 10, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }, .odd = true, .unit = 8,
    .errors = { 0.90, 2.50, 3.00, 0.97 }, .resolution = F16_SCALE(4 * 43),
};
TYPE(IQ3_XXS) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(IQ3_XXS, -62, 62), .sub_scales = { 0, 15 }, .scan = { 0.70f, 1.30f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 2, 0, 8, 0, 1 }, { 10, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } }, .odd = true, .unit = 4,
    .errors = { 0.45, 1.20, 2.00, 0.93 }, .resolution = F16_SCALE(8 * 62),
};
TYPE(IQ1_S) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(IQ1_S, -9, 9), .sub_scales = { 0, 7 }, .scan = { 1.00f, 2.60f }, .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 1, 0, 8, 0, 1 }, { 2, 0, 16, 0, 1 }, { 12, 2, 64, 1, 2 } }, .odd = true, .unit = 8,
    .largest_scale = F16_OVER_15, .limit = GK_F16_OVERFLOW,
    .errors = { 1.20, 2.50, 3.00, 0.99 }, .resolution = F16_SCALE(17),
};
TYPE(IQ4_NL) = {
    .engines = GGML | IK | BITNET, .fallback = T(F16),
    SEARCH(IQ4_32, -127, 113), .scan = { 0.65f, 1.20f }, .weighting = { WIDE_ROOT, ROOT },
    .spent = { FLAT(8, 1), FLAT(40, 1), FLAT(160, 2) },
    .errors = { 0.18, 0.45, 1.80, 0.75 }, .resolution = F16_SCALE(127),
};
TYPE(IQ3_S) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL),
    SEARCH(IQ3_S, -15, 15), .sub_scales = { 0, 15 }, .scan = { 0.70f, 1.30f },
    .weighting = { WIDE_ROOT, ROOT }, .spent = { { 2, 0, 8, 0, 1 }, { 6, 0, 16, 1, 1 }, { 24, 2, 64, 2, 2 } },
    .odd = true,
    .errors = { 0.40, 1.20, 2.00, 0.93 }, .resolution = F16_SCALE(31 * 15),
};
TYPE(IQ2_S) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(IQ2_S, -43, 43), .sub_scales = { 0, 15 }, .scan = { 0.60f, 1.50f },
    .weighting = { WIDE_ROOT, ROOT }, .spent = { { 2, 0, 8, 0, 1 }, { 8, 1, 16, 1, 1 }, { 24, 2, 64, 2, 2 } },
    .odd = true, .unit = 8,
    .errors = { 0.90, 2.50, 3.00, 0.97 }, .resolution = F16_SCALE(4 * 43),
};
TYPE(IQ4_XS) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL),
    SEARCH(IQ4_8X32, -127, 113), .sub_scales = { -32, 31 }, .scan = { 0.65f, 1.20f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 8, 1, 8, 0, 1 }, { 40, 1, 32, 1, 1 }, { 160, 2, 96, 3, 2 } },
    .errors = { 0.18, 0.45, 1.20, 0.90 }, .resolution = F16_SCALE(32 * 127),
};
TYPE(IQ1_M) = {
    .engines = GGML | IK | BITNET, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(IQ1_M, -9, 9), .sub_scales = { 0, 7 }, .scan = { 1.00f, 2.40f }, .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 1, 0, 8, 0, 1 }, { 3, 0, 16, 1, 1 }, { 12, 2, 64, 1, 2 } }, .odd = true, .unit = 8,
    .errors = { 1.10, 2.50, 3.00, 0.98 }, .resolution = F16_SCALE(17),
};
TYPE(TQ1_0) = {
    .engines = GGML | BITNET, .fallback = T(Q4_0), .traits = GK_FOR_GRIDS,
    .held_by = { T(TQ2_0), T(Q2_0), T(Q4_0), T(Q4_1), T(Q5_0), T(Q5_1), T(Q6_0), T(Q8_0) },
    SEARCH(EVEN_256, -1, 1), .scan = { 1.00f, 4.00f }, .weighting = { ROOT, ROOT },
    .spent = { FLAT(4, 1), FLAT(12, 2), FLAT(48, 3) },
    .errors = { 0.98, 1.60, 3.00, 0.99 }, .resolution = F16_SCALE(1), .unlikeness = 0.8,
};
TYPE(TQ2_0) = {
    .engines = GGML | BITNET, .fallback = T(Q4_0), .traits = GK_FOR_GRIDS,
    .held_by = { T(TQ1_0), T(Q2_0), T(Q4_0), T(Q4_1), T(Q5_0), T(Q5_1), T(Q6_0), T(Q8_0) },
    SEARCH(EVEN_256, -1, 1), .scan = { 1.00f, 4.00f }, .weighting = { ROOT, ROOT },
    .spent = { FLAT(4, 1), FLAT(12, 2), FLAT(48, 3) },
    .errors = { 0.98, 1.60, 3.00, 0.99 }, .resolution = F16_SCALE(1), .unlikeness = 0.8,
};
TYPE(MXFP4) = {
    .engines = GGML | IK, .fallback = T(F16), .held_by = { T(Q5_0), T(Q5_1), T(Q8_0) },
    SEARCH(FP4_32, -12, 12), .scan = { 0.35f, 2.00f }, .weighting = { ROOT, ROOT },
    .spent = { FLAT(2, 0), FLAT(4, 0), FLAT(8, 0) }, .scale_format = GK_SCALE_E8M0, .largest_scale = 65536,
    .errors = { 0.24, 0.55, 1.50, 0.75 }, .resolution = 1e-15,
};
TYPE(NVFP4) = {
    .engines = GGML, .fallback = T(Q4_0), .traits = GK_ONLY_BY_NAME,
    SEARCH(FP4_16, -12, 12), .scan = { 0.55f, 1.25f }, .weighting = { ROOT, ROOT },
    .spent = { FLAT(6, 0), FLAT(20, 0), FLAT(40, 0) }, .scale_format = GK_SCALE_E4M3, .largest_scale = 224,
    .limit = 0x1.500002p11f /* the float after 224 * 12 */,
    .errors = { 0.20, 0.80, 1.50, 0.88 }, .resolution = 4e-3, .largest_flushed = NVFP4_FLUSHED,
};
TYPE(Q1_0) = {
    .engines = GGML | IK, .fallback = T(Q4_0), .traits = GK_FOR_GRIDS,
    .held_by = { T(Q4_0), T(Q4_1), T(Q5_0), T(Q5_1), T(Q6_0), T(Q8_0) },
    SEARCH(SIGN_128, -1, 1), .scan = { 1.00f, 1.00f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(0, 0), FLAT(0, 0), FLAT(0, 0) },
    .errors = { 1.30, 6.00, 16.0, 0.98 }, .resolution = F16_SCALE(16), .unlikeness = 1,
};
TYPE(Q2_0) = {
    .engines = GGML, .fallback = T(Q4_0), .traits = GK_ONLY_BY_NAME | GK_FOR_DIFFUSION,
    .held_by = { T(Q4_0), T(Q4_1), T(Q5_0), T(Q5_1), T(Q6_0), T(Q8_0) },
    SEARCH(EVEN_64, -1, 2), .scan = { 0.90f, 2.40f }, .weighting = { ROOT, ROOT },
    .spent = { FLAT(6, 1), FLAT(16, 2), FLAT(64, 3) },
    .errors = { 0.90, 1.30, 3.00, 0.96 }, .resolution = F16_SCALE(2),
};
TYPE(Q6_0) = {
    .engines = IK, .fallback = T(F16), .held_by = { T(Q8_0) },
    SEARCH(EVEN_32, -32, 31), .scan = { 0.80f, 1.06f }, .weighting = { ROW_ROOT, ROOT },
    .spent = { FLAT(8, 1), FLAT(40, 1), FLAT(160, 2) },
    .errors_like = T(Q5_0), .resolution = F16_SCALE(32),
};
TYPE(IQ1_BN) = {
    .engines = IK, .fallback = T(Q4_0), .traits = GK_FOR_GRIDS, .held_by = { T(IQ2_BN) },
    SEARCH(FLAT_ROW, -1, 1), .scan = { 1.00f, 9.00f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(1, 1), FLAT(1, 2), FLAT(16, 4) },
    .errors = { 1, 1, 1, 1 }, .resolution = F16_SCALE(1), .unlikeness = 1, .ternary_block = TERNARY_BLOCK,
};
TYPE(IQ2_BN) = {
    .engines = IK, .fallback = T(Q4_0), .traits = GK_FOR_GRIDS,
    SEARCH(FLAT_ROW, -1, 1), .scan = { 1.00f, 9.00f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(1, 1), FLAT(1, 2), FLAT(16, 4) }, .scale_format = GK_SCALE_F32,
    .errors = { 1, 1, 1, 1 }, .resolution = F16_SCALE(1), .unlikeness = 1, .ternary_block = TERNARY_BLOCK,
};
TYPE(IQ2_K) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TABLE_16X16, -31, 17), .sub_scales = { -8, 7 }, .scan = { 0.75f, 1.70f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 8, 0, 4, 0, 1 }, { 20, 1, 16, 1, 1 }, { 96, 2, 64, 2, 2 } }, .value_bits = 2, .shift = 5,
    .errors_like = T(IQ2_XXS), .resolution = F16_SCALE(8 * 31),
};
TYPE(IQ3_K) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TABLE_16X16, -63, 47), .sub_scales = { -16, 15 }, .scan = { 0.70f, 1.35f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 8, 0, 4, 0, 1 }, { 32, 1, 16, 1, 1 }, { 128, 2, 64, 2, 2 } }, .value_bits = 3, .shift = 4,
    .odd = true,
    .errors_like = T(IQ3_XXS), .resolution = F16_SCALE(31 * 63),
};
TYPE(IQ4_K) = {
    .engines = IK, .fallback = T(Q5_0),
    SEARCH(TABLE_16X16, -127, 113), .sub_scales = { -32, 31 }, .scan = { 0.65f, 1.20f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 2 } }, .value_bits = 4, .shift = 4,
    .errors_like = T(IQ4_XS), .resolution = F16_SCALE(32 * 127),
};
TYPE(IQ5_K) = {
    .engines = IK, .fallback = T(Q6_0),
    SEARCH(TABLE_16X16, -126, 121), .sub_scales = { -32, 31 }, .scan = { 0.70f, 1.10f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 2 } }, .value_bits = 5, .shift = 2,
    .errors_like = T(Q4_K), .resolution = F16_SCALE(32 * 126),
};
TYPE(IQ6_K) = {
    .engines = IK, .fallback = T(Q8_0),
    SEARCH(TABLE_16X16, -127, 121), .sub_scales = { -128, 127 }, .scan = { 0.75f, 1.05f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 12, 0, 4, 0, 1 }, { 48, 0, 16, 1, 1 }, { 192, 1, 64, 3, 2 } }, .value_bits = 6, .shift = 1,
    .errors_like = T(Q5_K), .resolution = F16_SCALE(128 * 127),
};
TYPE(IQ4_KS) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TABLE_ROW, -127, 113), .sub_scales = { -64, 63 }, .scan = { 0.65f, 1.20f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 1 } }, .scale_format = GK_SCALE_F32,
    .value_bits = 4, .shift = 4, .odd = true,
    .errors_like = T(Q3_K), .resolution = F16_SCALE(1),
};
TYPE(IQ2_KS) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TABLE_ROW, -31, 17), .sub_scales = { -16, 15 }, .scan = { 0.80f, 1.90f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 8, 0, 4, 0, 1 }, { 20, 1, 16, 1, 1 }, { 96, 2, 64, 2, 1 } }, .value_bits = 2, .shift = 5,
    .errors_like = T(IQ2_XXS), .resolution = F16_SCALE(16 * 31),
};
TYPE(IQ4_KSS) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(PARITY_ROW, -127, 113), .sub_scales = { -64, 63 }, .scan = { 0.65f, 1.20f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 8, 0, 4, 0, 1 }, { 32, 1, 16, 1, 1 }, { 128, 2, 64, 3, 1 } }, .scale_format = GK_SCALE_F32,
    .value_bits = 4, .shift = 4, .odd = true,
    .errors_like = T(Q3_K), .resolution = F16_SCALE(1),
};
TYPE(Q8_KV) = {
    .engines = IK, .fallback = T(Q8_0), .traits = GK_ONLY_BY_NAME,
    SEARCH(FLAT_ROW, -127, 127), .scan = { 0.97f, 1.30f }, .weighting = { PLAIN, PLAIN },
    .spent = { FLAT(0, 0), FLAT(3, 0), FLAT(24, 1) }, .scale_format = GK_SCALE_F32,
    .errors_like = T(Q5_0), .resolution = F16_SCALE(1),
};
TYPE(IQ5_KS) = {
    .engines = IK, .fallback = T(Q6_0),
    SEARCH(TABLE_ROW, -126, 121), .sub_scales = { -64, 63 }, .scan = { 0.70f, 1.10f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 12, 0, 4, 0, 1 }, { 48, 1, 16, 1, 1 }, { 192, 2, 64, 3, 1 } }, .scale_format = GK_SCALE_F32,
    .value_bits = 5, .shift = 2, .odd = true,
    .errors_like = T(Q4_K), .resolution = F16_SCALE(1),
};
TYPE(IQ2_KT) = {
    .engines = IK, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(TRELLIS_ROW, -126, 126), .sub_scales = { -127, 113 }, .scan = { 80, 160 },
    .weighting = { WIDE_ROOT, ROOT }, .spent = { VISITS(2, 2), VISITS(2, 6), VISITS(2, 32) },
    .scale_format = GK_SCALE_F32, .value_bits = 4, .unit = 1 / GK_IQ2_KT_FACTOR,
    .errors_like = T(IQ2_XXS), .resolution = F16_SCALE(1),
};
TYPE(IQ3_KT) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TRELLIS_ROW, -126, 126), .sub_scales = { 0, 15 }, .scan = { 300, 110 },
    .weighting = { WIDE_ROOT, ROOT }, .spent = { VISITS(1, 4), VISITS(2, 12), VISITS(2, 32) },
    .scale_format = GK_SCALE_F32, .unit = 1 / GK_IQ3_KT_FACTOR,
    .errors_like = T(IQ3_XXS), .resolution = F16_SCALE(1),
};
TYPE(IQ4_KT) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TRELLIS_ROW, -126, 126), .sub_scales = { -64, 63 }, .scan = { 80, 130 },
    .weighting = { WIDE_ROOT, ROOT }, .spent = { VISITS(4, 2), VISITS(8, 6), VISITS(12, 12) },
    .scale_format = GK_SCALE_F32,
    .errors_like = T(Q3_K), .resolution = F16_SCALE(1),
};
TYPE(IQ3_KS) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(TABLE_ROW, -63, 47), .sub_scales = { -16, 15 }, .scan = { 0.70f, 1.45f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 8, 0, 4, 0, 1 }, { 32, 1, 16, 1, 1 }, { 128, 2, 64, 2, 1 } }, .value_bits = 3, .shift = 4,
    .errors_like = T(IQ3_XXS), .resolution = F16_SCALE(16 * 63),
};
TYPE(IQ2_KL) = {
    .engines = IK, .fallback = T(IQ4_NL),
    SEARCH(PAIRS_ROW, -63, 47), .sub_scales = { -32, 31 }, .scan = { 0.70f, 1.45f },
    .weighting = { WIDE_ROOT, ROOT },
    .spent = { { 4, 0, 4, 0, 1 }, { 14, 1, 16, 1, 1 }, { 64, 2, 64, 2, 1 } },
    .errors_like = T(IQ2_XS), .resolution = F16_SCALE(32 * 63),
};
TYPE(IQ1_KT) = {
    .engines = IK, .fallback = T(IQ4_NL), .traits = GK_NEEDS_IMATRIX,
    SEARCH(TRELLIS_ROW, -126, 126), .sub_scales = { -127, 113 }, .scan = { 70, 200 },
    .weighting = { WIDE_ROOT, ROOT }, .spent = { VISITS(2, 8), VISITS(2, 16), VISITS(2, 32) },
    .scale_format = GK_SCALE_F32, .value_bits = 4,
    .errors_like = T(IQ1_S), .resolution = F16_SCALE(1),
};
/* clang-format on */

/* A type without an entry above does not compile. */
const struct gk_type_facts *gk_type_facts_of(enum gk_type_id type)
{
    static const struct gk_type_facts none;

#define CASE(name, ...)  \
    case GK_TYPE_##name: \
        return &facts_of_##name;

    switch (type) {
        GK_FLOAT_TYPES(CASE)
        GK_QUANTIZED_TYPES(CASE)
    default:
        return &none;
    }
}
