#include "matrix/core/chain.h"

#include <ctype.h>
#include <string.h>

static const struct {
  const char *name, *value;
} formulas[] = {
#define X(name, input_count, modes, cost, complex_form, value) [KM_MAP_##name] = {#name, #value},
    KM_MAPS(X)
#undef X
#define X(name, ...) [KM_MAP_##name] = {#name},
        KM_PAIR_MAPS(X) KM_COMPLEX_ONLY_MAPS(X)
#undef X
};

int km_count_chain_parameters(const KmChainArgs *chain) {
  int count = (chain->scalar_count + 1) / 2;
  for (const KmChainStep *step = chain->steps; step < chain->steps + chain->step_count; step++) {
    for (int i = 0; step->kernel && i < step->kernel->kernel->count; i++)
      count += km_get_role(step->kernel, i) == KM_ROLE_VALUE;
  }
  return count + chain->variable_count + (chain->reduction != nullptr) + 1;
}

static bool is_identifier_character(char c) { return isalnum((unsigned char)c) || c == '_'; }

bool km_map_uses_scalar(KmMapOp op, char scalar) {
  const char *value = formulas[op].value;
  for (const char *c = value; (c = strchr(c, scalar)); c++) {
    if ((c == value || !is_identifier_character(c[-1])) && !is_identifier_character(c[1]))
      return true;
  }
  return false;
}

const char *km_get_map_name(KmMapOp op) { return formulas[op].name; }

static const struct {
  const char *name, *term;
} reductions[] = {
#define X(name, axes, flags, traits, key, term, ...) {#name, #term},
    KM_REDUCTIONS(X)
#undef X
};

const char *km_get_reduction_name(KmReduceOp op) { return reductions[op].name; }

const char *km_get_sum_term(KmReduceOp op) {
  const bool is_sum = op == KM_REDUCE_sum || op == KM_REDUCE_squares || op == KM_REDUCE_dot;
  return is_sum ? reductions[op].term + strlen("TERM") : nullptr;
}
