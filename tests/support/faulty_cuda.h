/* A CUDA runtime that fails on request. The linker's --wrap puts it before the real one. */
#ifndef TESTS_FAULTY_CUDA_H
#define TESTS_FAULTY_CUDA_H

#include <stdbool.h>
#include <stddef.h>

struct cuda_faults {
    long nth;      /* the call that fails, from 1; 0 for none */
    bool for_good; /* so do all after it, as on a GPU that is lost */
    size_t memory; /* that the GPU has free; 0 for all that it really has */
};

/* What it has seen since it was last given faults. */
struct cuda_tally {
    long calls;
    long held; /* memory, streams, events and graphs that were not given back */
    long streams;
};

void give_cuda_faults(struct cuda_faults faults);
struct cuda_tally cuda_tally(void);

#endif
