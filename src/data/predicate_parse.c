#include "data/predicate.h"

#include <string.h>

struct parser {
    const char *at;
    const char *token_start;
    GString *token; /* the next one, not yet taken */
    bool quoted;
    const char *slip; /* a fault of typing, which explains more than what follows from it */
    unsigned depth;
    struct vb_error *error;
};

/* Pasted text brings these along. As part of a value they would let `!=` pass every row. */
static const char *find_slip(const char *word)
{
    if (g_str_has_suffix(word, ";"))
        return "a word ends with ';'; delete that, or put the word in quotes";
    if (!g_utf8_validate(word, -1, NULL))
        return NULL;
    if (*word && g_utf8_strchr("`‘’‚“”„«»", -1, g_utf8_get_char(word)))
        return "a word starts with a curly quote or a backtick; type a plain ' or \"";
    for (; *word; word = g_utf8_next_char(word))
        if (g_unichar_isspace(g_utf8_get_char(word)))
            return "a no-break space or the like stands outside quotes; type a plain one";
    return NULL;
}

static void advance(struct parser *parser)
{
    const char *at = parser->at + strspn(parser->at, " \t\r\n");
    parser->token_start = at;
    parser->quoted = *at == '"' || *at == '\'';
    g_string_truncate(parser->token, 0);
    if (parser->quoted) { /* a doubled quote stands for itself */
        char quote = *at++;
        while (*at && (*at != quote || at[1] == quote)) {
            g_string_append_c(parser->token, *at);
            at += *at == quote ? 2 : 1;
        }
        if (!*at && !parser->slip)
            parser->slip = "a quote is never closed";
        parser->at = at + (*at != '\0');
        return;
    }
    size_t length = strspn(at, "=!<>");
    if (!length)
        length = MAX(strcspn(at, " \t\r\n=!<>(),"), *at != '\0');
    g_string_append_len(parser->token, at, (gssize)length);
    parser->at = at + length;
    parser->slip = parser->slip ? parser->slip : find_slip(parser->token->str);
}

static bool take(struct parser *parser, const char *word)
{
    if (parser->quoted || g_ascii_strcasecmp(parser->token->str, word) != 0)
        return false;
    advance(parser);
    return true;
}

static void *expected(const struct parser *parser, const char *what)
{
    if (*parser->token_start)
        vb_error_set(parser->error, VB_ERROR_USAGE, "expected %s at '%.40s'", what,
                     parser->token_start);
    else
        vb_error_set(parser->error, VB_ERROR_USAGE, "expected %s at the end", what);
    return NULL;
}

static bool at_word(const struct parser *parser)
{
    return parser->quoted || (parser->token->len && !strchr("=!<>(),", parser->token->str[0]));
}

void vb_predicate_free(struct vb_predicate *predicate)
{
    if (!predicate)
        return;
    if (predicate->operands)
        g_ptr_array_unref(predicate->operands);
    g_free(predicate->column);
    g_free(predicate->value);
    g_free(predicate->near_miss);
    g_free(predicate);
}

static struct vb_predicate *new_node(enum vb_predicate_kind kind, const char *column)
{
    struct vb_predicate *node = g_new0(struct vb_predicate, 1);
    node->kind = kind;
    node->column = g_strdup(column);
    if (!column)
        node->operands = g_ptr_array_new_with_free_func((GDestroyNotify)vb_predicate_free);
    return node;
}

static bool add_operand(struct vb_predicate *node, struct vb_predicate *operand)
{
    if (operand)
        g_ptr_array_add(node->operands, operand);
    return operand != NULL;
}

static struct vb_predicate *negate_if(bool negated, struct vb_predicate *operand)
{
    if (!negated || !operand)
        return operand;
    struct vb_predicate *node = new_node(VB_PREDICATE_NOT, NULL);
    add_operand(node, operand);
    return node;
}

static struct vb_predicate *parse_value(struct parser *parser, enum vb_predicate_kind kind,
                                        const char *column, unsigned accepted)
{
    if (!at_word(parser))
        return expected(parser, "a value");
    g_autoptr(vb_predicate) node = new_node(kind, column);
    char *composed = vb_text_compose(parser->token->str);
    node->value = composed ? composed : g_strdup(parser->token->str);
    node->is_accented = !g_str_is_ascii(node->value);
    node->accepted = accepted;
    bool orders = !(accepted & VB_LESS) != !(accepted & VB_GREATER);
    if (vb_value_parse(node->value, VB_VALUE_DATE, &node->number))
        node->type = VB_VALUE_DATE;
    else if ((orders || !parser->quoted) &&
             vb_value_parse(node->value, VB_VALUE_NUMBER, &node->number))
        node->type = VB_VALUE_NUMBER;
    else if (orders)
        return expected(parser, "a number, or a date such as 2024-01-31,");
    advance(parser);
    return g_steal_pointer(&node);
}

static struct vb_predicate *parse_in(struct parser *parser, const char *column)
{
    g_autoptr(vb_predicate) any = new_node(VB_PREDICATE_OR, NULL);
    if (!take(parser, "("))
        return expected(parser, "'('");
    do {
        if (!add_operand(any, parse_value(parser, VB_PREDICATE_COMPARE, column, VB_EQUAL)))
            return NULL;
    } while (take(parser, ","));
    return take(parser, ")") ? g_steal_pointer(&any) : expected(parser, "',' or ')'");
}

static struct vb_predicate *parse_between(struct parser *parser, const char *column)
{
    g_autoptr(vb_predicate) both = new_node(VB_PREDICATE_AND, NULL);
    if (!add_operand(both,
                     parse_value(parser, VB_PREDICATE_COMPARE, column, VB_GREATER | VB_EQUAL)))
        return NULL;
    if (!take(parser, "and"))
        return expected(parser, "'and'");
    if (!add_operand(both, parse_value(parser, VB_PREDICATE_COMPARE, column, VB_LESS | VB_EQUAL)))
        return NULL;
    return g_steal_pointer(&both);
}

static struct vb_predicate *parse_condition(struct parser *parser)
{
    static const struct {
        const char *sign;
        unsigned accepted;
    } comparisons[] = {{"=", VB_EQUAL},
                       {"==", VB_EQUAL},
                       {"!=", VB_LESS | VB_GREATER},
                       {"<>", VB_LESS | VB_GREATER},
                       {"<", VB_LESS},
                       {"<=", VB_LESS | VB_EQUAL},
                       {">", VB_GREATER},
                       {">=", VB_GREATER | VB_EQUAL}};
    if (!at_word(parser))
        return expected(parser, "a column's name");
    g_autofree char *column = g_strdup(parser->token->str);
    advance(parser);
    for (size_t i = 0; i < G_N_ELEMENTS(comparisons); i++)
        if (take(parser, comparisons[i].sign))
            return parse_value(parser, VB_PREDICATE_COMPARE, column, comparisons[i].accepted);
    bool is = take(parser, "is"), negated = take(parser, "not");
    if (is)
        return take(parser, "null") ? negate_if(negated, new_node(VB_PREDICATE_IS_NULL, column))
                                    : expected(parser, "'null'");
    if (take(parser, "in"))
        return negate_if(negated, parse_in(parser, column));
    if (take(parser, "between"))
        return negate_if(negated, parse_between(parser, column));
    if (take(parser, "under"))
        return negate_if(negated, parse_value(parser, VB_PREDICATE_UNDER, column, VB_EQUAL));
    return expected(parser, "=, !=, <, <=, >, >=, in, between, under or is");
}

static struct vb_predicate *parse_chain(struct parser *parser, enum vb_predicate_kind kind);

static struct vb_predicate *parse_factor(struct parser *parser)
{
    bool negated = false;
    while (take(parser, "not"))
        negated = !negated;
    if (!take(parser, "("))
        return negate_if(negated, parse_condition(parser));
    if (++parser->depth > VB_PREDICATE_MAX_DEPTH) {
        vb_error_set(parser->error, VB_ERROR_USAGE, "brackets nest more than %d deep",
                     VB_PREDICATE_MAX_DEPTH);
        return NULL;
    }
    g_autoptr(vb_predicate) inner = parse_chain(parser, VB_PREDICATE_OR);
    parser->depth--;
    if (inner && !take(parser, ")"))
        return expected(parser, "'and', 'or' or ')'");
    return negate_if(negated, g_steal_pointer(&inner));
}

static struct vb_predicate *parse_chain(struct parser *parser, enum vb_predicate_kind kind)
{
    bool is_or = kind == VB_PREDICATE_OR;
    g_autoptr(vb_predicate) chain = new_node(kind, NULL);
    do {
        if (!add_operand(chain,
                         is_or ? parse_chain(parser, VB_PREDICATE_AND) : parse_factor(parser)))
            return NULL;
    } while (take(parser, is_or ? "or" : "and"));
    return chain->operands->len == 1 ? g_ptr_array_steal_index(chain->operands, 0)
                                     : g_steal_pointer(&chain);
}

struct vb_predicate *vb_predicate_parse(const char *text, struct vb_error *error)
{
    if (strlen(text) > VB_PREDICATE_MAX_BYTES) {
        vb_error_set(error, VB_ERROR_USAGE, "longer than %d bytes", VB_PREDICATE_MAX_BYTES);
        return NULL;
    }
    g_autoptr(GString) token = g_string_new(NULL);
    struct parser parser = {.at = text, .token = token, .error = error};
    advance(&parser);
    g_autoptr(vb_predicate) predicate = parse_chain(&parser, VB_PREDICATE_OR);
    if (parser.slip) {
        vb_error_set(error, VB_ERROR_USAGE, "%s", parser.slip);
        return NULL;
    }
    if (predicate && *parser.token_start)
        return expected(&parser, "'and' or 'or' (put quotes round a value with spaces)");
    return g_steal_pointer(&predicate);
}
