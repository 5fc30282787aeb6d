#include "cudamatrix/jit/source.h"

#include <kmat/detail/kernel_maths.h>
#include <stdio.h>
#include <stdlib.h>

#include "cudamatrix/jit/launch.h"
#include "cudamatrix/jit/texts.h"

static const char *const type_names[KM_DTYPE_COUNT] = {
    [KM_F32] = "float", [KM_F64] = "double",  [KM_I32] = "int32_t",     [KM_I64] = "int64_t",
    [KM_C64] = "KmC64", [KM_C128] = "KmC128", [KM_F16] = "KmStoredF16", [KM_BF16] = "KmStoredBf16"};
static const char *const role_names[] = {"IN",   "OUT",   "INOUT", "PER_ROW", "PER_COL",
                                         "READ", "WRITE", "SUM",   "VALUE"};

KmKernelVariant km_get_kernel_variant(const KmUserKernelArgs *args) {
  KmKernelVariant variant = {args->real_dtype};
  int64_t max_extent = km_max(args->rows * args->cols, km_max(args->rows, args->cols));
  for (int i = 0; i < args->kernel->count; i++) {
    variant.dtypes[i] = args->stored_dtypes[i];
    if (km_get_role(args, i) >= KM_ROLE_SUM) continue;
    const int64_t rows = args->slots[i].value[0], cols = args->slots[i].value[1];
    const int64_t span = rows && cols ? (rows - 1) * args->slots[i].stride + cols : 0;
    max_extent = km_max(km_max(max_extent, span), km_max(rows, cols));
  }
  variant.is_large = max_extent > KM_USER_MAX_SMALL_EXTENT;
  return variant;
}

KmEntryShape km_get_entry_shape(KmKernel *kernel, const KmKernelVariant *variant, int entry) {
  /* A body with a loop has enough work for a thread at one position. */
  if (km_get_kernel_traits(kernel).has_loop) return (KmEntryShape){1, 1};
  /* If the body computes its own indexes, adjacent threads need adjacent positions to coalesce
   * their accesses. More positions amortise the set-up of its checks. */
  if (km_has_indexed_operand(kernel)) return (KmEntryShape){1, entry == KM_NARROW ? 8 : 1};
  if (entry == KM_NARROW) return (KmEntryShape){1, 4};
  int64_t max_element_size = 0, min_element_size = 16;
  for (int i = 0; i < kernel->count; i++) {
    const KmRole role = kernel->parameters[i].role;
    if (!km_spans_range(role) && role != KM_ROLE_PER_COL) continue;
    const int64_t size = (int64_t)km_dtype_size(variant->dtypes[i]);
    max_element_size = km_max(max_element_size, size);
    min_element_size = km_min(min_element_size, size);
  }
  /* Short packs of 16-bit elements would leave too few bytes in flight. */
  const int pack_count = min_element_size == 2 && max_element_size > 2 ? 2 : 1;
  return (KmEntryShape){max_element_size ? 16 / max_element_size : 1, pack_count};
}

void km_format_entry_name(char name[KM_ENTRY_NAME_SIZE], const KmKernel *kernel, int entry) {
  snprintf(name, KM_ENTRY_NAME_SIZE, "km_%s_%.80s", entry == KM_WIDE ? "wide" : "narrow",
           kernel->name);
}

/* Makes NVRTC's messages refer to the user's file. */
static void write_line_directive(FILE *out, const KmKernel *kernel, int line) {
  fprintf(out, "\n#line %d \"", line);
  for (const char *c = kernel->file; *c; c++)
    fputc(*c == '"' || *c == '\\' || *c == '\n' ? '?' : *c, out);
  fputs("\"\n", out);
}

/* Writes the KM_SHARED and KM_FUNCTION texts that precede the kernel, in source order. */
static void write_shared_texts(FILE *out, const KmKernel *kernel) {
  for (int last_order = -1;;) {
    const KmSharedText *next = nullptr;
    for (const KmSharedText *s = *kernel->shared; s; s = s->next) {
      if (s->order > last_order && s->order < (next ? next->order : kernel->order)) next = s;
    }
    if (!next) return;
    write_line_directive(out, kernel, next->line);
    fputs(next->text, out);
    last_order = next->order;
  }
}

#define REAL_FUNCTION(name, count, unused) REAL_FUNCTION_##count(#name)
#define REAL_FUNCTION_1(name) "#define km_" name "(x) (::" name "((km_real)(x)))\n"
#define REAL_FUNCTION_2(name) "#define km_" name "(x, y) (::" name "((km_real)(x), (km_real)(y)))\n"

/* Declares the names through which the body accesses its KM_READ and KM_WRITE operands. */
static void write_operand_names(FILE *out, const KmKernel *kernel, KmDtype real_dtype) {
  for (int i = 0; i < kernel->count; i++) {
    const KmParameter *p = &kernel->parameters[i];
    if (!km_is_indexed(p->role)) continue;
    const char *name = p->name;
    fprintf(out, "typedef %s%s km_element_%s; ", p->role == KM_ROLE_READ ? "const " : "",
            type_names[km_get_parameter_dtype(p, real_dtype)], name);
    fprintf(out, "const KmCheckedPointer<km_element_%s> %s = {&km_operand_%s, 0}; ", name, name,
            name);
    static const char *const fields[] = {"rows", "cols", "stride"};
    for (size_t k = 0; k < sizeof fields / sizeof *fields; k++) {
      fprintf(out, "const int64_t %s_%s = km_operand_%s.%s; ", name, fields[k], name, fields[k]);
    }
  }
}

/* After a violation, a loop that tests the substituted element might never end. A thread of a
 * kernel with sums cannot exit, because the reduction needs it, so its loops test for the
 * violation. */
static void write_loop_guards(FILE *out, const KmKernel *kernel) {
  fputs("\n#define km_has_violation (false", out);
  for (int i = 0; i < kernel->count; i++) {
    const KmParameter *p = &kernel->parameters[i];
    if (km_is_indexed(p->role)) fprintf(out, " | km_operand_%s.has_violation()", p->name);
  }
  fputs(
      ")\n#define for(...) for (__VA_ARGS__) if (km_has_violation) break; else\n"
      "#define while(...) while (!km_has_violation && (__VA_ARGS__))\n",
      out);
}

static void write_body(FILE *out, KmKernel *kernel, KmDtype real_dtype) {
  fprintf(out, "\ntypedef %s km_real;\n", type_names[real_dtype]);
  fputs(KM_DETAIL_REAL_MATHS(REAL_FUNCTION, ), out);
  if (km_has_role(kernel, KM_ROLE_SUM) && km_get_kernel_traits(kernel).loops_on_elements)
    write_loop_guards(out, kernel);
  write_line_directive(out, kernel, kernel->line);
  fputs(
      "__forceinline__ void km_body(const int64_t row, const int64_t col, const int64_t index, "
      "const int64_t rows, const int64_t cols",
      out);
  for (int i = 0; i < kernel->count; i++) {
    const KmParameter *p = &kernel->parameters[i];
    const char *type = type_names[km_get_parameter_dtype(p, real_dtype)], *name = p->name;
    if (km_is_indexed(p->role)) {
      fprintf(out, ", KmIndexedOperand<%s%s> &km_operand_%s",
              p->role == KM_ROLE_READ ? "const " : "", type, name);
    } else if (p->role == KM_ROLE_OUT || p->role == KM_ROLE_INOUT || p->role == KM_ROLE_SUM) {
      fprintf(out, ", %s &%s", type, name);
    } else if (p->role <= KM_ROLE_VALUE) {
      fprintf(out, ", const %s %s", type, name);
    }
  }
  fputs(") { typedef km_real real; ", out);
  write_operand_names(out, kernel, real_dtype);
  fprintf(out, "do { %s; } while (0); }\n#undef for\n#undef while\n", kernel->body);
}

void km_write_kernel_function(FILE *out, KmKernel *kernel, KmDtype real_dtype) {
  write_shared_texts(out, kernel);
  write_body(out, kernel, real_dtype);
}

const char *km_get_cuda_type_name(KmDtype dtype) { return type_names[dtype]; }

static void write_configuration(FILE *out, KmKernel *kernel, const KmKernelVariant *variant) {
  int sum_count = 0;
  fputs("#define KM_PARAMETERS(X)", out);
  for (int i = 0; i < kernel->count; i++) {
    const KmParameter *p = &kernel->parameters[i];
    if (p->role > KM_ROLE_VALUE) continue;
    fprintf(out, " X(%s, %s, %d)", role_names[p->role], type_names[variant->dtypes[i]], i);
    sum_count += p->role == KM_ROLE_SUM;
  }
  fprintf(out, "\n#define KM_COUNT %d\n#define KM_SUMS %d\n#define KM_F32 %d\n", kernel->count,
          sum_count, KM_F32);
  for (int entry = 0; entry < KM_ENTRY_COUNT; entry++) {
    const char *prefix = entry == KM_WIDE ? "#define KM_WIDE" : "#define KM_NARROW";
    const KmEntryShape shape = km_get_entry_shape(kernel, variant, entry);
    char name[KM_ENTRY_NAME_SIZE];
    km_format_entry_name(name, kernel, entry);
    fprintf(out, "%s %d\n%s_PACKS %d\n%s_NAME %s\n", prefix, shape.positions, prefix, shape.packs,
            prefix, name);
  }
}

KmStatus km_generate_kernel_source(KmKernel *kernel, const KmKernelVariant *variant,
                                   char **source) {
  size_t size;
  *source = nullptr;
  FILE *out = open_memstream(source, &size);
  if (!out) return KM_FAIL(KM_ERR_MEMORY, "out of host memory for the kernel's CUDA source");
  /* write_loop_guards handles the kernels with sums. */
  fprintf(out, "#define KM_EXITS_ON_VIOLATION %d\n#define KM_IS_LARGE %d\n",
          km_get_kernel_traits(kernel).loops_on_elements && !km_has_role(kernel, KM_ROLE_SUM),
          variant->is_large);
  fputs(KM_TEXT_PRELUDE KM_TEXT_FAULT_RECORD KM_TEXT_LAUNCH KM_TEXT_ACCESS
        "namespace km_c::km_user {",
        out);
  km_write_kernel_function(out, kernel, variant->real_dtype);
  fputs("}\n", out);
  write_configuration(out, kernel, variant);
  fputs("#line 1 \"loops.cuh\"\n" KM_TEXT_LOOPS, out);
  const bool has_failed = ferror(out);
  if (fclose(out) == 0 && !has_failed && *source) return KM_OK;
  free(*source);
  return KM_FAIL(KM_ERR_MEMORY, "out of host memory for the kernel's CUDA source");
}
