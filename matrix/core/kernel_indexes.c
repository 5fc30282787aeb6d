#include "matrix/core/kernel_indexes.h"

#include <stdlib.h>
#include <string.h>

#include "matrix/core/kernel_text.h"

constexpr int MAX_NESTED_VARIABLES = 6;

typedef struct Parser {
  const KmKernel *kernel;
  /* If null, the parser checks only the form of the text, and all its values are 1. */
  const KmUserKernelArgs *args;
  KmRegion region;
  int64_t row_length; /* of the range as it is traversed */
  const char *at;
  int variable_depth;
  bool has_failed;
} Parser;

typedef struct Word {
  const char *start;
  size_t length;
} Word;

static bool word_equals(Word word, const char *text) {
  return *word.start == *text && strlen(text) == word.length &&
         memcmp(word.start, text, word.length) == 0;
}

static bool is_integer_type(Word word) {
  return word_equals(word, "int") || word_equals(word, "int64_t") || word_equals(word, "int32_t");
}

static Word read_word(Parser *parser) {
  parser->at += *parser->at == ' ';
  const Word word = {parser->at, km_get_word_length(parser->at)};
  parser->at += word.length;
  return word;
}

static bool accept_character(Parser *parser, char c) {
  parser->at += *parser->at == ' ';
  if (*parser->at != c) return false;
  parser->at++;
  return true;
}

static void require_condition(Parser *parser, bool condition) { parser->has_failed |= !condition; }

/* Values are limited to those of an int, so that no signed type in the body can overflow. */
static KmInterval make_interval(Parser *parser, int64_t low, int64_t high) {
  require_condition(parser, !parser->args || (low >= -INT32_MAX && high <= INT32_MAX));
  return parser->args && !parser->has_failed ? (KmInterval){low, high} : (KmInterval){1, 1};
}

static KmInterval parse_sum(Parser *parser);

/* Sets *value if `name` is one of the constants that KM_KERNEL declares. */
static bool find_constant(const Parser *parser, Word name, KmInterval *value) {
  static const KmUserKernelArgs no_args;
  const KmUserKernelArgs *args = parser->args ? parser->args : &no_args;
  const KmInterval rows = parser->region.rows, cols = parser->region.cols;
  if (word_equals(name, "row")) return *value = rows, true;
  if (word_equals(name, "col")) return *value = cols, true;
  if (word_equals(name, "rows")) return *value = (KmInterval){args->rows, args->rows}, true;
  if (word_equals(name, "cols")) return *value = (KmInterval){args->cols, args->cols}, true;
  if (word_equals(name, "index")) {
    *value = (KmInterval){rows.low * parser->row_length + cols.low,
                          rows.high * parser->row_length + cols.high};
    return true;
  }
  for (int i = 0; i < parser->kernel->count; i++) {
    const KmParameter *p = &parser->kernel->parameters[i];
    const size_t length = strlen(p->name);
    if (length > name.length || strncmp(name.start, p->name, length) != 0) continue;
    const Word suffix = {name.start + length, name.length - length};
    const bool is_value = p->role == KM_ROLE_VALUE && suffix.length == 0;
    int64_t number = args->slots[i].value[0];
    if (is_value && p->type == KM_I32) {
      int32_t narrow_number;
      memcpy(&narrow_number, args->slots[i].value, sizeof narrow_number);
      number = narrow_number;
    } else if (km_is_indexed(p->role) && word_equals(suffix, "_cols")) {
      number = args->slots[i].value[1];
    } else if (!(is_value && p->type == KM_I64) &&
               !(km_is_indexed(p->role) && word_equals(suffix, "_rows"))) {
      continue;
    }
    *value = (KmInterval){number, number};
    return true;
  }
  return false;
}

/* The last `name =` before `name` itself, or null. */
static const char *find_last_assignment(const char *body, Word name) {
  for (const char *at = name.start - 1; at > body; at--) {
    if (*at != *name.start || km_is_word_character(at[-1]) ||
        strncmp(at, name.start, name.length) != 0) {
      continue;
    }
    const char *next = at + name.length + (at[name.length] == ' ');
    if (next[0] == '=' && next[1] != '=') return at;
  }
  return nullptr;
}

/* Returns the start of the declaration of integers that has a declarator at `declarator`, or null.
 * In the header of a loop, it follows a parenthesis. */
static const char *find_declaration(const char *body, const char *declarator) {
  const char *start = declarator;
  for (int depth = 0; start > body && !strchr(";{}", start[-1]); start--) {
    depth += (start[-1] == ')') - (start[-1] == '(');
    if (depth < 0) break;
  }
  Parser parser = {.at = start};
  Word type = read_word(&parser);
  if (word_equals(type, "const")) type = read_word(&parser);
  const bool is_first = parser.at + 1 == declarator && *parser.at == ' ';
  const bool is_later =
      declarator > parser.at + 1 && declarator[declarator[-1] == ' ' ? -2 : -1] == ',';
  /* In `int unsigned a = 0, b = 0`, the type has a second word. */
  read_word(&parser);
  return is_integer_type(type) && (is_first || is_later) && !read_word(&parser).length ? start
                                                                                       : nullptr;
}

static const char *find_block_end(const char *text) {
  for (int depth = 0; *text; text++) {
    depth += (*text == '{') - (*text == '}');
    if (depth < 0) break;
  }
  return text;
}

static bool accept_name(Parser *parser, Word name) {
  const Word word = read_word(parser);
  return word.length == name.length && strncmp(word.start, name.start, name.length) == 0;
}

/* Parses `; name < end; name++)`, or its forms with <= and ++name. Returns the last value. */
static int64_t parse_loop_header(Parser *parser, Word name) {
  require_condition(parser, accept_character(parser, ';') && accept_name(parser, name) &&
                                accept_character(parser, '<'));
  const bool includes_end = accept_character(parser, '=');
  const KmInterval end = parse_sum(parser);
  require_condition(parser, accept_character(parser, ';') && end.high < INT32_MAX);
  const bool is_prefix = accept_character(parser, '+');
  require_condition(parser,
                    (is_prefix ? accept_character(parser, '+') && accept_name(parser, name)
                               : accept_name(parser, name) && accept_character(parser, '+') &&
                                     accept_character(parser, '+')) &&
                        accept_character(parser, ')'));
  return end.high - !includes_end;
}

static KmInterval evaluate_local_variable(Parser *parser, Word name) {
  const char *body = parser->kernel->body, *declarator = find_last_assignment(body, name);
  const char *declaration = declarator ? find_declaration(body, declarator) : nullptr;
  require_condition(parser, declaration && parser->variable_depth < MAX_NESTED_VARIABLES);
  if (parser->has_failed) return (KmInterval){1, 1};
  Parser inner = *parser;
  inner.variable_depth++;
  inner.at = strchr(declarator, '=') + 1;
  KmInterval value = parse_sum(&inner);
  const bool is_loop = declaration > body && declaration[-1] == '(';
  if (is_loop) value.high = km_max(value.low, parse_loop_header(&inner, name));
  if (!parser->args) {
    const char *scope_end = is_loop ? km_skip_statement(inner.at) : find_block_end(inner.at);
    require_condition(&inner,
                      is_loop || accept_character(&inner, ',') || accept_character(&inner, ';'));
    require_condition(
        &inner, inner.at <= name.start && name.start < scope_end &&
                    !km_modifies_variable(body, inner.at, scope_end, name.start, name.length));
  }
  parser->has_failed = inner.has_failed;
  return value;
}

static KmInterval parse_factor(Parser *parser) {
  if (accept_character(parser, '-')) {
    const KmInterval x = parse_factor(parser);
    return make_interval(parser, -x.high, -x.low);
  }
  if (accept_character(parser, '(')) {
    const char *start = parser->at;
    if (is_integer_type(read_word(parser)) && accept_character(parser, ')'))
      return parse_factor(parser);
    parser->at = start;
    const KmInterval x = parse_sum(parser);
    require_condition(parser, accept_character(parser, ')'));
    return x;
  }
  const Word word = read_word(parser);
  const char *body = parser->kernel->body;
  KmInterval x = {1, 1};
  require_condition(parser, word.length > 0);
  if (parser->has_failed) return x;
  if (*word.start <= '9') {
    char *end;
    x.low = x.high = strtoll(word.start, &end, 0);
    require_condition(parser, end == parser->at);
  } else if (find_constant(parser, word, &x)) {
    /* The body may declare a variable of the same name. */
    require_condition(parser, parser->args || !km_modifies_variable(body, body, strchr(body, 0),
                                                                    word.start, word.length));
  } else {
    x = evaluate_local_variable(parser, word);
  }
  return make_interval(parser, x.low, x.high);
}

static KmInterval make_hull(Parser *parser, int64_t a, int64_t b, int64_t c, int64_t d) {
  return make_interval(parser, km_min(km_min(a, b), km_min(c, d)),
                       km_max(km_max(a, b), km_max(c, d)));
}

static KmInterval parse_product(Parser *parser) {
  KmInterval x = parse_factor(parser);
  while (accept_character(parser, '*') || accept_character(parser, '/') ||
         accept_character(parser, '%')) {
    const char operator = parser->at[-1];
    const KmInterval y = parse_factor(parser);
    require_condition(parser, operator == '*' || (y.low > 0 && (operator == '/' || x.low >= 0)));
    if (parser->has_failed) break;
    x = operator == '*'
            ? make_hull(parser, x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high)
        : operator == '/'
            ? make_hull(parser, x.low / y.low, x.low / y.high, x.high / y.low, x.high / y.high)
            : make_interval(parser, 0, km_min(x.high, y.high - 1));
  }
  return x;
}

static KmInterval parse_sum(Parser *parser) {
  KmInterval x = parse_product(parser);
  while (accept_character(parser, '+') || accept_character(parser, '-')) {
    const bool adds = parser->at[-1] == '+';
    const KmInterval y = parse_product(parser);
    x = adds ? make_interval(parser, x.low + y.low, x.high + y.high)
             : make_interval(parser, x.low - y.high, x.high - y.low);
  }
  return x;
}

/* Parses `, index`, and raises *excess to the distances by which it can be below 0 and above
 * extent - 1. */
static void parse_index(Parser *parser, int64_t extent, KmInterval *excess) {
  require_condition(parser, accept_character(parser, ','));
  const KmInterval index = parse_sum(parser);
  excess->low = km_max(excess->low, -index.low);
  excess->high = km_max(excess->high, index.high - (extent - 1));
}

/* Returns the excess of the row and column indexes of all accesses. */
static KmRegion parse_accesses(Parser *parser) {
  static const char OPERAND_PREFIX[] = "&km_operand_";
  const KmKernel *kernel = parser->kernel;
  KmRegion excess = {};
  for (const char *at = kernel->body; !parser->has_failed && (at = strstr(at, OPERAND_PREFIX));
       at++) {
    parser->at = at + strlen(OPERAND_PREFIX);
    const Word name = read_word(parser);
    int i = 0;
    while (i + 1 < kernel->count && !word_equals(name, kernel->parameters[i].name)) i++;
    parse_index(parser, parser->args ? parser->args->slots[i].value[0] : 1, &excess.rows);
    parse_index(parser, parser->args ? parser->args->slots[i].value[1] : 1, &excess.cols);
    require_condition(parser, accept_character(parser, ')'));
  }
  return excess;
}

bool km_has_interval_indexes(const KmKernel *kernel) {
  if (km_has_while_loop(kernel->body) || km_has_word(kernel->body, "goto")) return false;
  Parser parser = {kernel};
  parse_accesses(&parser);
  return !parser.has_failed;
}

bool km_find_safe_region(const KmUserKernelArgs *args, KmRegion *region) {
  Parser parser = {args->kernel, args, *region, region->cols.high + 1};
  KmInterval *rows = &parser.region.rows, *cols = &parser.region.cols;
  /* A body usually guards as many positions at each edge as its indexes exceed it by. The second
   * attempt verifies that guess. */
  for (int attempt = 0; attempt < 2 && rows->low <= rows->high && cols->low <= cols->high;
       attempt++) {
    const KmRegion excess = parse_accesses(&parser);
    if (parser.has_failed) return false;
    if (!(excess.rows.low | excess.rows.high | excess.cols.low | excess.cols.high)) {
      *region = parser.region;
      return true;
    }
    *rows = (KmInterval){rows->low + excess.rows.low, rows->high - excess.rows.high};
    *cols = (KmInterval){cols->low + excess.cols.low, cols->high - excess.cols.high};
  }
  return false;
}
