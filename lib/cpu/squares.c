/* The one product that compensated rounding is made of. */
#include "codec/encode/lanes.h"
#include "cpu/kernels.h"

/* Eight sums under way keep the multipliers busy, and fit the registers of every instruction set. */
#define ROWS 4
#define WIDTH (2 * GK_LANES)

GK_CODEC void add_patch(struct gk_square *out, const struct gk_square *a, bool is_transposed,
                        const struct gk_square *b, int row, int col)
{
    gk_lane sums[ROWS][2];

    GK_UNROLL
    for (int n = 0; n < 2 * ROWS; n++)
        sums[n / 2][n % 2] = gk_load_across(&out->at[row + n / 2][col + n % 2 * GK_LANES]);
    GK_UNROLL_BY_4
    for (int k = 0; k < GK_STEP; k++) {
        GK_UNROLL
        for (int n = 0; n < 2 * ROWS; n++)
            sums[n / 2][n % 2] =
                gk_fma(gk_all(is_transposed ? a->at[k][row + n / 2] : a->at[row + n / 2][k]),
                       gk_load_across(&b->at[k][col + n % 2 * GK_LANES]), sums[n / 2][n % 2]);
    }
    GK_UNROLL
    for (int n = 0; n < 2 * ROWS; n++)
        gk_put_across(&out->at[row + n / 2][col + n % 2 * GK_LANES], sums[n / 2][n % 2]);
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
