#include "engines/facts.h"

#include <glib.h>

#include "results/record.h"

struct fact {
    const char *name;
    size_t offset;
};

/* clang-format off */
#define FACT(name) {#name, offsetof(struct vb_index_facts, name)}
static const struct fact texts[] = {
    FACT(scanned), FACT(version), FACT(instructions), FACT(revision), FACT(effort), FACT(backend),
    FACT(device), FACT(plan), FACT(gpu.name), FACT(gpu.driver), FACT(gpu.libraries), {0},
};
static const struct fact counts[] = {
    FACT(bytes), FACT(effort_max), FACT(gpu.peak_bytes), FACT(gpu.host_bytes), {0},
};
/* clang-format on */

#define MEMBER(type, facts, fact) G_STRUCT_MEMBER(type, &(facts), (fact)->offset)

struct vb_index_facts vb_facts_keep(struct vb_index_facts facts)
{
    for (const struct fact *fact = texts; fact->name; fact++)
        MEMBER(const char *, facts, fact) = g_intern_string(MEMBER(const char *, facts, fact));
    return facts;
}

json_t *vb_facts_to_json(struct vb_index_facts facts)
{
    json_t *json = json_pack("{sb so}", "exact", facts.exact, "gpu.transfer_seconds",
                             vb_json_real(facts.gpu.transfer_seconds));
    for (const struct fact *fact = texts; fact->name; fact++)
        json_object_set_new(json, fact->name, vb_json_text(MEMBER(const char *, facts, fact)));
    for (const struct fact *fact = counts; fact->name; fact++)
        json_object_set_new(json, fact->name,
                            json_integer((json_int_t)MEMBER(uint64_t, facts, fact)));
    return json;
}

struct vb_index_facts vb_facts_from_json(const json_t *json)
{
    struct vb_index_facts facts = {
        .exact = json_is_true(json_object_get(json, "exact")),
        .gpu.transfer_seconds = json_number_value(json_object_get(json, "gpu.transfer_seconds"))};
    for (const struct fact *fact = texts; fact->name; fact++)
        MEMBER(const char *, facts, fact) = json_string_value(json_object_get(json, fact->name));
    for (const struct fact *fact = counts; fact->name; fact++)
        MEMBER(uint64_t, facts, fact) = json_integer_value(json_object_get(json, fact->name));
    return vb_facts_keep(facts);
}
