#include "vecbench/results.h"

#include "results/cases.h"

bool vb_results_load(char **json, const char *path, struct vb_error *error)
{
    VB_AUTO_CASES cases = {0};
    if (!vb_cases_load((const char *[]){path, NULL}, &cases, error))
        return false;
    GString *text = g_string_new("[");
    for (size_t i = 0; i < cases.items->len; i++) {
        const struct vb_result *item = cases.items->pdata[i];
        g_string_append(text, i ? "," : "");
        g_string_append_len(text, item->line.text, (gssize)item->line.length);
    }
    *json = g_string_free(g_string_append_c(text, ']'), FALSE);
    return true;
}

void vb_results_free(char *json)
{
    g_free(json);
}
