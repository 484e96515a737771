/* libggufkit: read, convert and verify GGUF models, on a GPU or on the CPU.
 *
 * A function that can fail returns 0 or a gk_status, and explains itself in its gk_error.
 * The library never prints, exits or aborts. Structures that it returns by pointer belong to the
 * object they came from, and may gain fields at their end. Every close and free takes NULL.
 *
 * Later versions only add to these headers. A structure that callers allocate never changes, so a new one
 * starts with its own size, or is opaque. Enums keep their numbers. libggufkit(3) has the policy. */
#ifndef GGUFKIT_H
#define GGUFKIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Each part uses those above it, so they are not to be sorted. */
/* clang-format off */
#include "ggufkit/base.h"
#include "ggufkit/model.h"
#include "ggufkit/adapter.h"
#include "ggufkit/device.h"
#include "ggufkit/convert.h"
#include "ggufkit/edit.h"
#include "ggufkit/export.h"
#include "ggufkit/engine.h"
#include "ggufkit/verify.h"
/* clang-format on */

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
