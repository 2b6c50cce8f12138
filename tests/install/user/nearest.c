#include <vecbench/vecbench.h>

int main(void)
{
    float rows[] = {5, 1, 3}, origin[] = {0};
    struct vb_matrix base = {.data = rows, .rows = 3, .dim = 1, .stride = sizeof *rows};
    struct vb_matrix query = {.data = origin, .rows = 1, .dim = 1, .stride = sizeof *origin};
    struct vb_truth_spec spec = {.metric = VB_L2, .k = 2};
    struct vb_neighbors nearest;
    struct vb_error error;
    if (!vb_truth(&base, &query, &spec, &nearest, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%d %d\n", (int)nearest.ids[0], (int)nearest.ids[1]);
    vb_neighbors_free(&nearest);
    return 0;
}
