/* The calls for engines refuse what no kernel could take, before they touch a GPU. */
#include <string.h>

#include "ggufkit.h"
#include "tap.h"

/* Nothing here is ever read or written. */
static _Alignas(16) char memory[5][16];

struct call {
    struct gk_queue queue;
    struct gk_matrix matrix;
    const void *weights;
    const char *activation_type;
    uint32_t batch;
    enum gk_kernel kernel;
};

static struct gk_error err;

static struct call sound(void)
{
    return (struct call){ { NULL, memory[0], SIZE_MAX },
                          { gk_type_by_name("Q4_K"), GK_LAYOUT_MMQ, 64, 512, 1 },
                          memory[1],
                          "F16",
                          3,
                          GK_KERNEL_AUTO };
}

static int multiply(struct call call)
{
    return gk_queue_multiply(&call.queue, &call.matrix, call.weights, gk_type_by_name(call.activation_type),
                             memory[2], call.batch, call.kernel, (float *)memory[3], &err);
}

static int encode(struct call call, uint32_t *refused)
{
    return gk_queue_encode(&call.queue, &call.matrix, memory[1], gk_type_by_name("F32"), memory[2], NULL,
                           GK_EFFORT_FAST, refused, &err);
}

static void expect(int status, enum gk_status wanted, const char *words, const char *what)
{
    if (!ok(status == (int)wanted && strstr(err.message, words), "refused: %s", what))
        diag("status %d: %s", status, err.message);
}

#define REFUSES(change, status, words)                  \
    do {                                                \
        struct call call = sound();                     \
        call.change;                                    \
        expect(multiply(call), status, words, #change); \
    } while (0)

static void test_products(void)
{
    REFUSES(matrix.type = NULL, GK_EUSAGE, "quantized type");
    REFUSES(matrix.type = gk_type_by_name("F16"), GK_EUSAGE, "quantized type");
    REFUSES(matrix.layout = 2, GK_EUSAGE, "a layout");
    REFUSES(matrix.cols = 288, GK_EUSAGE, "block size, 256");
    REFUSES(matrix.rows = 0, GK_EUSAGE, "must not be 0");
    REFUSES(batch = 0, GK_EUSAGE, "must not be 0");
    REFUSES(matrix.rows = (uint64_t)1 << 32, GK_ELIMIT, "limits");
    REFUSES(matrix.experts = (uint64_t)1 << 58, GK_ELIMIT, "limits");
    REFUSES(batch = UINT32_MAX, GK_ELIMIT, "limits");
    REFUSES(activation_type = "Q8_1", GK_EUSAGE, "F32, F16 or BF16");
    REFUSES(activation_type = "F64", GK_EUSAGE, "F32, F16 or BF16");
    REFUSES(kernel = GK_KERNEL_MMQ, GK_EUSAGE, "other layout");
    REFUSES(kernel = 99, GK_EUSAGE, "no such kernel");
    REFUSES(weights = NULL, GK_EUSAGE, "NULL");
    REFUSES(weights = memory[1] + 2, GK_EUSAGE, "multiple of 16");
#ifdef HAVE_CUDA
    REFUSES(queue.scratch_bytes = gk_multiply_scratch(&call.matrix, call.batch) - 1, GK_EUSAGE,
            "scratch has");
    REFUSES(queue.scratch = NULL, GK_EUSAGE, "scratch has 0");
#else
    expect(multiply(sound()), GK_EDEVICE, "no CUDA", "a sound call, in a build without CUDA");
#endif
}

static void test_operands(void)
{
    struct call call = sound();
    const struct gk_type *f32 = gk_type_by_name("F32"), *i32 = gk_type_by_name("I32");
    struct gk_linear linear = { sizeof linear, f32, f32, memory[2], NULL, memory[3], 1, GK_KERNEL_AUTO };
    struct gk_host host = { .size = sizeof host };

#define LINEAR() gk_queue_linear(&call.queue, &call.matrix, memory[1], &linear, &err)
#define ROUTE(type, ids, top_k) \
    gk_queue_experts(&call.queue, &call.matrix, memory[1], &linear, type, ids, top_k, &err)
    expect(ROUTE(i32, memory[4] + 4, 2), GK_EUSAGE, "multiple of 16", "ids that a GPU finds out of line");
#ifdef HAVE_CUDA
    call.queue.scratch_bytes = gk_experts_scratch(&call.matrix, 1, 2) - 1;
    expect(ROUTE(i32, memory[4], 2), GK_EUSAGE, "scratch has", "routing with too little scratch");
#endif

    call.queue.stream = gk_host_stream(&host);
    expect(ROUTE(f32, memory[4], 2), GK_EUSAGE, "I32 or I64", "ids that are not integers");
    expect(ROUTE(i32, NULL, 2), GK_EUSAGE, "NULL", "no ids");
    expect(ROUTE(i32, memory[4], 0), GK_EUSAGE, "at least one", "no expert for each vector");
    expect(ROUTE(i32, memory[4], UINT32_MAX), GK_ELIMIT, "limits", "too many experts for each vector");
    expect(ROUTE(i32, memory[4] + 2, 2), GK_EUSAGE, "size of its elements", "ids that are not aligned");
    host.instruction_set = "z80";
    expect(LINEAR(), GK_EDEVICE, "z80", "an unknown instruction set");
    host.size = 0;
    expect(LINEAR(), GK_EUSAGE, "gk_host has a size", "a host without its size");
    linear.out_type = NULL;
    expect(LINEAR(), GK_EUSAGE, "F32, F16 or BF16", "a product without a type");
    linear.size = 0;
    expect(LINEAR(), GK_EUSAGE, "gk_linear has a size", "operands without their size");
}

int main(void)
{
    struct call call = sound();
    uint32_t *refused = (uint32_t *)memory[4];

    test_products();
    test_operands();
    expect(gk_queue_repack(&call.queue, &call.matrix, memory[1], GK_LAYOUT_GGUF, memory[1], &err), GK_EUSAGE,
           "of its own", "repacking in place");
    expect(encode(call, NULL), GK_EUSAGE, "NULL", "encoding with nowhere to report a bad weight");
    call.matrix.cols = 65536 + 256;
    expect(encode(call, refused), GK_ELIMIT, "65536", "encoding rows that are too long");
    call.matrix.cols = 512;
    call.matrix.type = gk_type_by_name("IQ4_KT");
    expect(encode(call, refused), GK_EUNSUPPORTED, "IQ4_KT", "encoding a trellis type");
    return done_testing();
}
