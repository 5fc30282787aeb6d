#include "cudamatrix/jit/chain_kernel.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cudamatrix/jit/source.h"

typedef struct ChainKernel {
  struct ChainKernel *next;
  KmKernel kernel;
  KmSharedText prelude, *first_text;
  KmParameter parameters[KM_MAX_PARAMETERS];
  char *text; /* the prelude and the body, each followed by a null character */
  size_t text_size;
} ChainKernel;

/* Parameter i is named p<i>, and the local copy of variable i is x<i>. */
typedef struct Builder {
  const KmChainArgs *chain;
  KmUserKernelArgs *call;
  FILE *out;
  KmParameter parameters[KM_MAX_PARAMETERS];
  int parameter_count;
  int open_pair; /* a parameter whose second scalar is unused, or -1 */
} Builder;

static int add_parameter(Builder *builder, KmRole role, int type, KmDtype stored_dtype,
                         KmSlot slot) {
#define NAMES(tens)                                                                         \
  "p" #tens "0", "p" #tens "1", "p" #tens "2", "p" #tens "3", "p" #tens "4", "p" #tens "5", \
      "p" #tens "6", "p" #tens "7", "p" #tens "8", "p" #tens "9"
  static const char *const names[] = {NAMES(), NAMES(1), NAMES(2)};
#undef NAMES
  static_assert(KM_MAX_PARAMETERS <= sizeof names / sizeof *names);
  const int i = builder->parameter_count++;
  builder->parameters[i] = (KmParameter){role, type, names[i]};
  builder->call->slots[i] = slot;
  builder->call->stored_dtypes[i] = stored_dtype;
  return i;
}

/* Two scalars share one complex parameter. */
static void write_scalar(Builder *builder, KmMapOp op, char name, double value) {
  if (!km_map_uses_scalar(op, name)) {
    fputs(", 0", builder->out);
    return;
  }
  const KmDtype dtype = builder->chain->dtype, pair_dtype = km_get_complex_dtype(dtype);
  const bool is_second = builder->open_pair >= 0;
  const int i = is_second
                    ? builder->open_pair
                    : add_parameter(builder, KM_ROLE_VALUE, pair_dtype, pair_dtype, (KmSlot){});
  builder->open_pair = is_second ? -1 : i;
  const float narrow = (float)value;
  const size_t size = km_dtype_size(dtype);
  memcpy((char *)builder->call->slots[i].value + is_second * size,
         dtype == KM_F32 ? (const void *)&narrow : &value, size);
  fprintf(builder->out, ", p%d.%s", i, is_second ? "im" : "re");
}

/* Writes the start of an assignment to a variable, up to its unrounded value. */
static void begin_assignment(const Builder *builder, int variable) {
  const KmDtype dtype = builder->chain->variables[variable].view.dtype;
  fprintf(builder->out, "x%d = km_chain::round_to_%s(", variable,
          km_is_storage_only(dtype) ? km_dtype_name(dtype) : "real");
}

static void write_input(const Builder *builder, const KmChainStep *step, int i) {
  fprintf(builder->out, "km_chain::isolate(x%d, zero << %d)", step->variables[i],
          (int)(step - builder->chain->steps));
}

static void write_map_step(Builder *builder, const KmChainStep *step) {
  const KmMapArgs *map = step->map;
  begin_assignment(builder, step->variables[0]);
  fprintf(builder->out, "km_chain::map_%s(", km_get_map_name(map->op));
  for (int i = 0; i < KM_MAX_MAP_INPUTS; i++) {
    fputs(i ? ", " : "", builder->out);
    if (i < map->input_count) write_input(builder, step, 1 + i);
    if (i >= map->input_count) fputc('0', builder->out);
  }
  write_scalar(builder, map->op, 'p', map->p);
  write_scalar(builder, map->op, 'q', map->q);
  fputs("));\n", builder->out);
}

static bool is_output(KmRole role) { return role == KM_ROLE_OUT || role == KM_ROLE_INOUT; }

static void write_kernel_step(Builder *builder, const KmChainStep *step) {
  const KmUserKernelArgs *args = step->kernel;
  FILE *out = builder->out;
  fputs("{ ", out);
  for (int i = 0; i < args->kernel->count; i++) {
    if (step->variables[i] == KM_NO_VARIABLE) continue;
    fprintf(out, "real y%d = ", i);
    if (km_get_role(args, i) != KM_ROLE_OUT) write_input(builder, step, i);
    fputs(km_get_role(args, i) == KM_ROLE_OUT ? "0; " : "; ", out);
  }
  fprintf(out, "km_step%d::km_body(row, col, index, rows, cols",
          (int)(step - builder->chain->steps));
  for (int i = 0; i < args->kernel->count; i++) {
    const KmRole role = km_get_role(args, i);
    const KmDtype dtype = km_get_slot_dtype(args, i);
    if (role < KM_ROLE_VALUE) {
      fprintf(out, ", y%d", i);
    } else if (role == KM_ROLE_VALUE) {
      fprintf(out, ", p%d", add_parameter(builder, role, dtype, dtype, args->slots[i]));
    }
  }
  fputs("); ", out);
  for (int i = 0; i < args->kernel->count; i++) {
    if (!is_output(km_get_role(args, i))) continue;
    begin_assignment(builder, step->variables[i]);
    fprintf(out, "y%d); ", i);
  }
  fputs("}\n", out);
  builder->call->is_packed &= !args->traits.uses_row_or_col;
}

static KmRole get_variable_role(const KmChainVariable *variable) {
  if (variable->is_stored) return variable->is_loaded ? KM_ROLE_INOUT : KM_ROLE_OUT;
  return variable->access == KM_PER_ROW   ? KM_ROLE_PER_ROW
         : variable->access == KM_PER_COL ? KM_ROLE_PER_COL
                                          : KM_ROLE_IN;
}

static void add_sum_parameter(Builder *builder, const KmReduceArgs *reduction) {
  KmSlot slot = {reduction->out[0].data, reduction->out[0].stride};
  memcpy(slot.value, (double[]){reduction->alpha, reduction->beta}, sizeof slot.value);
  add_parameter(builder, KM_ROLE_SUM, KM_F64, KM_F64, slot);
}

static void write_body(Builder *builder) {
  const KmChainArgs *chain = builder->chain;
  FILE *out = builder->out;
  if (chain->reduction) add_sum_parameter(builder, chain->reduction);
  fprintf(out, "const int64_t zero = p%d;\n",
          add_parameter(builder, KM_ROLE_VALUE, KM_I64, KM_I64, (KmSlot){}));
  int parameters[KM_MAX_CHAIN_VARIABLES];
  for (int i = 0; i < chain->variable_count; i++) {
    const KmChainVariable *variable = &chain->variables[i];
    const KmDense *view = &variable->view;
    fprintf(out, "real x%d;\n", i);
    if (!variable->is_loaded && !variable->is_stored) continue;
    parameters[i] =
        add_parameter(builder, get_variable_role(variable), KM_PARAMETER_REAL, view->dtype,
                      (KmSlot){view->data, view->stride, {view->rows, view->cols}});
    builder->call->is_packed &= km_is_packed(view);
    if (variable->is_loaded) fprintf(out, "x%d = p%d;\n", i, parameters[i]);
  }
  for (const KmChainStep *step = chain->steps; step < chain->steps + chain->step_count; step++)
    step->map ? write_map_step(builder, step) : write_kernel_step(builder, step);
  for (int i = 0; i < chain->variable_count; i++) {
    if (chain->variables[i].is_stored) fprintf(out, "p%d = x%d;\n", parameters[i], i);
  }
  if (!chain->reduction) return;
  const int8_t *in = chain->reduction_inputs;
  fprintf(out, "const double x = x%d, y = x%d;\np0 = %s", in[0], in[in[1] != KM_NO_VARIABLE],
          km_get_sum_term(chain->reduction->op));
}

/* The users' functions come first, so that the macros of the formulas do not affect them. */
static void write_prelude(FILE *out, const KmChainArgs *chain) {
  for (int i = 0; i < chain->step_count; i++) {
    const KmUserKernelArgs *args = chain->steps[i].kernel;
    if (!args) continue;
    fprintf(out, "namespace km_step%d {", i);
    km_write_kernel_function(out, args->kernel, args->real_dtype);
    fputs("}\n", out);
  }
  fprintf(out, "#define KM_BITS %zu\nnamespace km_chain {\n#include \"chain.cuh\"\n}\n",
          8 * km_dtype_size(chain->dtype));
  const KmReduceArgs *reduction = chain->reduction;
  if (!reduction) return;
  fprintf(out,
          "#define KM_CHAIN_SUMS_ROWS %d\n#define KM_CHAIN_RESULT %s\n#define KM_CHAIN_PACKS %d\n",
          reduction->axis == KM_AXIS_ROW, km_get_cuda_type_name(reduction->out_dtype[0]),
          KM_CHAIN_SUM_PACKS);
}

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

/* The text determines everything about the parameters except the roles of the inputs. */
static bool is_same_kernel(const ChainKernel *entry, const Builder *builder, const char *text,
                           size_t text_size) {
  if (entry->text_size != text_size || memcmp(entry->text, text, text_size) != 0 ||
      entry->kernel.count != builder->parameter_count)
    return false;
  for (int i = 0; i < builder->parameter_count; i++) {
    if (entry->parameters[i].role != builder->parameters[i].role ||
        entry->parameters[i].type != builder->parameters[i].type)
      return false;
  }
  return true;
}

/* Takes ownership of `text`. Returns null if memory is insufficient. */
static KmKernel *intern_kernel(const Builder *builder, char *text, size_t text_size) {
  static ChainKernel *cache;
  ChainKernel *entry = cache;
  while (entry && !is_same_kernel(entry, builder, text, text_size)) entry = entry->next;
  if (entry || !(entry = malloc(sizeof *entry))) {
    free(text);
    return entry ? &entry->kernel : nullptr;
  }
  *entry = (ChainKernel){cache,
                         {.name = "chain",
                          .body = text + strlen(text) + 1,
                          .file = "chain",
                          .line = 1,
                          .order = 1,
                          .shared = &entry->first_text,
                          .count = builder->parameter_count,
                          .parameters = entry->parameters},
                         {text, 1},
                         &entry->prelude,
                         .text = text,
                         .text_size = text_size};
  memcpy(entry->parameters, builder->parameters, sizeof entry->parameters);
  cache = entry;
  return &entry->kernel;
}

KmStatus km_make_chain_call(const KmChainArgs *chain, KmUserKernelArgs *call) {
  *call = (KmUserKernelArgs){
      .real_dtype = chain->dtype, .rows = chain->rows, .cols = chain->cols, .is_packed = true};
  char *text = nullptr;
  size_t text_size;
  Builder builder = {chain, call, open_memstream(&text, &text_size), .open_pair = -1};
  if (builder.out) {
    write_prelude(builder.out, chain);
    fputc('\0', builder.out);
    write_body(&builder);
    const bool has_failed = ferror(builder.out);
    if (fclose(builder.out) == 0 && !has_failed && text) {
      pthread_mutex_lock(&cache_lock);
      call->kernel = intern_kernel(&builder, text, text_size);
      pthread_mutex_unlock(&cache_lock);
    } else {
      free(text);
    }
  }
  return call->kernel ? KM_OK : KM_FAIL(KM_ERR_MEMORY, "out of host memory for a chain's source");
}
