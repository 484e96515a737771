#include "convert/naming.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/publish.h"

int gk_name_deliveries(struct gk_delivery *deliveries, size_t count, struct gk_earlier earlier,
                       const struct gk_stamps *stamps, unsigned flags, struct gk_error *err)
{
    size_t earlier_count = earlier.first ? (size_t)(earlier.end - earlier.first) : 0;
    struct gk_output **outputs = calloc(count + 1, sizeof(void *));
    struct gk_obsolete *obsolete = calloc(earlier_count + 1, sizeof *obsolete);
    struct gk_publication publication = { outputs, 0, obsolete, 0, flags & GK_CONVERT_SYNC };
    int status = outputs && obsolete ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < count; i++)
        if (gk_delivery_output(&deliveries[i]))
            outputs[publication.count++] = gk_delivery_output(&deliveries[i]);
    for (size_t i = 0; !status && i < earlier_count; i++)
        if (earlier.first[i].is_obsolete)
            obsolete[publication.obsolete_count++] =
                (struct gk_obsolete){ earlier.first[i].path, earlier.first[i].identity };
    if (!status)
        status = gk_publish(publication, err);
    for (size_t i = 0; !status && i < count; i++)
        if (deliveries[i].sink)
            gk_stamp_write(stamps, &deliveries[i]);
    free(outputs);
    free(obsolete);
    return status;
}
