/* A ring of stages in shared memory. Producer warps fill them with bulk copies, and consumer warps use them.
 * A stage has two barriers: "full" counts the producers' threads and their bytes, and "empty" the consumers.
 * For sm_90. */
#ifndef GK_CUDA_TILED_RING_CUH
#define GK_CUDA_TILED_RING_CUH

#include "multiply/instructions.cuh"
#include "tiled/job.cuh"

struct ring_barriers {
    uint64_t full[MOST_STAGES], empty[MOST_STAGES];

    __device__ __forceinline__ void set_up(unsigned stage, unsigned producers, unsigned consumers)
    {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(full + stage)), "r"(producers)
                     : "memory");
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(empty + stage)), "r"(consumers)
                     : "memory");
    }
};

/* Neither the copy engine nor wgmma sees ordinary writes to shared memory in order without this. */
__device__ __forceinline__ void publish_writes()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* A producer's or a consumer's place in a ring. */
class ring_cursor
{
    uint32_t barriers, stages, phase = 0, previous = 0;

    __device__ __forceinline__ uint32_t full() const
    {
        return barriers + stage * sizeof(uint64_t);
    }

    static __device__ __forceinline__ void await(uint32_t barrier, uint32_t parity)
    {
        asm volatile("{ .reg .pred done;\n"
                     "again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
                     "@!done bra again; }" ::"r"(barrier),
                     "r"(parity)
                     : "memory");
    }

    /* A branch would end the compiler's run of wgmma instructions. */
    static __device__ __forceinline__ void arrive(uint32_t barrier, bool wanted)
    {
        asm volatile("{ .reg .pred wanted;\n"
                     "setp.ne.u32 wanted, %1, 0;\n"
                     "@wanted mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(barrier),
                     "r"((uint32_t)wanted)
                     : "memory");
    }

  public:
    uint32_t stage = 0;

    __device__ __forceinline__ ring_cursor(uint32_t ring, uint32_t count) : barriers(ring), stages(count)
    {
    }

    __device__ __forceinline__ void advance()
    {
        previous = full();
        if (++stage == stages) {
            stage = 0;
            phase ^= 1;
        }
    }

    /* A new barrier passes for one whose odd phase has just ended, so the first phase does not wait. */
    __device__ __forceinline__ void await_empty() const
    {
        await(full() + offsetof(ring_barriers, empty), phase ^ 1);
    }

    /* What is read only once had better leave the L2 cache first, and spare what has been prefetched. */
    __device__ __forceinline__ void copy(void *to, const void *from, uint32_t bytes, bool read_once) const
    {
#define BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
#define OPERANDS "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(full())
        asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(full()), "r"(bytes) : "memory");
        if (read_once)
            asm volatile("{ .reg .b64 first_out;\n"
                         "createpolicy.fractional.L2::evict_first.b64 first_out;\n" BULK_COPY
                         ".L2::cache_hint [%0], [%1], %2, [%3], first_out; }" ::OPERANDS
                         : "memory");
        else
            asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::OPERANDS : "memory");
#undef OPERANDS
#undef BULK_COPY
    }

    __device__ __forceinline__ void end_filling() const
    {
        arrive(full(), true);
    }

    __device__ __forceinline__ void await_full() const
    {
        await(full(), phase);
    }

    /* Of the stage that it had last, if WANTED. */
    __device__ __forceinline__ void release_previous(bool wanted) const
    {
        arrive(previous + offsetof(ring_barriers, empty), wanted);
    }
};

#endif
