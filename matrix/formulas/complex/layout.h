/* A complex map with its access modes resolved to strides, as the kernels of both backends read it.
 */
#ifndef KM_MATRIX_FORMULAS_COMPLEX_LAYOUT_H
#define KM_MATRIX_FORMULAS_COMPLEX_LAYOUT_H

#include "matrix/core/map.h"

typedef struct ComplexLayout {
  KmComplexOp op;
  bool is_transposed; /* the first input */
  int64_t rows, cols;
  KmComplexRows dst, in[2];
  double p[2], q[2];
} ComplexLayout;

static inline KmComplexRows resolve_source(const KmMapSource *source) {
  KmComplexRows x = km_make_complex_rows(source->data, source->stride, source->dtype);
  if (source->access == KM_PER_ROW) x.column_stride = 0;
  if (source->access == KM_TRANSPOSED) {
    x.column_stride = x.stride;
    x.stride = x.component_count;
  }
  return x;
}

static inline void init_complex_layout(ComplexLayout *layout, const KmMapArgs *args) {
  layout->op = km_map_traits[args->op].complex_form;
  layout->is_transposed = args->input_count > 0 && args->in[0].access == KM_TRANSPOSED;
  layout->rows = args->rows;
  layout->cols = args->cols;
  layout->dst = km_make_complex_rows(args->dst, args->stride, args->dtype);
  for (int i = 0; i < km_complex_traits[layout->op].input_count; i++) {
    /* The complex form of `square` is a product, whose factors are both the only input. */
    layout->in[i] = resolve_source(&args->in[km_min(i, args->input_count - 1)]);
  }
  layout->p[0] = args->p;
  layout->p[1] = args->p_imag;
  layout->q[0] = args->q;
  layout->q[1] = args->q_imag;
}

#endif
