/* What the families do to a tensor beyond renaming it. Each step is a few views, with sizes from the
 * settings. */
#ifndef GK_FORMAT_HF_FAMILY_STEPS_H
#define GK_FORMAT_HF_FAMILY_STEPS_H

#include "format/hf/family/family.h"

/* llama.cpp rotates neighbouring rows of a head, where transformers pairs its two halves. */
gk_step_fn gk_step_pair_rows, gk_step_pair_latent_query, gk_step_pair_latent_key;

gk_step_fn gk_step_transpose, gk_step_flatten_kernel, gk_step_column, gk_step_decay, gk_step_decay_column;
gk_step_fn gk_step_first_half, gk_step_second_half;

/* Experts in one tensor, in either orientation; and gpt-oss's, whose gate and up alternate. */
gk_step_fn gk_step_fused_gate, gk_step_fused_up, gk_step_fused_down;
gk_step_fn gk_step_even_columns, gk_step_odd_columns;

/* Qwen3.5's value heads are grouped by their key head, where llama.cpp takes one of each group in turn. */
gk_step_fn gk_step_tile_gate, gk_step_tile_qkv, gk_step_tile_kernel, gk_step_tile_columns, gk_step_tile_heads,
    gk_step_tile_decay;

gk_step_fn gk_step_qkv_of_qkvz, gk_step_z_of_qkvz, gk_step_latent_keys, gk_step_latent_values;
gk_step_fn gk_step_group_norm, gk_step_ungroup_qkv, gk_step_cut_positions;

/* These fold in a factor for which llama.cpp has no key. Gemma 2 has no vector to take one, and is refused.
 */
gk_step_fn gk_step_gemma2_query, gk_step_gemma3_query_norm, gk_step_t5_output_norm;

#endif
