#include "writing/exporting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/format.h"
#include "common/json.h"
#include "common/model_list.h"
#include "common/progress.h"
#include "common/tool.h"
#include "writing/passes.h"

struct exporting {
    const struct writing *writing;
    const char *type;
    struct gk_export *folder;
    struct gk_device *device;
    bool decodes;
    uint64_t bytes;
    size_t files, tensors;
    double seconds;
};

bool names_folder(const char *output)
{
    return output && *output && output[strlen(output) - 1] == '/';
}

static void print_export_json(const struct exporting *job)
{
    json_t *object = allocated(json_pack("{ss sb sf}", "device", gk_device_name(job->device), "dry_run",
                                         job->writing->dry_run, "seconds", job->seconds));
    json_t *warnings = json_array(), *outputs = json_array();
    const struct gk_exported_file *file;

    for (size_t i = 0; gk_export_warning(job->folder, i); i++)
        append_element(warnings, json_string(gk_export_warning(job->folder, i)));
    for (size_t i = 0; (file = gk_export_file(job->folder, i)); i++) {
        char *path = new_string("%s%s", job->writing->output, file->name);

        append_element(outputs,
                       json_pack("{so so so}", "path", text_json(text_of(path)), "bytes",
                                 count_json(file->bytes), "tensor_count", count_json(file->tensor_count)));
        free(path);
    }
    set_field(object, "class", json_string(gk_export_class(job->folder)));
    set_field(object, "type", json_string(job->type));
    set_field(object, "warnings", warnings);
    set_field(object, "outputs", outputs);
    print_json(object);
}

static void print_export_summary(const struct exporting *job)
{
    const struct gk_exported_file *file;

    for (size_t i = 0; job->writing->dry_run && (file = gk_export_file(job->folder, i)); i++) {
        printf("%12s  ", format_bytes(file->bytes).text);
        print_text(text_of(file->name), 0);
        putchar('\n');
    }
    print_text(text_of(job->writing->output), 0);
    printf(": %s, %s, %zu tensors, %zu files, %s (%" PRIu64 " bytes), ", gk_export_class(job->folder),
           job->type, job->tensors, job->files, format_bytes(job->bytes).text, job->bytes);
    if (job->writing->dry_run)
        puts("not written");
    else
        printf("written in %.2f s\n", job->seconds);
}

static int carry_out(struct exporting *job, bool is_strict, struct gk_error *err)
{
    const struct gk_exported_file *file;
    const char *warning;
    struct progress progress;

    for (size_t i = 0; (warning = gk_export_warning(job->folder, i)); i++) {
        if (is_strict)
            return fail(err, GK_EUSAGE, "%s (an error under --strict)", warning);
        complain("warning: %s", warning);
    }
    for (; (file = gk_export_file(job->folder, job->files)); job->files++) {
        job->bytes += file->bytes;
        job->tensors += file->tensor_count;
    }

    int status = (job->decodes ? open_device : open_copying_device)(&job->device, err);
    if (status || job->writing->dry_run)
        return status;
    allow_many_files();
    progress_begin(&progress, job->device, job->writing->verb, job->bytes);
    status = gk_export_write(job->folder, job->device, job->writing->flags, err);
    job->seconds = progress_end(&progress);
    return status;
}

int export_model(const struct gk_model *model, const struct gk_export_options *options,
                 const struct writing *writing, bool is_strict, struct gk_error *err)
{
    struct exporting job = { .writing = writing,
                             .type = gk_preset_short_name(options->type),
                             .decodes = is_quantized(model) };

    /* Writing a tokenizer takes about as long as starting a GPU. */
    if (job.decodes)
        start_device();

    int status = gk_export_create(model, writing->output, options, &job.folder, err) ||
                 carry_out(&job, is_strict, err);

    if (!status && tool.json)
        print_export_json(&job);
    else if (!status && (writing->dry_run || !tool.quiet))
        print_export_summary(&job);
    gk_device_close(job.device);
    gk_export_free(job.folder);
    return status ? EXIT_TROUBLE : EXIT_FINE;
}
