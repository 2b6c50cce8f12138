#include "quality/agent_rules.h"

#include <string.h>

#include "quality/answers.h"

#define ANSWER_PREFIX "answer:"

/* A reply that is cut off is not scored, so the limits leave more room than the benchmark's. */
static const struct vb_agent_rule rules[] = {
    {"factconsolidation", VB_MATCH_SUBSTRING, false, 100,
     "The facts are numbered. Where they conflict, the highest number is right, even against what "
     "you know. Give the answer alone."},
    {"eventqa", VB_MATCH_SUBSTRING, true, 200,
     "Say which event of the book happens next. Give that event alone, word for word."},
    {"icl_", VB_MATCH_EXACT, true, 50,
     "Label the question as the examples are labelled. Give the label's number alone."},
    {"detective_qa", VB_MATCH_EXACT, false, 2000, "Answer in exactly the form that is asked for."},
    {"longmemeval", VB_MATCH_JUDGED, false, 200,
     "Answer from your earlier chats with the user, in a short phrase."},
    {.source = "recsys", VB_MATCH_NONE},
    {.source = "infbench_sum", VB_MATCH_NONE},
    {.source = "ruler_niah", VB_MATCH_NONE},
    {"", VB_MATCH_SUBSTRING, false, 100, "Answer the question. Give the answer alone."},
};

const struct vb_agent_rule *vb_agent_rule_of(const char *source)
{
    const struct vb_agent_rule *rule = rules;
    while (!strstr(source, rule->source))
        rule++;
    return rule;
}

char *vb_agent_parse_reply(const char *reply)
{
    const size_t skip = strlen(ANSWER_PREFIX);
    const char *prefix = strcasestr(reply, ANSWER_PREFIX), *start = prefix ? prefix + skip : reply;
    g_autofree char *line = g_strstrip(g_strndup(start, strcspn(start, "\n")));
    bool is_repeated = g_ascii_strncasecmp(line, ANSWER_PREFIX, skip) == 0;
    return g_strstrip(g_strdup(line + (is_repeated ? skip : 0)));
}

bool vb_agent_is_right(const struct vb_agent_rule *rule, const char *reply,
                       const GPtrArray *references)
{
    bool (*matches)(const char *, const char *) =
        rule->match == VB_MATCH_EXACT ? vb_answer_equals : vb_answer_contains;
    g_autofree char *parsed = vb_agent_parse_reply(reply);
    for (unsigned i = 0; i < references->len; i++)
        if (matches(parsed, references->pdata[i]) ||
            (!rule->parsed_only && matches(reply, references->pdata[i])))
            return true;
    return false;
}
