/* Bounds-checked access to KM_READ and KM_WRITE operands on a GPU. An access out of range is noted
 * and redirected, to the fault record or for a read to an element of the operand, so a body's loads
 * need no branches. */

/* Unless KM_IS_LARGE, every valid index and offset fits in 31 bits. */
#if KM_IS_LARGE
typedef int64_t KmSignedIndex;
typedef uint64_t KmIndex;
#else
typedef int32_t KmSignedIndex;
typedef uint32_t KmIndex;
#endif

/* The compiler would turn a conditional expression into a branch around the index arithmetic. */
template <typename T>
__forceinline__ T *km_select_pointer(bool condition, T *if_true, T *if_false) {
  T *result;
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; selp.b64 %0, %2, %3, p; }"
      : "=l"(result)
      : "r"((unsigned)condition), "l"(if_true), "l"(if_false));
  __builtin_assume(__isGlobal(result));
  return result;
}

template <typename T>
struct KmIndexedOperand {
  const KmUserLaunch *launch;
  T *data; /* `fallback` if the operand is empty */
  T *fallback;
  int64_t rows, cols, stride;
  KmIndex last_row, last_col, last_offset; /* 0 if the operand is empty */
  int parameter_index;
  bool is_written, is_empty;
  /* The violations so far. Reads by KM_AT track maxima, which costs less than comparing. */
  bool has_flagged_violation = false;
  KmIndex max_row = 0, max_col = 0;

  __forceinline__ bool has_violation() const {
    return has_flagged_violation | (max_row > last_row) | (max_col > last_col);
  }

  /* format_access_fault in launch.c formats these values. */
  __forceinline__ void report_violation() const {
    km_report_fault(launch->fault_sink, {launch->kernel_address, parameter_index, rows, cols});
  }

  __forceinline__ static bool is_truncated(int64_t index) { return (KmSignedIndex)index != index; }

  __forceinline__ static bool exceeds(int64_t index, KmIndex last) {
    return is_truncated(index) | ((KmIndex)index > last);
  }

  __forceinline__ T *select_address(KmIndex offset, bool is_outside) {
    is_outside |= is_empty;
    /* A loop that tests the substituted element might never end. */
    if (KM_EXITS_ON_VIOLATION && is_outside) {
      report_violation();
      asm volatile("exit;");
    }
    if (KM_EXITS_ON_VIOLATION) return data + offset;
    has_flagged_violation |= is_outside;
    return km_select_pointer(is_outside, fallback, data + offset);
  }
};

/* The compiler would derive a comparison from `min`, and keep it in a predicate register. */
__forceinline__ KmIndex km_clamp_index(KmIndex index, KmIndex last) {
#if KM_IS_LARGE
  return min(index, last);
#else
  asm("min.u32 %0, %0, %1;" : "+r"(index) : "r"(last));
  return index;
#endif
}

template <typename T>
__forceinline__ T *km_locate_element(KmIndexedOperand<T> *x, int64_t r, int64_t c) {
  const KmIndex stride = x->stride, row = r, col = c;
  if (KM_EXITS_ON_VIOLATION || x->is_written) {
    return x->select_address(row * stride + col,
                             x->exceeds(r, x->last_row) | x->exceeds(c, x->last_col));
  }
  x->has_flagged_violation |= x->is_empty | x->is_truncated(r) | x->is_truncated(c);
  x->max_row = max(x->max_row, row);
  x->max_col = max(x->max_col, col);
  return x->data + (km_clamp_index(row, x->last_row) * stride + km_clamp_index(col, x->last_col));
}

/* The operand's name in a body. */
template <typename T>
struct KmCheckedPointer {
  KmIndexedOperand<T> *operand;
  int64_t start;

  __forceinline__ T &operator[](int64_t i) const {
    const KmIndex offset = start + i, stride = operand->stride, cols = operand->cols;
    const bool is_packed = stride == cols || operand->last_row == 0;
    const bool is_outside = operand->exceeds(start + i, operand->last_offset) ||
                            (!is_packed && offset % stride >= cols);
    return *operand->select_address(offset, is_outside);
  }
  __forceinline__ T &operator*() const { return (*this)[0]; }
  __forceinline__ KmCheckedPointer operator+(int64_t i) const { return {operand, start + i}; }
  __forceinline__ operator T *() const { return operand->data + start; }
  template <typename Other>
  __forceinline__ explicit operator Other *() const {
    return (Other *)(operand->data + start);
  }
};
