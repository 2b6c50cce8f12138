#include "quality/judge.h"

#include <math.h>
#include <string.h>

static const char *rule_for(const struct vb_judged_reply *item)
{
    static const char *const rules[][2] = {
        {"temporal-reasoning",
         "The response is right if it gives the reference answer, an equivalent, or every step "
         "that leads to it. A part of it is not enough. A count of days, weeks or months that is "
         "off by one is still right."},
        {"knowledge-update", "The response is right if it gives the reference answer. It may "
                             "mention older facts too, so long as the updated one is there."},
        {"single-session-preference",
         "The reference is a rubric. The response need not meet every point: it is right if it "
         "recalls the user's own details and uses them correctly."}};
    if (item->unanswerable)
        return "The question cannot be answered from what is known. The response is right if it "
               "says so, for example that the information is missing or was not mentioned.";
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_strcmp0(item->type, rules[i][0]) == 0)
            return rules[i][1];
    return "The response is right if it gives the reference answer, an equivalent, or every step "
           "that leads to it. A part of it is not enough.";
}

char *vb_judge_prompt(const struct vb_judged_reply *item)
{
    return g_strdup_printf("Judge a response to a question. %s\n\nQuestion: %s\n\nReference: %s\n\n"
                           "Response: %s\n\nIs the response right? Reply with yes or no alone.",
                           rule_for(item), item->question,
                           item->reference ? item->reference : "(none)", item->reply);
}

double vb_judge_verdict(const struct vb_chat *chat)
{
    if (chat->outcome != VB_CHAT_ANSWERED)
        return NAN;
    for (const char *word = chat->reply; *word;) {
        size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z);
        if (length == 3 && g_ascii_strncasecmp(word, "yes", length) == 0)
            return 1;
        if (length == 2 && g_ascii_strncasecmp(word, "no", length) == 0)
            return 0;
        word += MAX(length, 1);
    }
    return NAN;
}

const char *vb_why_unscored(const struct vb_chat *chat)
{
    if (chat->outcome == VB_CHAT_FAILED)
        return chat->reply;
    return chat->outcome == VB_CHAT_CUT_OFF ? "the reply was cut off" : "neither yes nor no";
}
