#include "io/zstd_writer.h"

#include <stdlib.h>
#include <zstd.h>

#include "base/error.h"
#include "base/util.h"

#define PACKED_BYTES (1 << 20)
#define WORKERS 4

static int check(size_t result, const struct gk_tail *tail, struct gk_error *err)
{
    return ZSTD_isError(result)
               ? gk_fail(err, GK_ESYSTEM, "%s: cannot compress: %s", tail->path, ZSTD_getErrorName(result))
               : 0;
}

static int begin(struct gk_zstd_writer *writer, const struct gk_tail *tail, struct gk_error *err)
{
    *writer = (struct gk_zstd_writer){ ZSTD_createCCtx(), malloc(PACKED_BYTES) };
    if (!writer->context || !writer->packed)
        return gk_fail_memory(err);
    GK_TRY(check(ZSTD_CCtx_setParameter(writer->context, ZSTD_c_compressionLevel, 1), tail, err));
    GK_TRY(check(ZSTD_CCtx_setParameter(writer->context, ZSTD_c_checksumFlag, 1), tail, err));

    /* Before 1.5, the shared library was built without threads. */
    int workers = GK_MIN(WORKERS, ZSTD_cParam_getBounds(ZSTD_c_nbWorkers).upperBound);
    return check(ZSTD_CCtx_setParameter(writer->context, ZSTD_c_nbWorkers, workers), tail, err);
}

static int compress(struct gk_zstd_writer *writer, ZSTD_inBuffer input, ZSTD_EndDirective step,
                    struct gk_tail *tail, struct gk_error *err)
{
    size_t pending;

    if (!writer->context)
        GK_TRY(begin(writer, tail, err));
    do {
        ZSTD_outBuffer output = { writer->packed, PACKED_BYTES, 0 };

        pending = ZSTD_compressStream2(writer->context, &output, &input, step);
        GK_TRY(check(pending, tail, err));
        GK_TRY(gk_tail_append(tail, output.dst, output.pos, err));
    } while (step == ZSTD_e_end ? pending : input.pos < input.size);
    return 0;
}

int gk_zstd_add(struct gk_zstd_writer *writer, const void *bytes, size_t size, struct gk_tail *tail,
                struct gk_error *err)
{
    return compress(writer, (ZSTD_inBuffer){ bytes, size, 0 }, ZSTD_e_continue, tail, err);
}

int gk_zstd_end(struct gk_zstd_writer *writer, struct gk_tail *tail, struct gk_error *err)
{
    return compress(writer, (ZSTD_inBuffer){ 0 }, ZSTD_e_end, tail, err);
}

void gk_zstd_free(struct gk_zstd_writer *writer)
{
    ZSTD_freeCCtx(writer->context);
    free(writer->packed);
    *writer = (struct gk_zstd_writer){ 0 };
}
