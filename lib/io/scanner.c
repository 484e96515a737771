#include "io/scanner.h"

#include <assert.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

int gk_scan(struct gk_scanner *scanner, void *out, size_t size, struct gk_error *err)
{
    assert(size <= gk_scanner_left(scanner));
    for (size_t done = 0; done < size;) {
        if (scanner->next == scanner->filled) {
            scanner->next = 0;
            scanner->filled = GK_MIN(sizeof scanner->buffer, gk_scanner_left(scanner));
            GK_TRY(gk_read(&scanner->reader, scanner->input, scanner->position, scanner->buffer,
                           scanner->filled, err));
        }

        size_t piece = GK_MIN(size - done, scanner->filled - scanner->next);
        memcpy((uint8_t *)out + done, scanner->buffer + scanner->next, piece);
        scanner->next += piece;
        scanner->position += piece;
        done += piece;
    }
    return 0;
}
