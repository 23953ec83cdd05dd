// Evaluates integer expressions by recursive descent. Its functions form a cycle in the call graph.
#include <stdio.h>

struct parser {
    const char *next;
    int failed;
};

static long sum(struct parser *parser);

static char peek(struct parser *parser) {
    while (*parser->next == ' ') parser->next++;
    return *parser->next;
}

static int is_digit(char c) { return c >= '0' && c <= '9'; }

static long atom(struct parser *parser) {
    long value = 0;
    switch (peek(parser)) {
    case '-':
        parser->next++;
        return -atom(parser);
    case '(':
        parser->next++;
        value = sum(parser);
        if (peek(parser) == ')') parser->next++;
        else parser->failed = 1;
        return value;
    default:
        parser->failed |= !is_digit(*parser->next);
        while (is_digit(*parser->next)) value = 10 * value + (*parser->next++ - '0');
        return value;
    }
}

static long product(struct parser *parser) {
    long value = atom(parser);
    for (char op; (op = peek(parser)) == '*' || op == '/' || op == '%';) {
        parser->next++;
        long right = atom(parser);
        if (op == '*') value *= right;
        else if (right == 0) parser->failed = 1;
        else value = op == '/' ? value / right : value % right;
    }
    return value;
}

static long sum(struct parser *parser) {
    long value = product(parser);
    for (char op; (op = peek(parser)) == '+' || op == '-';) {
        parser->next++;
        value += op == '+' ? product(parser) : -product(parser);
    }
    return value;
}

int main(void) {
    static const char *const lines[] = {"2 + 3 * 4", "(2 + 3) * -4", "1000 / 7 % 5", "1 / (3 - 3)"};
    for (unsigned i = 0; i < sizeof lines / sizeof *lines; i++) {
        struct parser parser = {lines[i], 0};
        long value = sum(&parser);
        if (parser.failed || peek(&parser)) printf("%s has no value\n", lines[i]);
        else printf("%s = %ld\n", lines[i], value);
    }
    return 0;
}
