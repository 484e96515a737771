/* Ids of experts or of rows, as an engine has them on the device. */
#ifndef GK_CUDA_IDS_CUH
#define GK_CUDA_IDS_CUH

#include <stdint.h>

constexpr uint32_t NO_ID = UINT32_MAX;

struct id_list {
    const void *ids; /* null stands for 0, 1, 2 and so on */
    bool are_64_bits;
    uint32_t limit;

    /* NO_ID for one that is negative, or not below the limit. */
    __device__ __forceinline__ uint32_t at(uint32_t index) const
    {
        if (!ids)
            return index;

        uint64_t id = are_64_bits ? ((const uint64_t *)ids)[index] : ((const uint32_t *)ids)[index];
        return id < limit ? (uint32_t)id : NO_ID;
    }
};

#endif
