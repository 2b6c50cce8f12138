/* Three lines: the arguments top, percentages and cases of the drop-in `benchmark`. */
#include "cli/suite_plan.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *top = take_line(&bytes, &size), *percentages = take_line(&bytes, &size);
    g_autofree char *cases = g_strndup((const char *)bytes, size);
    struct vb_suite_plan plan = {0};
    struct vb_error error;
    if (vb_suite_plan_parse(&plan, top, percentages, cases, &error)) {
        REQUIRE(plan.true_k >= 1 && plan.true_k <= plan.answer_k && plan.case_count);
        for (size_t i = 0; plan.labels[i]; i++)
            REQUIRE(plan.percentages[i] >= 0 && plan.percentages[i] <= 100);
        for (size_t i = 0; i < plan.case_count; i++)
            REQUIRE(plan.cases[i].loops && plan.cases[i].batch && plan.cases[i].threads);
    }
    vb_suite_plan_free(&plan);
    return 0;
}
