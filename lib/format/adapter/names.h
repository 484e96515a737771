/* A GGUF adapter has two tensors for each that it changes, named after that one. What only a merge can apply
 * is held in the same way, and is never written. */
#ifndef GK_FORMAT_ADAPTER_NAMES_H
#define GK_FORMAT_ADAPTER_NAMES_H

#define GK_LORA_A ".lora_a"
#define GK_LORA_B ".lora_b"
#define GK_LORA_MAGNITUDES ".magnitudes" /* DoRA's */

/* This one's A has its rows and its B is transposed, since llama.cpp looks rows up in it. */
#define GK_EMBEDDING "token_embd.weight"
#define GK_HEAD "output.weight"

/* The change is alpha / rank * B * A, or B * A if alpha is 0. */
#define GK_KEY_LORA_ALPHA "adapter.lora.alpha"
#define GK_KEY_ADAPTER_TYPE "adapter.type"
#define GK_KEY_ALORA_TOKENS "adapter.alora.invocation_tokens"

#endif
