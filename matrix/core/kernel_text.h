/* Scans the text of a user kernel's body, in which macros have been expanded and each run of white
 * space is one space. */
#ifndef KM_MATRIX_CORE_KERNEL_TEXT_H
#define KM_MATRIX_CORE_KERNEL_TEXT_H

#include <stddef.h>

/* KM_AT(x, r, c) expands to (*(km_element_x *)km_locate_element(&km_operand_x, r, c)). */
#define KM_AT_PREFIX "(*(km_element_"

/* isalnum would depend on the locale. */
static inline bool km_is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/* The length of the identifier or integer that starts at `text`, or 0. */
static inline size_t km_get_word_length(const char *text) {
  size_t length = 0;
  while (km_is_word_character(text[length])) length++;
  return length;
}

/* Returns the first occurrence of `word` as a complete token of `text`, at or after `from`, or
 * null. */
const char *km_find_word(const char *text, const char *from, const char *word);

static inline bool km_has_word(const char *text, const char *word) {
  return km_find_word(text, text, word);
}

/* The `while (0)` that ends a macro does not count. */
bool km_has_while_loop(const char *text);

/* The character after the parenthesis that closes the first one in `text`. */
const char *km_skip_parentheses(const char *text);

/* The end of the statement that starts at `text`, including any `else` branches. */
const char *km_skip_statement(const char *text);

/* Whether the range [begin, end) of `text` initialises, assigns to, increments, decrements or takes
 * the address of the variable `name`, or of one of its members or elements. */
bool km_modifies_variable(const char *text, const char *begin, const char *end, const char *name,
                          size_t length);

#endif
