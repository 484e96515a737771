#include "format/hf/family/steps.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "model/bounds.h"
#include "model/packed/view.h"
#include "model/weight_view.h"

static bool suits(struct gk_draft *draft, const struct gk_tensor *tensor, bool condition)
{
    if (!condition)
        gk_refuse_tensor(draft, GK_EFORMAT, tensor,
                         "its shape does not suit " GK_CONFIG "; one is from another model");
    return !draft->status;
}

/* The shape has the row length first, and ends at its first 0. */
static void reshape(struct gk_draft *draft, struct gk_tensor *tensor, uint64_t cols, uint64_t rows,
                    uint64_t slices)
{
    uint32_t rank = slices ? 3 : rows ? 2 : 1;

    if (suits(draft, tensor, cols * GK_MAX(rows, 1) * GK_MAX(slices, 1) == tensor->weights))
        draft->status =
            gk_view_reshape(draft->model, tensor, rank, (uint64_t[]){ cols, rows, slices }, draft->err);
}

static void pick(struct gk_draft *draft, struct gk_tensor *tensor, uint64_t period, uint64_t offset,
                 uint64_t count)
{
    if (suits(draft, tensor, count && offset + count <= period && tensor->shape[1] % period == 0))
        draft->status = gk_view_pick(draft->model, tensor, period, offset, count, draft->err);
}

/* A vector counts as a column. */
static void swap(struct gk_draft *draft, struct gk_tensor *tensor, struct gk_swap order)
{
    bool is_vector = tensor->rank == 1;

    if (suits(draft, tensor,
              order.offset + order.a * order.b * order.c == order.period && order.period &&
                  tensor->shape[!is_vector] % order.period == 0))
        draft->status =
            (is_vector ? gk_view_swap_columns : gk_view_swap_rows)(draft->model, tensor, order, draft->err);
}

static void scale(struct gk_draft *draft, struct gk_tensor *tensor, double factor)
{
    if (factor != 1)
        gk_draft_try(
            draft, gk_view_map(draft->model, tensor, (struct gk_map){ .factor = (float)factor }, draft->err));
}

static void pair_rows(struct gk_draft *draft, struct gk_tensor *tensor, uint64_t before, uint64_t rotated)
{
    swap(draft, tensor, (struct gk_swap){ before + rotated, before, 2, rotated / 2, 1 });
}

void gk_step_pair_rows(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pair_rows(draft, tensor, 0, gk_setting_size(draft, "head_dim"));
}

static void pair_latent(struct gk_draft *draft, struct gk_tensor *tensor, const char *before)
{
    if (!gk_setting_flag(draft, "rope_interleave", true))
        pair_rows(draft, tensor, gk_setting_size(draft, before), gk_setting_size(draft, "qk_rope_head_dim"));
}

void gk_step_pair_latent_query(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pair_latent(draft, tensor, "qk_nope_head_dim");
}

void gk_step_pair_latent_key(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pair_latent(draft, tensor, "kv_lora_rank");
}

/* A bias stays as it is, and so does a matrix that its quantizer has turned already. */
void gk_step_transpose(struct gk_draft *draft, struct gk_tensor *tensor)
{
    if (tensor->rank > 1 && !(gk_packing_of_view(tensor) && gk_packing_of_view(tensor)->is_linear))
        gk_draft_try(draft, gk_view_transpose(draft->model, tensor, draft->err));
}

void gk_step_flatten_kernel(struct gk_draft *draft, struct gk_tensor *tensor)
{
    if (tensor->rank > 1)
        reshape(draft, tensor, tensor->shape[0], tensor->rows, 0);
}

void gk_step_column(struct gk_draft *draft, struct gk_tensor *tensor)
{
    reshape(draft, tensor, 1, tensor->weights, 0);
}

void gk_step_decay(struct gk_draft *draft, struct gk_tensor *tensor)
{
    struct gk_map map = { .factor = -1, .exponential = true };

    gk_draft_try(draft, gk_view_map(draft->model, tensor, map, draft->err));
}

void gk_step_decay_column(struct gk_draft *draft, struct gk_tensor *tensor)
{
    gk_step_decay(draft, tensor);
    gk_step_column(draft, tensor);
}

void gk_step_first_half(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick(draft, tensor, tensor->shape[1] / 2 * 2, 0, tensor->shape[1] / 2);
}

void gk_step_second_half(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick(draft, tensor, tensor->shape[1] / 2 * 2, tensor->shape[1] / 2, tensor->shape[1] / 2);
}

static const struct gk_tensor *fused_beside(struct gk_draft *draft, const struct gk_tensor *tensor,
                                            const char *last)
{
    char name[GK_MAX_NAME_BYTES + 32];

    snprintf(name, sizeof name, "%.*s.%s", (int)(strrchr(tensor->name.bytes, '.') - tensor->name.bytes),
             tensor->name.bytes, last);
    return gk_model_find_tensor(draft->model, name);
}

/* One of the two may be square, so they are judged together. */
void gk_step_fused_down(struct gk_draft *draft, struct gk_tensor *tensor)
{
    const struct gk_tensor *gate_up = fused_beside(draft, tensor, "gate_up_proj");
    const struct gk_tensor *down = fused_beside(draft, tensor, "down_proj");
    uint64_t width = gk_setting_size(draft, "hidden_size");

    if (suits(draft, tensor, gate_up && down) && gate_up && down &&
        (gate_up->shape[0] != width || down->shape[1] != width))
        gk_step_transpose(draft, tensor);
}

void gk_step_fused_gate(struct gk_draft *draft, struct gk_tensor *tensor)
{
    gk_step_fused_down(draft, tensor);
    gk_step_first_half(draft, tensor);
}

void gk_step_fused_up(struct gk_draft *draft, struct gk_tensor *tensor)
{
    gk_step_fused_down(draft, tensor);
    gk_step_second_half(draft, tensor);
}

/* Those of weights become rows. A bias has a row for each expert. */
static void pick_columns(struct gk_draft *draft, struct gk_tensor *tensor, uint64_t offset)
{
    uint64_t cols = tensor->shape[0], rows = tensor->rows;
    bool is_bias = tensor->rank < 3;

    if (is_bias)
        reshape(draft, tensor, 1, cols, rows);
    else
        gk_step_transpose(draft, tensor);
    pick(draft, tensor, 2, offset, 1);
    if (is_bias)
        reshape(draft, tensor, cols / 2, rows, 0);
}

void gk_step_even_columns(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick_columns(draft, tensor, 0);
}

void gk_step_odd_columns(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick_columns(draft, tensor, 1);
}

struct delta {
    uint64_t groups, heads_in_group, key_size, value_size;
};

static struct delta delta_of(struct gk_draft *draft, const struct gk_tensor *tensor)
{
    uint64_t groups = gk_setting_size(draft, "linear_num_key_heads");
    uint64_t heads = gk_setting_size(draft, "linear_num_value_heads");

    suits(draft, tensor, heads % groups == 0);
    return (struct delta){ groups, heads / groups, gk_setting_size(draft, "linear_key_head_dim"),
                           gk_setting_size(draft, "linear_value_head_dim") };
}

static struct gk_swap tiling(struct delta delta, uint64_t before, uint64_t size)
{
    return (struct gk_swap){ before + delta.groups * delta.heads_in_group * size, before, delta.groups,
                             delta.heads_in_group, size };
}

void gk_step_tile_gate(struct gk_draft *draft, struct gk_tensor *tensor)
{
    struct delta delta = delta_of(draft, tensor);

    swap(draft, tensor, tiling(delta, 0, delta.value_size));
}

void gk_step_tile_qkv(struct gk_draft *draft, struct gk_tensor *tensor)
{
    struct delta delta = delta_of(draft, tensor);

    swap(draft, tensor, tiling(delta, 2 * delta.groups * delta.key_size, delta.value_size));
}

void gk_step_tile_kernel(struct gk_draft *draft, struct gk_tensor *tensor)
{
    gk_step_flatten_kernel(draft, tensor);
    gk_step_tile_qkv(draft, tensor);
}

void gk_step_tile_columns(struct gk_draft *draft, struct gk_tensor *tensor)
{
    struct delta delta = delta_of(draft, tensor);
    struct gk_swap order = tiling(delta, 0, delta.value_size);

    if (suits(draft, tensor, tensor->shape[0] == order.period))
        draft->status = gk_view_swap_columns(draft->model, tensor, order, draft->err);
}

void gk_step_tile_heads(struct gk_draft *draft, struct gk_tensor *tensor)
{
    swap(draft, tensor, tiling(delta_of(draft, tensor), 0, 1));
}

void gk_step_tile_decay(struct gk_draft *draft, struct gk_tensor *tensor)
{
    gk_step_tile_heads(draft, tensor);
    gk_step_decay(draft, tensor);
}

/* Each group has its rows of q, k, v and z, which are parts 0 to 3. */
static void pick_qkvz(struct gk_draft *draft, struct gk_tensor *tensor, int part)
{
    struct delta delta = delta_of(draft, tensor);
    uint64_t keys = delta.key_size, values = delta.heads_in_group * delta.value_size;
    const uint64_t starts[] = { 0, keys, 2 * keys, 2 * keys + values, 2 * keys + 2 * values };

    pick(draft, tensor, starts[4], starts[part], starts[part + 1] - starts[part]);
}

void gk_step_qkv_of_qkvz(struct gk_draft *draft, struct gk_tensor *tensor)
{
    struct gk_tensor parts[] = { *tensor, *tensor, *tensor };

    for (int part = 0; part < 3; part++)
        pick_qkvz(draft, &parts[part], part);
    gk_draft_try(draft, gk_view_join(draft->model, parts, GK_COUNT(parts), tensor, draft->err));
}

void gk_step_z_of_qkvz(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick_qkvz(draft, tensor, 3);
}

static void pick_latent(struct gk_draft *draft, struct gk_tensor *tensor, bool wants_values)
{
    uint64_t keys = gk_setting_size(draft, "qk_nope_head_dim"), values = gk_setting_size(draft, "v_head_dim");

    reshape(draft, tensor, gk_setting_size(draft, "kv_lora_rank"), keys + values,
            gk_setting_size(draft, "num_attention_heads"));
    pick(draft, tensor, keys + values, wants_values ? keys : 0, wants_values ? values : keys);
}

void gk_step_latent_keys(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick_latent(draft, tensor, false);
    gk_step_transpose(draft, tensor);
}

void gk_step_latent_values(struct gk_draft *draft, struct gk_tensor *tensor)
{
    pick_latent(draft, tensor, true);
}

void gk_step_group_norm(struct gk_draft *draft, struct gk_tensor *tensor)
{
    uint64_t groups = gk_setting_size(draft, "mamba_n_groups");

    reshape(draft, tensor, tensor->weights / groups, groups, 0);
}

void gk_step_ungroup_qkv(struct gk_draft *draft, struct gk_tensor *tensor)
{
    uint64_t heads = gk_setting_size(draft, "num_attention_heads"), size = gk_setting_size(draft, "head_dim");

    swap(draft, tensor, (struct gk_swap){ heads * 3 * size, 0, heads, 3, size });
}

/* RoBERTa counts positions from after its padding token. */
void gk_step_cut_positions(struct gk_draft *draft, struct gk_tensor *tensor)
{
    uint64_t unused = (uint64_t)gk_setting_count(draft, "pad_token_id", 1) + 1;

    pick(draft, tensor, tensor->rows, unused, tensor->rows - GK_MIN(unused, tensor->rows));
}

/* llama.cpp knows the largest model, whose scores have another scale, by its number of blocks. */
static double query_factor(struct gk_draft *draft, uint32_t blocks_of_largest)
{
    uint32_t size = draft->blocks == blocks_of_largest ? gk_setting_size(draft, "hidden_size") /
                                                             gk_setting_size(draft, "num_attention_heads")
                                                       : gk_setting_size(draft, "head_dim");

    return sqrt(size / gk_setting_positive(draft, "query_pre_attn_scalar"));
}

void gk_step_gemma2_query(struct gk_draft *draft, struct gk_tensor *tensor)
{
    (void)tensor;
    if (query_factor(draft, 46) != 1)
        gk_refuse_value(draft, "query_pre_attn_scalar");
}

void gk_step_gemma3_query_norm(struct gk_draft *draft, struct gk_tensor *tensor)
{
    scale(draft, tensor, query_factor(draft, 62));
}

void gk_step_t5_output_norm(struct gk_draft *draft, struct gk_tensor *tensor)
{
    if (gk_setting_flag(draft, "scale_decoder_outputs", gk_setting_flag(draft, "tie_word_embeddings", true)))
        scale(draft, tensor, 1 / sqrt(gk_setting_size(draft, "hidden_size")));
}
