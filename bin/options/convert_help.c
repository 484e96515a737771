#include "options/convert_help.h"

#include <stdio.h>
#include <string.h>

#include "common/tool.h"

#define HELP_WIDTH 100

void print_convert_help(void)
{
    fputs("Usage: gguf-convert [OPTION]... -t TYPE[,TYPE]... -o OUTPUT INPUT...\n"
          "  or:  gguf-convert [OPTION]... --target-size SIZE[,SIZE]... -o OUTPUT INPUT...\n"
          "  or:  gguf-convert [OPTION]... --release FILE -o OUTPUT INPUT...\n"
          "  or:  gguf-convert [OPTION]... INPUT... [OUTPUT] TYPE [THREADS]\n"
          "  or:  gguf-convert [OPTION]... --in-place --set KEY=VALUE FILE...\n"
          "Quantize or dequantize a GGUF model. INPUT is one file, any or all of a set of shards, a\n"
          "Hugging Face folder, or - for standard input.\n"
          "\n"
          "  -t, --type TYPE      the preset to write, or several with commas between\n"
          "  -o, --output FILE    where to write it, with {name} and {type} filled in; its extension\n"
          "                       may ask for .gz, .zst, .tar, .tar.zst, .zip or .safetensors,\n"
          "                       and a last slash for a Hugging Face folder\n"
          "  -n, --dry-run        print the plan, and write nothing\n"
          "      --effort LEVEL   how long to search: fast, default or max\n"
          "      --layout LAYOUT  gguf (the default), or mmq for tiles as gguf-repack makes them\n"
          "      --strict         make every warning an error\n"
          "      --verify         check the output as gguf-verify does, and keep it only if it passes\n"
          "      --force          replace even a file that this job could not make again\n"
          "      --sync           have the output on stable storage before exiting\n",
          stdout);
    print_common_help();
    fputs(
        "\n"
        "      --target-size SIZE            choose the types for the best model of SIZE, such as 11.5G\n"
        "      --target-bpw BITS             the same for so many bits a weight, such as 4.25\n"
        "      --types TYPE,...              choose only among these tensor types; ik for ik_llama.cpp's\n"
        "      --save-recipe FILE            write each tensor's type, as rules for --tensor-type-file\n"
        "\n"
        "      --imatrix FILE                weigh errors by this importance matrix; several add up\n"
        "      --no-compensate               take only the importances from a calibration file\n"
        "      --refine TEXT                 round each layer to repair the earlier ones, running this text\n"
        "      --refine-tokens N             on so many of its tokens; 16k by default\n"
        "      --gpu-layers N                with only so many layers on the GPU\n"
        "      --include-weights TEXT        use only its entries whose name contains TEXT\n"
        "      --exclude-weights TEXT        use only the others\n"
        "      --allow-no-imatrix            encode even the smallest types without one\n"
        "      --allow-requantize            do not warn of a source that is already quantized\n"
        "      --pure                        use the preset's base type throughout\n"
        "      --leave-output-tensor         copy output.weight\n"
        "      --output-tensor-type TYPE     the type of output.weight\n"
        "      --token-embedding-type TYPE   the type of token_embd.weight\n"
        "      --tensor-type PATTERN=TYPE    the type of tensors that match a regular expression\n"
        "      --tensor-type-file FILE       read such rules from a file\n"
        "      --custom-q RULE,...           several such rules, as ik_llama.cpp takes them\n"
        "      --merge-lora ADAPTER[:SCALE]  merge a PEFT folder or a GGUF adapter into the model\n"
        "      --base MODEL                  the model of a PEFT folder, or the original of a folder to "
        "write\n"
        "      --prune-layers N,...          drop these layers\n"
        "      --override-kv KEY=KIND:VALUE  set a key; KIND is int, float, bool or str\n"
        "      --tile-embeddings             in the mmq layout, tile the tables of embeddings too\n"
        "      --mmproj FILE                 also write a folder's vision projector\n"
        "      --keep-split                  write a shard for each shard of the input\n"
        "\n"
        "      --split-max-size SIZE         write shards of at most SIZE, such as 500M or 48GiB\n"
        "      --split-max-tensors N         write shards of at most N tensors\n"
        "      --only-shard K                write only shard K, counting from 1\n"
        "      --resume                      keep the files that this job has finished before\n"
        "      --set KEY=[TYPE:]VALUE        set a key; an unknown one needs a TYPE, such as str or u32[]\n"
        "      --set-file KEY=FILE           set a key to a file's text, such as a chat template\n"
        "      --remove PATTERN              remove the keys that match a shell pattern\n"
        "      --in-place                    change only the keys, of each file or folder that is named\n"
        "\n"
        "      --release FILE                write the outputs that FILE lists, each with its own options\n"
        "      --disk-budget SIZE            write them in passes of at most SIZE\n"
        "      --each COMMAND                run this on each verified output, with its paths as arguments\n"
        "      --score TEXT                  measure each output's KL divergence on this text\n"
        "      --score-tokens N              on only so many of its tokens, such as 32k\n"
        "      --score-context N             in windows of N tokens; 512 by default\n"
        "      --score-gpu-layers N          with only so many layers on the GPU\n"
        "      --manifest FILE               write JSON with every file's SHA-256 and tensor's error\n"
        "      --checksums FILE              write the outputs' SHA-256, as sha256sum does\n"
        "      --card FILE                   put a table of the outputs in a model card, such as README.md\n"
        "\n",
        stdout);

    fputs("For scripts that were written for ik_llama.cpp or llama-quantize:\n"
          "      --attn-q-type TYPE            the type of attn_q.weight\n"
          "      --attn-k-type TYPE            the type of attn_k.weight\n"
          "      --attn-v-type TYPE            the type of attn_v.weight\n"
          "      --attn-qkv-type TYPE          the type of attn_qkv.weight\n"
          "      --attn-output-type TYPE       the type of attn_output.weight\n"
          "      --ffn-gate-type TYPE          the type of ffn_gate\n"
          "      --ffn-down-type TYPE          the type of ffn_down\n"
          "      --ffn-up-type TYPE            the type of ffn_up\n"
          "      --ffn-gate-inp-type TYPE      the type of ffn_gate_inp.weight\n"
          "      --per-layer-token-embedding-type TYPE\n"
          "                                    the type of per_layer_token_embd.weight\n"
          "      --ignore-imatrix-rules        the same as --allow-no-imatrix\n"
          "      --max-buffer-size MIB         is not needed, since no tensor is ever held whole\n"
          "\n",
          stdout);

    int column = printf("Presets, in any case:");
    for (size_t i = 0; gk_preset_name(i); i++) {
        if (column + (int)strlen(gk_preset_name(i)) >= HELP_WIDTH)
            column = printf("\n ") - 1;
        column += printf(" %s", gk_preset_name(i));
    }
    fputs("\n\n"
          "Examples:\n"
          "  Quantize with an importance matrix, as llama-quantize does:\n"
          "    gguf-convert --imatrix imatrix.gguf model-BF16.gguf model-Q4_K_M.gguf Q4_K_M\n"
          "  Make the best model that fits in 11.5 GB:\n"
          "    gguf-convert --imatrix imatrix.gguf --target-size 11.5G -o small.gguf model-BF16.gguf\n"
          "  Write two presets from one read, and check them:\n"
          "    gguf-convert -t Q8_0,Q5_K_M --verify -o '{name}-{type}.gguf' model-BF16.gguf\n"
          "\n"
          "Exit status: 0 fine, 1 --verify or --score failed, 2 trouble. The manual is gguf-convert(1).\n",
          stdout);
}
