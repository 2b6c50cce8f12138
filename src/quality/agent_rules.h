/* How each of MemoryAgentBench's sources is asked and scored. */
#ifndef VB_QUALITY_AGENT_RULES_H
#define VB_QUALITY_AGENT_RULES_H

#include <glib.h>
#include <stdbool.h>

enum vb_agent_match {
    VB_MATCH_SUBSTRING,
    VB_MATCH_EXACT,
    VB_MATCH_JUDGED,
    VB_MATCH_NONE, /* its measure is no success rate */
};

struct vb_agent_rule {
    const char *source; /* a part of the source's name */
    enum vb_agent_match match;
    bool parsed_only; /* the whole reply does not count, only its answer line */
    unsigned max_tokens;
    const char *instruction;
};

/* Any other source gets a plain question and substring matching. */
const struct vb_agent_rule *vb_agent_rule_of(const char *source);

/* The rest of the line after "Answer:", or else the first line. Release with g_free. */
char *vb_agent_parse_reply(const char *reply);

/* For a rule that matches words. */
bool vb_agent_is_right(const struct vb_agent_rule *rule, const char *reply,
                       const GPtrArray *references);

#endif
