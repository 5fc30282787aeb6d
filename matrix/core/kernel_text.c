#include "matrix/core/kernel_text.h"

#include <string.h>

const char *km_find_word(const char *text, const char *from, const char *word) {
  for (const char *at = from; (at = strstr(at, word)); at++) {
    if ((at == text || !km_is_word_character(at[-1])) && !km_is_word_character(at[strlen(word)]))
      return at;
  }
  return nullptr;
}

bool km_has_while_loop(const char *text) {
  for (const char *at = text; (at = km_find_word(text, at, "while")); at++) {
    const char *condition = at + strlen("while");
    if (strncmp(condition + (*condition == ' '), "(0)", 3) != 0) return true;
  }
  return false;
}

const char *km_skip_parentheses(const char *text) {
  for (int depth = 0; *text; text++) {
    depth += (*text == '(') - (*text == ')');
    if (*text == ')' && depth == 0) return text + 1;
  }
  return text;
}

const char *km_skip_statement(const char *text) {
  for (int depth = 0; *text; text++) {
    depth += (*text == '(' || *text == '{') - (*text == ')' || *text == '}');
    if (depth > 0 || (*text != ';' && *text != '}')) continue;
    if (strncmp(text + 1 + strspn(text + 1, " "), "else", 4) != 0) break;
  }
  return text;
}

/* Skips spaces, members and subscripts. */
static const char *skip_selectors(const char *text) {
  for (int depth = 0; *text; text++) {
    if (depth == 0 && !strchr(" .[", *text) && !km_is_word_character(*text)) break;
    depth += (*text == '[') - (*text == ']');
  }
  return text;
}

/* Whether the operators around the name that spans [before, next) of `text` can modify it. */
static bool is_modified(const char *text, const char *before, const char *next) {
  for (;; before--, next++) {
    while (before > text && before[-1] == ' ') before--;
    next = skip_selectors(next);
    if (before == text || before[-1] != '(' || *next != ')') break;
  }
  const size_t operator_length = strspn(next, "+-*/%&|^<>");
  const bool is_comparison = operator_length == 1 && strchr("<>", *next);
  if (next[operator_length] == '=' && next[operator_length + 1] != '=' && !is_comparison)
    return true;
  if (strncmp(next, "++", 2) == 0 || strncmp(next, "--", 2) == 0) return true;
  if (before - text < 2) return before > text && before[-1] != '{';
  if (before[-1] != '&') return strchr("+-", before[-1]) && before[-2] == before[-1];
  /* After a name or another &, this is a binary operator. After a parenthesis it may not be. */
  const char previous = before[before - text > 2 && before[-2] == ' ' ? -3 : -2];
  return before[-2] != '&' && !km_is_word_character(previous);
}

bool km_modifies_variable(const char *text, const char *begin, const char *end, const char *name,
                          size_t length) {
  for (const char *at = begin; at < end; at++) {
    if (strncmp(at, name, length) == 0 && (at == text || !km_is_word_character(at[-1])) &&
        !km_is_word_character(at[length]) && is_modified(text, at, at + length)) {
      return true;
    }
  }
  return false;
}
