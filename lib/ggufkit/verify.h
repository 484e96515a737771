/* Checking a model. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_VERIFY_H
#define GGUFKIT_VERIFY_H

/* Verification. gguf-verify(1) defines the checks and the figures. */

struct gk_criteria;
struct gk_report;

int gk_criteria_create(struct gk_criteria **out, struct gk_error *err);
void gk_criteria_free(struct gk_criteria *criteria);

/* NAME is one of gguf-verify's checking options, such as "batch". VALUE is NULL for one that takes none. */
int gk_criteria_set(struct gk_criteria *criteria, const char *name, const char *value, struct gk_error *err);

enum gk_fault_kind {
    GK_FAULT_STRUCTURE, /* a tensor is missing, extra or reshaped */
    GK_FAULT_METADATA,  /* a key differs */
    GK_FAULT_LOADING,   /* llama.cpp would refuse the file */
    GK_FAULT_VALUES,    /* weights are not finite, or far from the reference's */
    GK_FAULT_KERNEL     /* a kernel's product is not that of the decoded weights */
};

#define GK_NO_ROW UINT64_MAX

struct gk_fault {
    enum gk_fault_kind kind;
    const char *message;    /* one line, safe to print on a terminal */
    struct gk_text subject; /* the tensor's or key's name; empty if it is about a whole file */
    size_t tensor;          /* its index in the model that was verified, or SIZE_MAX */
    uint64_t row;           /* counted through all of the tensor's experts, or GK_NO_ROW */
};

/* Of a tensor or an expert, with x the reference's weights and y the model's. */
struct gk_errors {
    double relative_rmse; /* sqrt(sum (x-y)^2 / sum x^2) */
    double cosine;
    double largest_error; /* never weighted */
    uint64_t worst_row;
    double worst_row_rmse;
    double worst_block_rmse, worst_block_shape, worst_row_unlikeness; /* never weighted */
    double squared_error, squared_norm;                               /* the two sums, unweighted */
};

struct gk_verified_tensor {
    const struct gk_tensor *tensor;
    const struct gk_tensor *reference; /* NULL if there is none of its name and shape */
    long layer;                        /* N in blk.N, or -1 */
    bool passed;
    const struct gk_errors *errors; /* NULL if none were measured */
    bool weighted;                  /* they are under an imatrix entry */
    bool multiplied;                /* it went through the kernels, and so has the next */
    double kernel_error;            /* normalised squared error, in the worst row of the worst kernel */
    double product_rmse;            /* with errors too: of its decoded product, relative to the reference's */
};

/* Succeeds whenever the checks could be made; MODEL passed them if the report has no fault.
 * REFERENCE and CRITERIA may be NULL. The models must outlive the report. */
int gk_verify(const struct gk_model *reference, const struct gk_model *model,
              const struct gk_criteria *criteria, struct gk_device *device, struct gk_report **out,
              struct gk_error *err);

/* As gk_convert, but the output is read back and verified before it gets its name. If it fails, the result is
 * GK_EREJECTED. There is a report then too, and otherwise *OUT is NULL. The plan must outlive the report. */
int gk_convert_verified(struct gk_plan *plan, struct gk_device *device, unsigned flags,
                        const struct gk_criteria *criteria, struct gk_report **out, struct gk_error *err);

/* Likewise for several plans, with a place in REPORTS for each. After a rejection, none of their new files is
 * kept, and the last report that is not NULL has the faults. */
int gk_convert_all_verified(struct gk_plan *const *plans, size_t count, struct gk_device *device,
                            unsigned flags, const struct gk_criteria *criteria, struct gk_report **reports,
                            struct gk_error *err);

void gk_report_free(struct gk_report *report);

/* These return NULL past the last one. Tensors are in the model's order, and only a stack has experts. */
const struct gk_fault *gk_report_fault(const struct gk_report *report, size_t index);
const char *gk_report_warning(const struct gk_report *report, size_t index);
const struct gk_verified_tensor *gk_report_tensor(const struct gk_report *report, size_t index);
const struct gk_errors *gk_report_expert(const struct gk_report *report, size_t tensor, size_t index);

#endif
