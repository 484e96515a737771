/* multiply-kernels [-k KERNEL] [-n BATCH]... [-t TYPE]... [LIBGGML-CUDA.SO]
 * Microseconds a product, f32 in and out, with the activations' rounding. Given ggml, also its time / ours.
 */
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ggml_products.cuh"

/* Llama-3-8B's feed-forward matrix, in enough copies that the L2 cache holds none when its turn comes. */
constexpr uint32_t ROWS = 14336, COLS = 4096, COPIES = 16;
constexpr int RUNS = 9;
constexpr size_t MOST_LISTED = 64;

struct grid {
    const char *types[MOST_LISTED] = { "Q4_0", "Q5_1",  "Q8_0",   "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",
                                       "Q6_K", "IQ1_S", "IQ2_XS", "IQ3_S", "IQ4_XS", "MXFP4", "NVFP4" };
    uint32_t batches[MOST_LISTED] = { 1, 4, 8, 16, 32, 64, 128, 512, 4096 };
    gk_kernel kernel = GK_KERNEL_AUTO;
};

static double now()
{
    timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* QUEUE starts a graph of COPIES products. The host's clock serves both sides alike, and short graphs are
 * queued several at a time so that starting and waiting count for little. The first runs are warm-up. */
template <typename Queue> static double microseconds_of(uint32_t batch, Queue queue)
{
    int graphs = batch <= 128 ? 8 : 1;
    double times[3 + RUNS];

    for (double &time : times) {
        double start = now();

        for (int n = 0; n < graphs; n++)
            queue();
        MUST(cudaDeviceSynchronize());
        time = (now() - start) * 1e6 / (graphs * COPIES);
    }
    return median(times + 3, RUNS);
}

static double time_ours(const gk_product &product, const gk_product_buffers &first)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (size_t copy = 0; copy < COPIES; copy++) {
        gk_product_buffers buffers = first;

        buffers.weights += copy * ROWS * gk_row_bytes(product.type, COLS);
        buffers.out += copy * ROWS * product.batch;
        MUST(gk_launch_multiply(product, buffers, stream));
    }
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&ready, graph));

    double time = microseconds_of(product.batch, [&] { MUST(cudaGraphLaunch(ready, stream)); });
    MUST(cudaGraphExecDestroy(ready));
    MUST(cudaGraphDestroy(graph));
    MUST(cudaStreamDestroy(stream));
    return time;
}

/* The squared difference of the last vector's products, as a share of ours. */
static double disagreement(const gk_product &product, const float *ours, const float *theirs)
{
    static float a[ROWS], b[ROWS];
    size_t last = (size_t)(product.batch - 1) * ROWS;
    double error = 0, norm = 0;

    MUST(cudaMemcpy(a, ours + last, sizeof a, cudaMemcpyDeviceToHost));
    MUST(cudaMemcpy(b, theirs + last, sizeof b, cudaMemcpyDeviceToHost));
    for (uint32_t row = 0; row < ROWS; row++) {
        error += (double)(a[row] - b[row]) * (a[row] - b[row]);
        norm += (double)a[row] * a[row];
    }
    return error / norm;
}

static gk_kernel kernel_named(const char *name)
{
    const char *names[] = { "auto", "dmmv", "mmvq", "mmq", "mmq-dp4a" };

    for (size_t n = 0; n < GK_COUNT(names); n++)
        if (strcmp(name, names[n]) == 0)
            return (gk_kernel)n;
    errx(2, "there is no kernel %s", name);
}

static grid read_options(int argc, char **argv)
{
    grid cells;
    size_t types = 0, batches = 0;

    for (int option; (option = getopt(argc, argv, "k:n:t:")) != -1;) {
        if (option == 'k') {
            cells.kernel = kernel_named(optarg);
        } else if (option == 'n' && atoi(optarg) > 0 && batches + 1 < MOST_LISTED) {
            cells.batches[batches++] = (uint32_t)atoi(optarg);
            cells.batches[batches] = 0;
        } else if (option == 't' && gk_type_by_name(optarg) && types + 1 < MOST_LISTED) {
            cells.types[types++] = optarg;
            cells.types[types] = nullptr;
        } else {
            errx(2, "usage: multiply-kernels [-k KERNEL] [-n BATCH]... [-t TYPE]... [LIBGGML-CUDA.SO]");
        }
    }
    return cells;
}

struct summary {
    double log_sum = 0, worst = INFINITY;
    unsigned cells = 0;
};

static void measure(const gk_product &product, const gk_product_buffers &buffers, ggml_products *peer,
                    summary *all)
{
    double ours = time_ours(product, buffers);

    printf(" %7.1f", ours);
    if (!peer)
        return;
    peer->prepare<COPIES>(product, buffers);

    double ratio = microseconds_of(product.batch, [&] { peer->queue(); }) / ours;
    double apart = disagreement(product, buffers.out, peer->out());
    peer->release();
    printf(" %4.2fx", ratio);
    /* ggml's GPU kernels read the spare bit of NVFP4's scales as a sign, and these weights are random bits.
     */
    if (!(apart < 2e-3) && gk_id_of(product.type) != GK_TYPE_NVFP4)
        warnx("%s, batch %u: the products differ from ggml's by %.1e", product.type->name, product.batch,
              apart);
    all->log_sum += log(ratio);
    all->worst = fmin(all->worst, ratio);
    all->cells++;
}

int main(int argc, char **argv)
{
    grid cells = read_options(argc, argv);
    gk_product product = { nullptr, gk_type_by_name("F32"), ROWS, COLS, 0, 1, cells.kernel };
    ggml_products ggml, *peer = optind < argc ? ggml.load(argv[optind]) : nullptr;
    summary all;

    setvbuf(stdout, nullptr, _IOLBF, 0);
    print_gpu();
    printf("%-7s", "batch");
    for (const uint32_t *batch = cells.batches; *batch; batch++) {
        product.batch = GK_MAX(product.batch, *batch);
        printf(peer ? " %7u      " : " %7u", *batch);
    }

    /* No quantized type takes two bytes a weight. */
    uint8_t *weights = device_bytes((size_t)COPIES * ROWS * COLS * 2);
    uint8_t *activations = device_bytes((size_t)product.batch * COLS * sizeof(float));
    gk_product_buffers buffers = {
        weights, activations, (float *)device_bytes((size_t)COPIES * product.batch * ROWS * sizeof(float)),
        device_bytes(gk_multiply_scratch_bytes(product))
    };

    fill_rows(activations, product.activation_type, product.batch, COLS);
    for (const char *const *name = cells.types; *name; name++) {
        product.type = gk_type_by_name(*name);
        fill_rows(weights, product.type, COPIES * ROWS, COLS);
        printf("\n%-7s", product.type->name);
        for (const uint32_t *batch = cells.batches; *batch; batch++) {
            product.batch = *batch;
            measure(product, buffers, peer, &all);
        }
    }
    putchar('\n');
    if (peer)
        printf("geometric mean %.2fx ggml (target 1.0), worst %.2fx (target 0.7), of %u\n",
               exp(all.log_sum / all.cells), all.worst, all.cells);
    return 0;
}
