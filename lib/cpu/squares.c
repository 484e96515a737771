/* The one product that compensated rounding is made of. */
#include "codec/encode/lanes.h"
#include "cpu/kernels.h"

/* Eight sums under way keep the multipliers busy, and fit the registers of every instruction set. Arm's
 * larger cores have four multipliers, which take sixteen. */
#define ROWS 4
#ifdef GK_NEON
#define SUMS 4 /* in a row */
#else
#define SUMS 2
#endif
#define WIDTH (SUMS * GK_LANES)

GK_CODEC void add_patch(struct gk_square *out, const struct gk_square *a, bool is_transposed,
                        const struct gk_square *b, int row, int col)
{
    gk_lane sums[ROWS][SUMS];

    GK_UNROLL
    for (int n = 0; n < SUMS * ROWS; n++)
        sums[n / SUMS][n % SUMS] = gk_load_across(&out->at[row + n / SUMS][col + n % SUMS * GK_LANES]);
    GK_UNROLL_BY_4
    for (int k = 0; k < GK_STEP; k++) {
        GK_UNROLL
        for (int n = 0; n < SUMS * ROWS; n++)
            sums[n / SUMS][n % SUMS] =
                gk_fma(gk_all(is_transposed ? a->at[k][row + n / SUMS] : a->at[row + n / SUMS][k]),
                       gk_load_across(&b->at[k][col + n % SUMS * GK_LANES]), sums[n / SUMS][n % SUMS]);
    }
    GK_UNROLL
    for (int n = 0; n < SUMS * ROWS; n++)
        gk_put_across(&out->at[row + n / SUMS][col + n % SUMS * GK_LANES], sums[n / SUMS][n % SUMS]);
}

void GK_FOR_THIS_ISA(gk_add_product)(struct gk_square *out, const struct gk_square *a, bool is_transposed,
                                     const struct gk_square *b)
{
    for (int row = 0; row < GK_STEP; row += ROWS) {
        for (int col = 0; col < GK_STEP; col += WIDTH) {
            if (is_transposed)
                add_patch(out, a, true, b, row, col);
            else
                add_patch(out, a, false, b, row, col);
        }
    }
}
