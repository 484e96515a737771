/* The decode kernels' bytes read plus written, as a share of what a device-to-device copy moves. */
#include "gpu.cuh"

/* Llama-3-8B's embedding table: far larger than the L2 cache. */
constexpr uint32_t ROWS = 128256, COLS = 4096;
constexpr size_t WEIGHTS = (size_t)ROWS * COLS;

/* Llama-3-8B's feed-forward matrix to F16, from each layout. Copies take turns, so that none is in the cache.
 */
static void time_layouts(uint8_t *in, uint8_t *out, uint32_t *refused, double ceiling)
{
    constexpr uint32_t MATRIX_ROWS = 14336, COPIES = 8;
    const gk_type *f16 = gk_type_by_name("F16");
    double shares[GK_TYPE_COUNT];
    size_t count = 0;

    printf("%u x %u to F16\n%-8s %7s %7s\n", MATRIX_ROWS, COLS, "", "rows", "tiles");
    for (size_t i = 0; gk_type_at(i); i++) {
        const gk_type *type = gk_type_at(i);

        if (type->block_weights == 1)
            continue;

        size_t bytes = MATRIX_ROWS * gk_row_bytes(type, COLS),
               out_bytes = MATRIX_ROWS * gk_row_bytes(f16, COLS);
        uint8_t *tiles = in + COPIES * bytes;
        auto share_of = [&](auto launch) {
            size_t turn = 0;
            return 100 * (double)(bytes + out_bytes) / ceiling /
                   seconds_of([&] { return launch(turn++ % COPIES); });
        };

        fill_rows(in, type, COPIES * MATRIX_ROWS, COLS);
        MUST(gk_launch_repack({ type, MATRIX_ROWS, COLS, COPIES, GK_LAYOUT_MMQ }, in, tiles, nullptr));

        double of_rows = share_of([&](size_t n) {
            return gk_launch_decode({ type, f16, MATRIX_ROWS, COLS, 1, nullptr, false, nullptr },
                                    in + n * bytes, out + n * out_bytes, refused, nullptr);
        });
        shares[count] = share_of([&](size_t n) {
            return gk_launch_decode_rows({ type, GK_LAYOUT_MMQ, MATRIX_ROWS, COLS, 1 }, tiles + n * bytes, {},
                                         MATRIX_ROWS, f16, out + n * out_bytes, refused, nullptr);
        });
        printf("%-8s %6.1f%% %6.1f%%\n", type->name, of_rows, shares[count++]);
    }

    double middle = median(shares, count);
    printf("tiles: median %.1f%% (target 80), worst %.1f%%, of %zu\n", middle, shares[0], count);
}

int main()
{
    const gk_type *targets[] = { gk_type_by_name("F16"), gk_type_by_name("BF16"), gk_type_by_name("F32") };
    uint8_t *in = device_bytes(WEIGHTS * sizeof(double)), *out = device_bytes(WEIGHTS * sizeof(float));
    uint32_t *refused = (uint32_t *)device_bytes(sizeof *refused), any_refused;
    double shares[256];
    size_t count = 0;

    print_gpu();
    MUST(cudaMemset(refused, 0, sizeof *refused));
    fill_rows(in, targets[2], ROWS, COLS);
    double ceiling = 2 * WEIGHTS * sizeof(float) / seconds_of([&] {
                         return cudaMemcpyAsync(out, in, WEIGHTS * sizeof(float), cudaMemcpyDeviceToDevice);
                     });
    printf("device copy: %.0f GB/s\n%-8s %14s %14s %14s\n", ceiling / 1e9, "GB/s", "to F16", "to BF16",
           "to F32");

    for (size_t i = 0; gk_type_at(i); i++) {
        const gk_type *from = gk_type_at(i);

        if (from->kind == GK_KIND_INTEGER)
            continue;
        fill_rows(in, from, ROWS, COLS);
        printf("%-8s", from->name);
        for (const gk_type *to : targets) {
            gk_task task = {};

            if (to == from) {
                printf(" %14s", "-");
                continue;
            }
            task.from = from, task.to = to, task.rows = ROWS, task.cols = COLS, task.factor = 1;
            double rate = (double)(ROWS * (gk_row_bytes(from, COLS) + gk_row_bytes(to, COLS))) /
                          seconds_of([&] { return gk_launch_decode(task, in, out, refused, nullptr); });
            shares[count++] = 100 * rate / ceiling;
            printf(" %7.0f %5.1f%%", rate / 1e9, 100 * rate / ceiling);
        }
        putchar('\n');
    }
    MUST(cudaMemcpy(&any_refused, refused, sizeof any_refused, cudaMemcpyDeviceToHost));
    if (any_refused)
        errx(1, "a kernel refused sound weights");

    double middle = median(shares, count);
    printf("median %.1f%% (target 90), worst %.1f%% (target 70), of %zu\n", middle, shares[0], count);
    time_layouts(in, out, refused, ceiling);
    return 0;
}
