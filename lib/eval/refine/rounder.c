#include "eval/refine/rounder.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "eval/compute.h"

int gk_rounder_open(struct gk_rounder *rounder, struct gk_error *err)
{
    void *mapped = mmap(NULL, GK_EXCHANGED_WEIGHTS * sizeof(float), PROT_READ | PROT_WRITE, MAP_SHARED,
                        STDOUT_FILENO, 0);

    *rounder = (struct gk_rounder){ STDIN_FILENO, mapped };
    return mapped == MAP_FAILED ? gk_fail_errno(err, "cannot share memory with gguf-convert") : 0;
}

static bool tell(const struct gk_rounder *rounder, const struct gk_refiner_message *message)
{
    return TEMP_FAILURE_RETRY(send(rounder->socket, message, sizeof *message, MSG_NOSIGNAL)) > 0;
}

static int ask(const struct gk_rounder *rounder, const struct ggml_tensor *weight,
               struct gk_refiner_message *message, enum gk_rounding_state *out, struct gk_error *err)
{
    struct gk_text name = gk_weight_name(weight);

    snprintf(message->tensor, sizeof message->tensor, "%.*s", (int)name.size, name.bytes);
    if (!tell(rounder, message) ||
        TEMP_FAILURE_RETRY(recv(rounder->socket, out, sizeof *out, 0)) != sizeof *out)
        return gk_fail(err, GK_ECANCELLED, "gguf-convert has ended");
    return 0;
}

int gk_ask_state(const struct gk_rounder *rounder, const struct ggml_tensor *weight,
                 enum gk_rounding_state *out, struct gk_error *err)
{
    return ask(rounder, weight, &(struct gk_refiner_message){ .topic = GK_ASKS_STATE }, out, err);
}

int64_t gk_rows_to_ask(const struct ggml_tensor *weight)
{
    return GK_MIN(weight->ne[1], (int64_t)GK_EXCHANGED_WEIGHTS / weight->ne[0]);
}

int gk_ask_errors(const struct gk_rounder *rounder, const struct ggml_tensor *weight, int64_t first_row,
                  int64_t rows, float share, struct gk_error *err)
{
    struct gk_refiner_message message = {
        .topic = GK_ASKS_ERRORS, .first_row = (uint64_t)first_row, .rows = (uint64_t)rows, .share = share
    };

    return ask(rounder, weight, &message, &(enum gk_rounding_state){ GK_STAYS_EXACT }, err);
}

void gk_tell_result(const struct gk_rounder *rounder, const struct gk_error *result)
{
    tell(rounder, &(struct gk_refiner_message){ .topic = GK_HAS_ENDED, .result = *result });
}
