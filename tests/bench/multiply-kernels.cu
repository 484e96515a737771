/* multiply-kernels [-k CONTENDER]... [-n BATCH]... [-t TYPE]... [-s ROWSxCOLS] [-p PLOT.SVG]
 * [LIBGGML-CUDA.SO] Microseconds a product, f32 in and out, with the activations' conversion. The plot is of
 * Q4_K. */
#include <string.h>
#include <unistd.h>

#include "contenders.cuh"
#include "plot.cuh"

constexpr size_t MOST_LISTED = 64;

/* Our kernels come first, under their own names. */
enum contender {
    GGUF = GK_KERNEL_AUTO,
    TILES = GK_KERNEL_TILE,
    GGML = GK_KERNELS,
    DECODED,
    CUBLAS,
    CONTENDERS
};

static const char *name_of(int who)
{
    return who == GGML      ? "ggml"
           : who == DECODED ? "decode+cublas"
           : who == CUBLAS  ? "cublas-f16"
                            : gk_kernel_name((gk_kernel)who);
}

/* By default, Llama-3-8B's feed-forward matrix. */
struct grid {
    const char *types[MOST_LISTED] = { "Q4_0", "Q5_1",  "Q8_0",   "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",
                                       "Q6_K", "IQ1_S", "IQ2_XS", "IQ3_S", "IQ4_XS", "MXFP4", "NVFP4" };
    uint32_t batches[MOST_LISTED] = { 1, 4, 8, 16, 32, 64, 128, 512, 4096 };
    uint32_t rows = 14336, cols = 4096;
    unsigned entered = 0; /* 1 << contender */
    const char *plot = nullptr;

    bool has(int who) const
    {
        return entered >> who & 1;
    }

    size_t batch_count() const
    {
        size_t count = 0;

        while (batches[count])
            count++;
        return count;
    }
};

using type_times = double[CONTENDERS][MOST_LISTED];

static int contender_named(const char *name)
{
    for (int who = 0; who < CONTENDERS; who++)
        if (strcmp(name, name_of(who)) == 0 && who != GGML)
            return who;
    errx(2, "there is no contender %s", name);
}

static grid read_options(int argc, char **argv)
{
    grid cells;
    size_t types = 0, batches = 0;

    for (int option; (option = getopt(argc, argv, "k:n:p:s:t:")) != -1;) {
        if (option == 'k') {
            cells.entered |= 1u << contender_named(optarg);
        } else if (option == 'p') {
            cells.plot = optarg;
        } else if (option == 'n' && atoi(optarg) > 0 && batches + 1 < MOST_LISTED) {
            cells.batches[batches++] = (uint32_t)atoi(optarg);
            cells.batches[batches] = 0;
        } else if (option == 't' && gk_type_by_name(optarg) && types + 1 < MOST_LISTED) {
            cells.types[types++] = optarg;
            cells.types[types] = nullptr;
        } else if (option != 's' || sscanf(optarg, "%ux%u", &cells.rows, &cells.cols) != 2) {
            errx(2, "usage: multiply-kernels [-k CONTENDER]... [-n BATCH]... [-t TYPE]... [-s ROWSxCOLS] [-p "
                    "PLOT.SVG] [LIBGGML-CUDA.SO]");
        }
    }
    if (!cells.entered)
        cells.entered = 1 << GGUF | 1 << TILES | 1 << GK_KERNEL_TILE_MMA | 1 << DECODED | 1 << CUBLAS;
    cells.entered |= (optind < argc) << GGML;
    return cells;
}

static void measure(const grid &cells, contenders &all, type_times times)
{
    for (size_t n = 0; cells.batches[n]; n++) {
        all.set_batch(cells.batches[n]);
        for (int who = 0; who < CONTENDERS; who++)
            times[who][n] = !cells.has(who)  ? 0
                            : who == GGML    ? all.time_ggml()
                            : who == DECODED ? all.time_decoding_for_cublas()
                            : who == CUBLAS  ? all.time_cublas()
                                             : all.time_kernel((gk_kernel)who);
    }
}

static void print_type(const grid &cells, const char *type, const type_times times, double reading)
{
    for (int who = 0; who < CONTENDERS; who++) {
        if (!cells.has(who))
            continue;
        printf("%-7s %7.1f %-13s", type, reading, name_of(who));
        for (size_t n = 0; cells.batches[n]; n++)
            printf(" %7.1f", times[who][n]);
        putchar('\n');
    }
}

static void plot_type(const grid &cells, const type_times times)
{
    const struct {
        int who;
        const char *name, *colour;
    } lines[] = { { GGML, "ggml", "#d55e00" },
                  { GGUF, "ggufkit, GGUF layout", "#e69f00" },
                  { DECODED, "dequantize, then cuBLAS", "#cc79a7" },
                  { CUBLAS, "cuBLAS on f16 weights", "#777777" },
                  { GK_KERNEL_TILE_MMA, "ggufkit, tiles, mma only", "#56b4e9" },
                  { TILES, "ggufkit, tiles", "#0050a0" } };
    char title[80];

    snprintf(title, sizeof title, "Microseconds a product: Q4_K, %u x %u", cells.rows, cells.cols);

    log_plot plot(cells.plot, title, "batch size", cells.batches, cells.batch_count());
    for (const auto &line : lines)
        if (cells.has(line.who))
            plot.add_line(line.name, line.colour, times[line.who]);
    plot.finish();
}

/* Of one contender's speed over another's. */
struct comparison {
    int ours, theirs;
    speedups all = {};

    void add(const grid &cells, const type_times times)
    {
        for (size_t n = 0; cells.batches[n] && cells.has(ours) && cells.has(theirs); n++)
            all.add(times[theirs][n] / times[ours][n]);
    }
};

int main(int argc, char **argv)
{
    grid cells = read_options(argc, argv);
    gk_product largest = { nullptr, gk_type_by_name("F32"), cells.rows, cells.cols, 0, 1, GK_KERNEL_AUTO };
    comparison comparisons[] = { { TILES, GGML },
                                 { TILES, GGUF },
                                 { TILES, DECODED },
                                 { TILES, GK_KERNEL_TILE_MMA },
                                 { GK_KERNEL_TILE_MMA, GGML },
                                 { GGUF, GGML } };

    setvbuf(stdout, nullptr, _IOLBF, 0);
    print_gpu();
    printf("%-7s %7s %-13s", "type", "reading", "batch:");
    for (const uint32_t *batch = cells.batches; *batch; batch++) {
        largest.batch = GK_MAX(largest.batch, *batch);
        printf(" %7u", *batch);
    }
    putchar('\n');

    contenders all(largest, cells.has(DECODED) || cells.has(CUBLAS));
    double memory_rate = all.memory_rate();
    if (cells.has(GGML))
        all.ggml.load(argv[optind]);
    for (const char *const *name = cells.types; *name; name++) {
        const gk_type *type = gk_type_by_name(*name);
        type_times times;

        all.set_type(type);
        measure(cells, all, times);
        print_type(cells, type->name, times, (double)all.weight_bytes() / memory_rate);
        if (cells.plot && gk_id_of(type) == GK_TYPE_Q4_K && cells.batch_count() > 1)
            plot_type(cells, times);
        for (comparison &pair : comparisons)
            pair.add(cells, times);
    }
    for (const comparison &pair : comparisons)
        pair.all.print(name_of(pair.ours), name_of(pair.theirs));
    return 0;
}
