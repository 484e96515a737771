/* experts-kernels [-t TYPE]... [LIBGGML-CUDA.SO]
 * Microseconds a routed product, f32 in and out, with the sorting of routes and the activations' conversion.
 */
#include <initializer_list>
#include <unistd.h>

#include "ggml_products.cuh"

static const struct stack {
    const char *name;
    uint32_t rows, cols, experts, top_k;
    bool is_second; /* each route then has a vector of its own */
} stacks[] = { { "Qwen3-30B-A3B up", 768, 2048, 128, 8, false },
               { "Qwen3-30B-A3B down", 2048, 768, 128, 8, true },
               { "Mixtral up", 14336, 4096, 8, 2, false },
               { "Mixtral down", 4096, 14336, 8, 2, true } };

static const uint32_t token_counts[] = { 1, 4, 16, 64, 256, 1024, 4096 };
constexpr uint32_t MOST_TOKENS = 4096;

/* A token's experts all differ. When routing is skewed, the nth expert is drawn in proportion to 1 / n. */
static void draw_experts(const stack &stack, bool skewed, uint64_t *seed, int32_t *ids)
{
    for (uint32_t k = 0; k < stack.top_k;) {
        ids[k] = (int32_t)(synth_next(seed) % stack.experts);

        bool kept = !skewed || synth_uniform(seed) * (float)(ids[k] + 1) < 1;
        for (uint32_t earlier = 0; earlier < k; earlier++)
            kept &= ids[earlier] != ids[k];
        k += kept;
    }
}

class routed_products
{
    const stack &shape;
    gpu_product product;
    size_t bytes, copies;
    cudaStream_t stream;
    uint8_t *rows, *tiles, *activations, *ids;
    float *out, *reference;

    /* A time counts for nothing if the last token's products are not dmmv's. */
    void check(const char *name, const float *found) const
    {
        size_t count = (size_t)shape.top_k * shape.rows;
        double error =
            squared_error_of(found + (size_t)product.output_vectors() * shape.rows - count, reference, count);

        if (!(error < MOST_SQUARED_ERROR))
            warnx("%s, %s: the products of %s are off by %.1e", shape.name, product.type->name, name, error);
    }

    gpu_product copy_of_product(size_t copy, gk_kernel kernel) const
    {
        gpu_product own = product;

        own.kernel = kernel;
        own.weights = (gk_takes_tiles(kernel) ? tiles : rows) + copy * bytes;
        own.ids.ids = (const int32_t *)ids + copy * product.output_vectors();
        return own;
    }

  public:
    routed_products(const stack &stack, const gk_type *type)
        : shape(stack),
          product({ type, gk_type_by_name("F32"), stack.rows, stack.cols, 1, stack.experts, GK_KERNEL_AUTO }),
          bytes(gk_row_bytes(type, stack.cols) * stack.rows * stack.experts),
          copies(copies_for(bytes / stack.experts * stack.top_k, 8))
    {
        size_t routes = MOST_TOKENS * stack.top_k;

        MUST(cudaStreamCreate(&stream));
        product.weights = rows = device_bytes(copies * bytes);
        tiles = device_bytes(copies * bytes);
        product.activations = activations = device_bytes(routes * stack.cols * sizeof(float));
        ids = device_bytes(copies * routes * sizeof(int32_t));
        product.ids = { ids, false, stack.experts };
        product.out = out = (float *)device_bytes(routes * stack.rows * sizeof(float));
        reference = (float *)device_bytes(stack.top_k * stack.rows * sizeof(float));

        /* Rows repeat after 256, so the experts are told apart by starting each a row later. */
        fill_rows(tiles, type, stack.rows + stack.experts, stack.cols);
        for (size_t n = 0; n < copies * stack.experts; n++)
            MUST(cudaMemcpyAsync(rows + n * (bytes / stack.experts),
                                 tiles + n % stack.experts * gk_row_bytes(type, stack.cols),
                                 bytes / stack.experts, cudaMemcpyDeviceToDevice));
        fill_rows(activations, product.activation_type, routes, stack.cols);
        MUST(gk_launch_repack(
            { type, stack.rows, stack.cols, (uint32_t)copies * stack.experts, GK_LAYOUT_MMQ }, rows, tiles,
            stream));
    }

    ~routed_products()
    {
        for (void *memory : { (void *)rows, (void *)tiles, (void *)activations, (void *)ids, (void *)out,
                              (void *)reference })
            MUST(cudaFree(memory));
        MUST(cudaStreamDestroy(stream));
    }

    void route(uint32_t tokens, bool skewed)
    {
        size_t count = copies * tokens * shape.top_k;
        int32_t *drawn = (int32_t *)malloc(count * sizeof *drawn);
        uint64_t seed = tokens;

        if (!drawn)
            err(2, NULL);
        for (size_t at = 0; at < count; at += shape.top_k)
            draw_experts(shape, skewed, &seed, drawn + at);
        MUST(cudaMemcpy(ids, drawn, count * sizeof *drawn, cudaMemcpyHostToDevice));
        free(drawn);
        product.top_k = shape.is_second ? 1 : shape.top_k;
        product.batch = tokens * shape.top_k / product.top_k;

        gpu_product last = copy_of_product(copies - 1, GK_KERNEL_DMMV);
        last.batch = shape.top_k / product.top_k;
        last.activations += sizeof(float) * (product.batch - last.batch) * shape.cols;
        last.ids.ids = (const int32_t *)ids + count - shape.top_k;
        last.out = reference;
        MUST(gk_launch_multiply(last, stream));
    }

    double time_kernel(gk_kernel kernel)
    {
        product.scratch = device_bytes(gk_multiply_scratch_bytes(copy_of_product(0, kernel)));
        MUST(cudaMemset(out, 0xff, sizeof(float) * product.output_vectors() * shape.rows));

        double time = microseconds_in_graph(stream, copies, [&](size_t copy) {
            MUST(gk_launch_multiply(copy_of_product(copy, kernel), stream));
        });
        check(gk_kernel_name(kernel), out);
        MUST(cudaFree(product.scratch));
        return time;
    }

    double time_ggml(ggml_products &ggml) const
    {
        ggml.prepare(product, copies, shape.top_k);

        double time = microseconds_of(copies, [&] { ggml.queue(); });
        check("ggml", ggml.out());
        ggml.release();
        return time;
    }
};

struct verdicts {
    speedups of_tiles, of_rows;
};

static void measure(const stack &stack, const gk_type *type, ggml_products *ggml, verdicts *all)
{
    routed_products products(stack, type);

    for (bool skewed : { false, true }) {
        printf("%-6s %-18s %-6s", type->name, stack.name, skewed ? "skewed" : "even");
        for (uint32_t tokens : token_counts) {
            products.route(tokens, skewed);

            double tiles = products.time_kernel(GK_KERNEL_TILE), rows = products.time_kernel(GK_KERNEL_AUTO);
            double theirs = ggml ? products.time_ggml(*ggml) : 0;
            printf(" | %.1f %.1f %.1f", tiles, rows, theirs);
            if (ggml) {
                all->of_tiles.add(theirs / tiles);
                all->of_rows.add(theirs / rows);
            }
        }
        putchar('\n');
    }
}

int main(int argc, char **argv)
{
    const gk_type *types[GK_TYPE_COUNT] = { gk_type_by_name("Q4_K") };
    size_t count = 0;
    ggml_products ggml;
    verdicts all;

    for (int option; (option = getopt(argc, argv, "t:")) != -1;)
        if (option != 't' || count == GK_TYPE_COUNT || !(types[count++] = gk_type_by_name(optarg)))
            errx(2, "usage: experts-kernels [-t TYPE]... [LIBGGML-CUDA.SO]");
    setvbuf(stdout, nullptr, _IOLBF, 0);
    print_gpu();
    if (optind < argc)
        ggml.load(argv[optind]);
    printf("Tiles, the GGUF layout and ggml, for so many tokens:");
    for (uint32_t tokens : token_counts)
        printf(" %u", tokens);
    putchar('\n');
    for (size_t n = 0; n < GK_MAX(count, 1); n++)
        for (const stack &stack : stacks)
            measure(stack, types[n], optind < argc ? &ggml : nullptr, &all);
    all.of_tiles.print("tiles", "ggml");
    all.of_rows.print("the GGUF layout", "ggml");
    return 0;
}
