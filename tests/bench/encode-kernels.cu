/* The encoders' speed on a matrix of f32 that is already on the device, with an importance matrix. */
#include "gpu.cuh"

constexpr uint32_t ROWS = 14336, COLS = 4096;
constexpr size_t WEIGHTS = (size_t)ROWS * COLS;

int main()
{
    const gk_type *f32 = gk_type_by_name("F32");
    uint8_t *weights = device_bytes(WEIGHTS * sizeof(float)),
            *importance = device_bytes(COLS * sizeof(float));
    gk_encode_buffers buffers = { (float *)weights, (float *)importance,
                                  device_bytes(gk_encode_scratch_bytes(WEIGHTS)), device_bytes(2 * WEIGHTS) };
    float columns[COLS];
    uint64_t seed = 1;

    for (float &column : columns)
        column = synth_importance(&seed);
    MUST(cudaMemcpy(importance, columns, sizeof columns, cudaMemcpyHostToDevice));
    fill_rows(weights, f32, ROWS, COLS);

    print_gpu();
    printf("%-12s %8s %8s %8s\n", "G weights/s", "fast", "default", "max");
    for (size_t i = 0; gk_type_at(i); i++) {
        const gk_type *type = gk_type_at(i);

        if (type->kind != GK_KIND_MAINLINE)
            continue;
        printf("%-12s", type->name);
        for (int effort = GK_EFFORT_FAST; effort <= GK_EFFORT_MAX; effort++) {
            gk_encoding encoding = gk_encoding_of(gk_id_of(type), (gk_effort)effort);
            gk_task task = { f32, type, ROWS, COLS, 1, &encoding, true };

            printf(" %8.2f",
                   WEIGHTS / seconds_of<5>([&] { return gk_launch_encode(task, buffers, nullptr); }) / 1e9);
        }
        putchar('\n');
    }
    return 0;
}
