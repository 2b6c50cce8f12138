/* vb_index_facts as data, so that they can outlive an index or leave its process. */
#ifndef VB_ENGINES_FACTS_H
#define VB_ENGINES_FACTS_H

#include <jansson.h>

#include "vecbench/engine.h"

/* Replaces each text by a copy that lasts as long as the process. */
struct vb_index_facts vb_facts_keep(struct vb_index_facts facts);

/* All but `server`. The texts of the second are kept. */
json_t *vb_facts_to_json(struct vb_index_facts facts);
struct vb_index_facts vb_facts_from_json(const json_t *json);

#endif
