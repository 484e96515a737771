/* The table that ends a run with several outputs. */
#ifndef REPORT_OUTPUTS_TABLE_H
#define REPORT_OUTPUTS_TABLE_H

#include "report/plan_report.h"

void print_outputs_table(const struct plan_report *report);

#endif
