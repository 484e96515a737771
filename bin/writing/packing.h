/* Sharing outputs out among passes over the model. */
#ifndef WRITING_PACKING_H
#define WRITING_PACKING_H

#include <stddef.h>
#include <stdint.h>

struct load {
    uint64_t bytes;
    size_t *pass;
};

/* Gives each load one of as few passes as can be found, numbered on from EARLIER, and returns the last
 * number. No load may exceed the budget. It reorders LOADS. */
size_t pack_loads(struct load *loads, size_t count, uint64_t budget, size_t earlier);

#endif
