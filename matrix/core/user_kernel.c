/* Derives a kernel's traits from the text of its body, in which macros have been expanded. A wrong
 * cost estimate affects only speed. */
#include <string.h>

#include "matrix/core/kernel_indexes.h"
#include "matrix/core/kernel_text.h"

/* Whether a loop's termination may depend on an element, which a probe replaces if it is out of
 * range. That is so unless the header of a `for` alone controls the loop. */
static bool has_data_dependent_loop(const char *body) {
  for (const char *at = body; (at = km_find_word(body, at, "for")); at++) {
    const char *access = strstr(at, KM_AT_PREFIX), *header_end = km_skip_parentheses(at);
    if ((access && access < header_end) || km_has_word(at, "break")) return true;
    const char *loop_end = km_skip_statement(header_end);
    for (const char *word = at + strlen("for"); word < header_end; word++) {
      const size_t length = km_get_word_length(word);
      const bool is_variable =
          length && *word > '9' && !km_is_word_character(word[length + strspn(word + length, " ")]);
      if (is_variable && km_modifies_variable(body, header_end, loop_end, word, length))
        return true;
      word += length;
    }
  }
  return km_has_while_loop(body) || km_has_word(body, "goto");
}

static bool takes_element_address(const char *body) {
  for (const char *at = body; (at = strstr(at, KM_AT_PREFIX)); at++) {
    const char *before = at;
    while (before > body && strchr(" (", before[-1])) before--;
    if (before - body >= 2 && before[-1] == '&' && before[-2] != '&') return true;
  }
  return false;
}

/* Whether the body never reads back what it stores in the KM_WRITE operand `name`: every access is
 * an assignment through KM_AT, or the only one is a compound assignment outside any loop. */
static bool is_write_only(const char *body, const char *name, bool has_loop) {
  const size_t length = strlen(name);
  int access_count = 0;
  bool has_compound = false;
  for (const char *at = body; (at = strstr(at, KM_AT_PREFIX)); at++) {
    const char *operand = at + strlen(KM_AT_PREFIX);
    if (strncmp(operand, name, length) != 0 || km_is_word_character(operand[length])) continue;
    const char *next = km_skip_parentheses(at);
    next += strspn(next, " ");
    const bool is_compound = *next && strchr("+-*/", *next) && next[1] == '=';
    if (!is_compound && (*next != '=' || next[1] == '=')) return false;
    has_compound |= is_compound;
    access_count++;
  }
  return !km_has_word(body, name) && (!has_compound || (access_count == 1 && !has_loop));
}

static bool can_probe(const KmKernel *kernel, bool has_loop) {
  const char *body = kernel->body;
  for (int i = 0; i < kernel->count; i++) {
    const KmParameter *p = &kernel->parameters[i];
    if (p->role == KM_ROLE_WRITE && !is_write_only(body, p->name, has_loop)) return false;
  }
  return !has_data_dependent_loop(body) && !takes_element_address(body) &&
         !km_has_word(body, "printf");
}

/* has_data_dependent_loop finds only KM_AT, so any other use of an indexed operand counts. */
static bool loops_on_elements(const KmKernel *kernel) {
  bool is_named = false;
  for (int i = 0; i < kernel->count; i++) {
    const KmParameter *p = &kernel->parameters[i];
    is_named |= km_is_indexed(p->role) && km_has_word(kernel->body, p->name);
  }
  return km_has_indexed_operand(kernel) &&
         (is_named || takes_element_address(kernel->body) || has_data_dependent_loop(kernel->body));
}

/* The unit is a quarter of that of KmKernelTraits.cost. */
static int64_t estimate_arithmetic_cost(const char *text) {
  int64_t cost = 0;
  for (const char *at = text; *at; at++) {
    if (strchr("+-*?[", *at)) cost += 1;
    if (strchr("/%", *at)) cost += 4;
    if (*at == '(' && at > text && km_is_word_character(at[-1])) cost += 12;
    /* KM_AT's text counts as 14, but its arithmetic is 3. */
    if (strncmp(at, KM_AT_PREFIX, strlen(KM_AT_PREFIX)) == 0) cost -= 11;
  }
  return cost;
}

static KmKernelTraits analyse_body(const KmKernel *kernel) {
  const char *body = kernel->body;
  KmKernelTraits traits = {.is_known = true,
                           .uses_row_or_col = km_has_word(body, "row") || km_has_word(body, "col"),
                           .has_loop = km_has_while_loop(body) || km_has_word(body, "for"),
                           .uses_at = strstr(body, KM_AT_PREFIX) != nullptr,
                           .has_return = km_has_word(body, "return")};
  traits.can_probe = can_probe(kernel, traits.has_loop);
  traits.loops_on_elements = traits.has_loop && loops_on_elements(kernel);
  traits.has_interval_indexes = traits.uses_at && km_has_interval_indexes(kernel);
  int64_t cost = estimate_arithmetic_cost(body) / 4 + 1;
  for (int i = 0; i < kernel->count; i++) cost += kernel->parameters[i].role == KM_ROLE_IN;
  traits.cost = (uint16_t)km_min(traits.has_loop ? 64 * cost : cost, UINT16_MAX);
  return traits;
}

/* Threads that race here store the same value. */
KmKernelTraits km_get_kernel_traits(KmKernel *kernel) {
  union {
    uint32_t bits;
    KmKernelTraits traits;
  } cached = {__atomic_load_n(&kernel->traits, __ATOMIC_RELAXED)};
  static_assert(sizeof cached == sizeof cached.bits, "the traits are stored as one word");
  if (!cached.traits.is_known) {
    cached.traits = analyse_body(kernel);
    __atomic_store_n(&kernel->traits, cached.bits, __ATOMIC_RELAXED);
  }
  return cached.traits;
}
