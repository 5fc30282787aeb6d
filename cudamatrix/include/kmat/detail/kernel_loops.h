/* What KM_KERNEL expands to: the body's CPU loop for each precision and instruction set, its text
 * for NVRTC, and the function that KM_CALL calls. Not for direct use. */
#ifndef KMAT_DETAIL_KERNEL_LOOPS_H
#define KMAT_DETAIL_KERNEL_LOOPS_H

#include <kmat/detail/each.h>
#include <kmat/detail/kernel_access.h>
#include <kmat/detail/kernel_maths.h>
#include <kmat/detail/kernel_types.h>

#define KM_DETAIL_TYPE_real KM_PARAMETER_REAL
#define KM_DETAIL_TYPE_float KM_F32
#define KM_DETAIL_TYPE_double KM_F64
#define KM_DETAIL_TYPE_int KM_I32
#define KM_DETAIL_TYPE_int32_t KM_I32
#define KM_DETAIL_TYPE_int64_t KM_I64
#define KM_DETAIL_TYPE_KmC64 KM_C64
#define KM_DETAIL_TYPE_KmC128 KM_C128

#define KM_DETAIL_UNUSED __attribute__((unused))

/* The code for a parameter of type T, name x and slot s before the loops, before the body and after
 * it. NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define KM_DETAIL_POINTER(T, x, s)              \
  T *const km_data_##x = (T *)km_parameter_##x; \
  const int64_t km_stride_##x KM_DETAIL_UNUSED = (s).stride;
#define KM_DETAIL_ELEMENT(x) km_data_##x[km_r * km_stride_##x + km_c]
#define KM_DETAIL_INDEXED(T, Element, x, s, is_written)                                    \
  typedef Element km_element_##x KM_DETAIL_UNUSED;                                         \
  Element *const x KM_DETAIL_UNUSED = (T *)km_parameter_##x;                               \
  const int64_t x##_stride = (s).stride, x##_rows = (s).value[0], x##_cols = (s).value[1]; \
  T km_scratch_##x = 1;                                                                    \
  KmIndexedOperand km_operand_##x = {                                                      \
      km_mode,   &km_tile,   #x,       is_written, (char *)km_parameter_##x,               \
      sizeof(T), x##_stride, x##_rows, x##_cols,   &km_scratch_##x,                        \
      0,         0};

#define KM_DETAIL_BEFORE_IN KM_DETAIL_POINTER
#define KM_DETAIL_BEFORE_OUT KM_DETAIL_POINTER
#define KM_DETAIL_BEFORE_INOUT KM_DETAIL_POINTER
#define KM_DETAIL_BEFORE_PER_ROW KM_DETAIL_POINTER
#define KM_DETAIL_BEFORE_PER_COL KM_DETAIL_POINTER
#define KM_DETAIL_BEFORE_SUM KM_DETAIL_POINTER
#define KM_DETAIL_BEFORE_READ(T, x, s) KM_DETAIL_INDEXED(T, const T, x, s, false)
#define KM_DETAIL_BEFORE_WRITE(T, x, s) KM_DETAIL_INDEXED(T, T, x, s, true)
#define KM_DETAIL_BEFORE_VALUE(T, x, s)                  \
  T km_value_##x;                                        \
  __builtin_memcpy(&km_value_##x, (s).value, sizeof(T)); \
  const T x KM_DETAIL_UNUSED = km_value_##x;
#define KM_DETAIL_BEFORE_ROWS(T, x, s)
#define KM_DETAIL_BEFORE_COLS(T, x, s)

#define KM_DETAIL_LOAD_IN(T, x) const T x KM_DETAIL_UNUSED = KM_DETAIL_ELEMENT(x);
#define KM_DETAIL_LOAD_OUT(T, x) T x = 0;
#define KM_DETAIL_LOAD_INOUT(T, x) T x = KM_DETAIL_ELEMENT(x);
#define KM_DETAIL_LOAD_PER_ROW(T, x)
#define KM_DETAIL_LOAD_PER_COL(T, x) const T x KM_DETAIL_UNUSED = km_data_##x[km_c];
#define KM_DETAIL_LOAD_SUM KM_DETAIL_LOAD_OUT
#define KM_DETAIL_LOAD_READ(T, x) km_operand_##x.current_col = col, km_operand_##x.violations = 0;
#define KM_DETAIL_LOAD_WRITE KM_DETAIL_LOAD_READ
#define KM_DETAIL_LOAD_VALUE(T, x)
#define KM_DETAIL_LOAD_ROWS(T, x)
#define KM_DETAIL_LOAD_COLS(T, x)

/* Only some roles have these phases. For the others, the pasted name is not a macro, and
 * KM_DETAIL_SECOND selects KM_DETAIL_SKIP. */
#define KM_DETAIL_ROW_PER_ROW ~, KM_DETAIL_LOAD_ROW
#define KM_DETAIL_LOAD_ROW(T, x) const T x KM_DETAIL_UNUSED = km_data_##x[km_r];
#define KM_DETAIL_STORE_OUT ~, KM_DETAIL_STORE_ELEMENT
#define KM_DETAIL_STORE_INOUT ~, KM_DETAIL_STORE_ELEMENT
#define KM_DETAIL_STORE_SUM ~, KM_DETAIL_STORE_ELEMENT
#define KM_DETAIL_STORE_ELEMENT(T, x) KM_DETAIL_ELEMENT(x) = x;
#define KM_DETAIL_VIOLATIONS_READ ~, KM_DETAIL_OR_VIOLATIONS
#define KM_DETAIL_VIOLATIONS_WRITE ~, KM_DETAIL_OR_VIOLATIONS
#define KM_DETAIL_OR_VIOLATIONS(T, x) | km_operand_##x.violations
#define KM_DETAIL_SKIP(T, x)
#define KM_DETAIL_SECOND(first, second, ...) second
#define KM_DETAIL_PHASE(...) KM_DETAIL_SECOND(__VA_ARGS__, KM_DETAIL_SKIP, ~)

/* Each takes (n, (role, type, name)) from KM_DETAIL_EACH. */
#define KM_DETAIL_BEFORE(n, p) KM_DETAIL_BEFORE_OPENED(n, KM_DETAIL_OPEN p)
#define KM_DETAIL_BEFORE_OPENED(...) KM_DETAIL_BEFORE_OF(__VA_ARGS__)
#define KM_DETAIL_BEFORE_OF(n, role, T, x) KM_DETAIL_BEFORE_##role(T, x, km_slots[km_last - (n)])
#define KM_DETAIL_ROW(n, p) KM_DETAIL_ROW_OF p
#define KM_DETAIL_ROW_OF(role, T, x) KM_DETAIL_PHASE(KM_DETAIL_ROW_##role)(T, x)
#define KM_DETAIL_LOAD(n, p) KM_DETAIL_LOAD_OF p
#define KM_DETAIL_LOAD_OF(role, T, x) KM_DETAIL_LOAD_##role(T, x)
#define KM_DETAIL_STORE(n, p) KM_DETAIL_STORE_OF p
#define KM_DETAIL_STORE_OF(role, T, x) KM_DETAIL_PHASE(KM_DETAIL_STORE_##role)(T, x)
#define KM_DETAIL_VIOLATIONS(n, p) KM_DETAIL_VIOLATIONS_OF p
#define KM_DETAIL_VIOLATIONS_OF(role, T, x) KM_DETAIL_PHASE(KM_DETAIL_VIOLATIONS_##role)(T, x)
#define KM_DETAIL_IS_INDEXED(n, p) KM_DETAIL_IS_INDEXED_OF p
#define KM_DETAIL_IS_INDEXED_OF(role, T, x) \
  | (1 << KM_ROLE_##role & (1 << KM_ROLE_READ | 1 << KM_ROLE_WRITE))
#define KM_DETAIL_DESCRIBE(n, p) KM_DETAIL_DESCRIBE_OF p
#define KM_DETAIL_DESCRIBE_OF(role, T, x) {KM_ROLE_##role, KM_DETAIL_TYPE_##T, #x}
#define KM_DETAIL_IS_REAL(n, p) KM_DETAIL_IS_REAL_OF p
#define KM_DETAIL_IS_REAL_OF(role, T, x) | ((int)KM_DETAIL_TYPE_##T < 0)
#define KM_DETAIL_DECLARE(n, p) KmArgument KM_DETAIL_NAME_OF p
#define KM_DETAIL_ADDRESS(n, p) void *KM_DETAIL_RESTRICT KM_DETAIL_NAME_OF p KM_DETAIL_UNUSED
#define KM_DETAIL_DATA(n, p) km_slots[km_last - (n)].data
#define KM_DETAIL_NAME(n, p) KM_DETAIL_NAME_OF p
#define KM_DETAIL_NAME_OF(role, T, x) km_parameter_##x

/* gcc's -O2 vectorises only loops of a known length. The other three options keep a body's
 * conditionals in a form that gcc can convert to masks. clang's pragma for independent iterations
 * would let them share a body's local arrays, so clang gets `restrict` instead. */
#ifdef __clang__
#define KM_DETAIL_OPTIMISED
#define KM_DETAIL_INDEPENDENT
#define KM_DETAIL_RESTRICT __restrict__
#define KM_DETAIL_USES_RESTRICT true
#define KM_DETAIL_TARGET_AVX512 __attribute__((target(KM_DETAIL_AVX512), min_vector_width(512)))
#else
#define KM_DETAIL_OPTIMISED \
  __attribute__((optimize("O3", "no-trapping-math", "no-thread-jumps", "no-tree-pre")))
#define KM_DETAIL_INDEPENDENT _Pragma("GCC ivdep")
#define KM_DETAIL_RESTRICT
#define KM_DETAIL_USES_RESTRICT false
#define KM_DETAIL_TARGET_AVX512 __attribute__((target(KM_DETAIL_AVX512 ",prefer-vector-width=512")))
#endif
#ifndef __OPTIMIZE__
#undef KM_DETAIL_OPTIMISED
#define KM_DETAIL_OPTIMISED
#endif
#define KM_DETAIL_AVX512 "avx512f,avx512dq,avx512vl,avx512bw,avx2,fma"
#define KM_DETAIL_TARGET_AVX2 __attribute__((target("avx2,fma")))
#ifndef __x86_64__
#undef KM_DETAIL_TARGET_AVX2
#undef KM_DETAIL_TARGET_AVX512
#define KM_DETAIL_TARGET_AVX2
#define KM_DETAIL_TARGET_AVX512
#endif

/* Each mode is a constant in its own copy of the loop. A kernel with no KM_READ or KM_WRITE has
 * only the unchecked copy. */
#define KM_DETAIL_IN_MODE(loop, mode, parameters)     \
  loop(km_slots, km_last, *km_tile, KM_ACCESS_##mode, \
       KM_DETAIL_LIST(KM_DETAIL_DATA, KM_DETAIL_OPEN parameters))
#define KM_DETAIL_FOR_ISA(loop, isa, target, parameters)                                        \
  target KM_DETAIL_OPTIMISED static inline void loop##isa(const KmSlot *km_slots,               \
                                                          const KmTile *km_tile) {              \
    enum { km_is_indexed = 0 KM_DETAIL_EACH(KM_DETAIL_IS_INDEXED, KM_DETAIL_OPEN parameters) }; \
    const int km_last = KM_DETAIL_COUNT parameters - 1;                                         \
    if (km_is_indexed == 0 || km_tile->access_mode == KM_ACCESS_UNCHECKED) {                    \
      KM_DETAIL_IN_MODE(loop, UNCHECKED, parameters);                                           \
    } else if (km_tile->access_mode == KM_ACCESS_PROBE_FAST) {                                  \
      KM_DETAIL_IN_MODE(loop, PROBE_FAST, parameters);                                          \
    } else if (km_tile->access_mode == KM_ACCESS_PROBE_EXACT) {                                 \
      KM_DETAIL_IN_MODE(loop, PROBE_EXACT, parameters);                                         \
    } else {                                                                                    \
      KM_DETAIL_IN_MODE(loop, CHECKED, parameters);                                             \
    }                                                                                           \
  }

/* The unused declarations make it an error to name a parameter `row`, `col` or `index`. */
#define KM_DETAIL_LOOPS(loop, Real, parameters, ...)                                            \
  KM_DETAIL_OPTIMISED static inline __attribute__((always_inline)) void loop(                   \
      const KmSlot *km_slots KM_DETAIL_UNUSED, const int km_last KM_DETAIL_UNUSED,              \
      const KmTile km_tile, const KmAccessMode km_mode,                                         \
      KM_DETAIL_LIST(KM_DETAIL_ADDRESS, KM_DETAIL_OPEN parameters)) {                           \
    typedef Real real KM_DETAIL_UNUSED;                                                         \
    KM_DETAIL_MATHS_##Real {                                                                    \
      const int row KM_DETAIL_UNUSED = 0, col KM_DETAIL_UNUSED = 0, index KM_DETAIL_UNUSED = 0; \
      const int64_t rows KM_DETAIL_UNUSED = km_tile.rows, cols KM_DETAIL_UNUSED = km_tile.cols; \
      KM_DETAIL_EACH(KM_DETAIL_BEFORE, KM_DETAIL_OPEN parameters)                               \
      uint64_t km_violations = 0;                                                               \
      for (int64_t km_r = 0; km_r < km_tile.height; km_r++) {                                   \
        const int64_t row KM_DETAIL_UNUSED = km_tile.row + km_r;                                \
        KM_DETAIL_EACH(KM_DETAIL_ROW, KM_DETAIL_OPEN parameters)                                \
        KM_DETAIL_INDEPENDENT                                                                   \
        for (int64_t km_c = 0; km_c < km_tile.width; km_c++) {                                  \
          const int64_t col KM_DETAIL_UNUSED = km_tile.col + km_c;                              \
          const int64_t index KM_DETAIL_UNUSED = km_tile.index + km_r * cols + km_c;            \
          KM_DETAIL_EACH(KM_DETAIL_LOAD, KM_DETAIL_OPEN parameters)                             \
          const int km_false = 0;                                                               \
          do {                                                                                  \
            __VA_ARGS__;                                                                        \
          } while (km_false);                                                                   \
          km_violations |=                                                                      \
              UINT64_C(0) KM_DETAIL_EACH(KM_DETAIL_VIOLATIONS, KM_DETAIL_OPEN parameters);      \
          if (km_mode >= KM_ACCESS_PROBE_EXACT) continue;                                       \
          KM_DETAIL_EACH(KM_DETAIL_STORE, KM_DETAIL_OPEN parameters)                            \
        }                                                                                       \
      }                                                                                         \
      if (km_mode >= KM_ACCESS_PROBE_EXACT) *km_tile.probe_result = km_violations >> 63;        \
    }                                                                                           \
  }                                                                                             \
  KM_DETAIL_FOR_ISA(loop, _baseline, , parameters)                                              \
  KM_DETAIL_FOR_ISA(loop, _avx2, KM_DETAIL_TARGET_AVX2, parameters)                             \
  KM_DETAIL_FOR_ISA(loop, _avx512, KM_DETAIL_TARGET_AVX512, parameters)

/* A loop for which `is_used` is false is never referenced, and so never compiled. */
#define KM_DETAIL_TABLE(loop, is_used)                                 \
  {(is_used) ? loop##_baseline : NULL, (is_used) ? loop##_avx2 : NULL, \
   (is_used) ? loop##_avx512 : NULL}

static KmSharedText *km_shared_texts KM_DETAIL_UNUSED;

/* clang 22 reports __COUNTER__ as an extension under -pedantic. */
#ifdef __has_warning
#if __has_warning("-Wc2y-extensions")
#define KM_DETAIL_ALLOW_COUNTER _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#endif
#endif
#ifndef KM_DETAIL_ALLOW_COUNTER
#define KM_DETAIL_ALLOW_COUNTER
#endif

#define KM_DETAIL_PUSH_WARNINGS                                                 \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") \
      KM_DETAIL_ALLOW_COUNTER
#define KM_DETAIL_POP_WARNINGS _Pragma("GCC diagnostic pop")

#define KM_DETAIL_KERNEL(name, parameters, ...)                                                    \
  KM_DETAIL_PUSH_WARNINGS                                                                          \
  KM_DETAIL_LOOPS(name##_loop_f32, float, parameters, __VA_ARGS__)                                 \
  KM_DETAIL_LOOPS(name##_loop_f64, double, parameters, __VA_ARGS__)                                \
  static const KmParameter name##_parameters[] = {                                                 \
      KM_DETAIL_LIST(KM_DETAIL_DESCRIBE, KM_DETAIL_OPEN parameters)};                              \
  enum { name##_has_real = 0 KM_DETAIL_EACH(KM_DETAIL_IS_REAL, KM_DETAIL_OPEN parameters) };       \
  static KmKernel name##_kernel = {#name,                                                          \
                                   __extension__ #__VA_ARGS__,                                     \
                                   __FILE__,                                                       \
                                   __LINE__,                                                       \
                                   __COUNTER__,                                                    \
                                   &km_shared_texts,                                               \
                                   KM_DETAIL_COUNT parameters,                                     \
                                   name##_parameters,                                              \
                                   {KM_DETAIL_TABLE(name##_loop_f32, name##_has_real != 0),        \
                                    KM_DETAIL_TABLE(name##_loop_f64, 1)},                          \
                                   KM_DETAIL_USES_RESTRICT,                                        \
                                   0,                                                              \
                                   NULL};                                                          \
  KM_DETAIL_POP_WARNINGS                                                                           \
  KM_DETAIL_UNUSED static inline KmStatus name(                                                    \
      KM_DETAIL_LIST(KM_DETAIL_DECLARE, KM_DETAIL_OPEN parameters)) {                              \
    const KmArgument km_arguments[] = {KM_DETAIL_LIST(KM_DETAIL_NAME, KM_DETAIL_OPEN parameters)}; \
    return km_kernel_run(&name##_kernel, km_arguments);                                            \
  }                                                                                                \
  struct km_takes_a_semicolon

#define KM_DETAIL_SHARED(...)                                                       \
  __VA_ARGS__ KM_DETAIL_PUSH_WARNINGS KM_DETAIL_REGISTER(__COUNTER__, #__VA_ARGS__) \
      KM_DETAIL_POP_WARNINGS struct km_takes_a_semicolon

#define KM_DETAIL_FUNCTION(type, name, parameters, ...)                                          \
  KM_DETAIL_PUSH_WARNINGS                                                                        \
  KM_DETAIL_INLINE type name parameters {                                                        \
    KM_DETAIL_INLINE_MATHS { __VA_ARGS__ }                                                       \
  }                                                                                              \
  KM_DETAIL_REGISTER(__COUNTER__, "inline " #type " " #name #parameters " { " #__VA_ARGS__ " }") \
  KM_DETAIL_POP_WARNINGS                                                                         \
  struct km_takes_a_semicolon

#define KM_DETAIL_REGISTER(order, text) KM_DETAIL_REGISTER_AS(order, text)
#define KM_DETAIL_REGISTER_AS(order, text)                                         \
  __attribute__((constructor(101))) static void km_register_shared_##order(void) { \
    static KmSharedText shared_text = {__extension__ text, __LINE__, order, NULL}; \
    shared_text.next = km_shared_texts;                                            \
    km_shared_texts = &shared_text;                                                \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
