/* encode-kernels [LIBGGML]
 * The encoders' speed on a matrix of f32 that is already on the device, with an importance matrix. Given
 * ggml's or ik_llama.cpp's library, it takes that one's types, and times its quantizer on every core, on rows
 * in the cache. TYPES picks some types. */
#include "gpu.cuh"
#include "peer.h"

constexpr uint32_t ROWS = 14336, COLS = 4096, PEER_ROWS = 16;
constexpr size_t WEIGHTS = (size_t)ROWS * COLS;

int main(int argc, char **argv)
{
    const gk_type *f32 = gk_type_by_name("F32");
    uint8_t *weights = device_bytes(WEIGHTS * sizeof(float)),
            *importance = device_bytes(COLS * sizeof(float)), *book = device_bytes(sizeof(gk_trellis_book));
    gk_encode_buffers buffers = {
        (float *)weights,          (float *)importance,     device_bytes(gk_encode_scratch_bytes(WEIGHTS)),
        device_bytes(2 * WEIGHTS), (gk_trellis_book *)book, (float *)device_bytes(WEIGHTS * sizeof(float))
    };
    peer other = argc > 1 ? peer_open(argv[1]) : peer{};
    static float columns[COLS], some_rows[PEER_ROWS * COLS];
    uint64_t seed = 1;

    for (float &column : columns)
        column = synth_importance(&seed);
    MUST(cudaMemcpy(importance, columns, sizeof columns, cudaMemcpyHostToDevice));
    fill_rows(weights, f32, ROWS, COLS);
    MUST(cudaMemcpy(some_rows, weights, sizeof some_rows, cudaMemcpyDeviceToHost));

    print_gpu();
    printf("%-12s %8s %8s %8s%s\n", "G weights/s", "fast", "default", "max",
           argc > 1 ? "     peer  speed-up" : "");
    for (size_t i = 0; gk_type_at(i); i++) {
        const gk_type *type = gk_type_at(i);
        double rates[GK_EFFORT_MAX + 1];

        if (argc > 1 ? type->kind != other.kind : type->block_weights == 1)
            continue;
        if (!is_picked(type))
            continue;
        if (gk_trellis_of(gk_id_of(type)).width)
            MUST(cudaMemcpy(book, gk_trellis_book_of(gk_id_of(type)), sizeof(gk_trellis_book),
                            cudaMemcpyHostToDevice));
        printf("%-12s", type->name);
        for (int effort = GK_EFFORT_FAST; effort <= GK_EFFORT_MAX; effort++) {
            gk_encoding encoding = gk_encoding_of(gk_id_of(type), (gk_effort)effort);
            gk_task task = { f32, type, ROWS, COLS, 1, &encoding, true, nullptr };

            rates[effort] = WEIGHTS / seconds_of<5>([&] { return gk_launch_encode(task, buffers, nullptr); });
            printf(" %8.2f", rates[effort] / 1e9);
        }
        if (argc > 1) {
            double theirs = peer_rate(&other, type, some_rows, columns, PEER_ROWS, COLS, 0.5);

            printf(" %8.4f %8.1fx", theirs / 1e9, rates[GK_EFFORT_DEFAULT] / theirs);
        }
        putchar('\n');
    }
    return 0;
}
