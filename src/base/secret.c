#include "base/secret.h"

#include <glib.h>
#include <string.h>

/* A password may hold an unescaped @ or /, so it reaches to the word's last @. */
#define IN_URL "://[^\\s:/@]*+:\\K\\S+(?=@)"
#define NAME "(?:password|passwd|token|secret|api[-_]?key)[\"']?"
#define YAML_KEY "(?:^|[{,])[ \\t]*+[\"']?[\\w-]{0,64}" NAME ":"
#define VALUE "(?:'(?:[^'\\\\\\n]|\\\\.)*+'*|\"(?:[^\"\\\\\\n]|\\\\.)*+\"?|[^\\s\\\\]|\\\\.)++"

static void *compile(void *unused)
{
    (void)unused;
    return g_regex_new(IN_URL "|(?:" NAME "[ \\t]*=|" YAML_KEY ")[ \\t]*\\K" VALUE,
                       G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
}

char *vb_without_secrets(const char *text)
{
    static GOnce pattern = G_ONCE_INIT;
    if (!text || !strpbrk(text, ":="))
        return g_strdup(text);
    char *masked =
        g_regex_replace_literal(g_once(&pattern, compile, NULL), text, -1, 0, "***", 0, NULL);
    return masked ? masked : g_strdup("***");
}

void vb_erase_secrets(char *text)
{
    g_autofree char *masked = vb_without_secrets(text);
    for (const char *from = masked; *text; text++)
        *text = *from ? *from++ : ' ';
}
