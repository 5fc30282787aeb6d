/* Decimation in time, depth first, so that each subtransform finishes while it is in the cache. */
#include <math.h>

#include "matrix/cpu/fft/plan.h"

#define UNROLLED _Pragma("GCC unroll 8")

KM_INLINE ComplexLanes multiply_by_minus_i(ComplexLanes a) { return (ComplexLanes){a.im, -a.re}; }

KM_INLINE void compute_dft2(ComplexLanes *a, ComplexLanes *b) {
  const ComplexLanes sum = add_complex(*a, *b);
  *b = subtract_complex(*a, *b);
  *a = sum;
}

KM_INLINE void compute_dft4(ComplexLanes y[4], ComplexLanes a, ComplexLanes b, ComplexLanes c,
                            ComplexLanes d) {
  compute_dft2(&a, &c);
  compute_dft2(&b, &d);
  d = multiply_by_minus_i(d);
  y[0] = add_complex(a, b), y[1] = add_complex(c, d), y[2] = subtract_complex(a, b),
  y[3] = subtract_complex(c, d);
}

KM_INLINE void compute_dft8(ComplexLanes *dst, int64_t out_stride, const ComplexLanes x[8]) {
  const Real half = (Real)M_SQRT1_2;
  ComplexLanes even[4], odd[4];
  compute_dft4(even, x[0], x[2], x[4], x[6]);
  compute_dft4(odd, x[1], x[3], x[5], x[7]);
  odd[1] = (ComplexLanes){(odd[1].re + odd[1].im) * half, (odd[1].im - odd[1].re) * half};
  odd[2] = multiply_by_minus_i(odd[2]);
  odd[3] = (ComplexLanes){(odd[3].im - odd[3].re) * half, (odd[3].re + odd[3].im) * -half};
  UNROLLED for (int k = 0; k < 4; k++) {
    dst[k * out_stride] = add_complex(even[k], odd[k]);
    dst[(k + 4) * out_stride] = subtract_complex(even[k], odd[k]);
  }
}

/* Outputs k and radix - k share their cosine terms and, except for the sign, their sine terms. */
KM_INLINE void compute_odd_dft(int radix, ComplexLanes *dst, int64_t out_stride, ComplexLanes *x,
                               const Root *roots, int64_t root_stride) {
  ComplexLanes total = x[0];
  for (int j = 1; 2 * j < radix; j++) {
    compute_dft2(&x[j], &x[radix - j]);
    total = add_complex(total, x[j]);
  }
  dst[0] = total;
  for (int k = 1; 2 * k < radix; k++) {
    ComplexLanes even = x[0], odd = {0};
    for (int j = 1, root_index = k; 2 * j < radix;
         j++, root_index += root_index + k < radix ? k : k - radix) {
      const Root w = roots[root_index * root_stride];
      even = (ComplexLanes){even.re + x[j].re * w.re, even.im + x[j].im * w.re};
      odd = (ComplexLanes){odd.re - x[radix - j].im * w.im, odd.im + x[radix - j].re * w.im};
    }
    dst[k * out_stride] = add_complex(even, odd);
    dst[(radix - k) * out_stride] = subtract_complex(even, odd);
  }
}

/* `count` butterflies. Those at the leaves read the input, and the others work in place. */
typedef struct Pass {
  const Transform *transform;
  ComplexLanes *out;
  const ComplexLanes *in; /* set at the leaves */
  int64_t count, stride;
} Pass;

KM_INLINE void run_pass(int radix, bool leaves, Pass p) {
  const Root *roots = p.transform->roots;
  const int64_t leg_stride = p.count * p.stride, out_stride = leaves ? 1 : p.count;
  for (int64_t k = 0; k < p.count; k++) {
    ComplexLanes x[MAX_RADIX], y[4], *dst = p.out + (leaves ? k * radix : k);
    x[0] = leaves ? p.in[k * p.stride] : dst[0];
    for (int j = 1; j < radix; j++) {
      x[j] = leaves
                 ? p.in[k * p.stride + j * leg_stride]
                 : multiply_complex(dst[j * out_stride], broadcast_root(roots[j * k * p.stride]));
    }
    if (radix == 2) {
      dst[0] = add_complex(x[0], x[1]), dst[out_stride] = subtract_complex(x[0], x[1]);
    } else if (radix == 4) {
      compute_dft4(y, x[0], x[1], x[2], x[3]);
      UNROLLED for (int j = 0; j < 4; j++) dst[j * out_stride] = y[j];
    } else if (radix == 8) {
      compute_dft8(dst, out_stride, x);
    } else {
      compute_odd_dft(radix, dst, out_stride, x, roots, leg_stride);
    }
  }
}

KM_INLINE void run_radix(int radix, bool leaves, Pass p) {
  switch (radix) {
    case 2: run_pass(2, leaves, p); break;
    case 3: run_pass(3, leaves, p); break;
    case 4: run_pass(4, leaves, p); break;
    case 5: run_pass(5, leaves, p); break;
    case 7: run_pass(7, leaves, p); break;
    case 8: run_pass(8, leaves, p); break;
    default: run_pass(radix | 1, leaves, p);
  }
}

static void run_leaves(int radix, const Pass *p) { run_radix(radix, true, *p); }

/* Transforms `length` inputs that are `stride` elements apart. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_STAGE_COUNT deep */
static void run_stages(const Transform *transform, const int *radices, int64_t length,
                       ComplexLanes *out, const ComplexLanes *in, int64_t stride) {
  const int radix = radices[0];
  if (!radices[1]) {
    run_leaves(radix, &(Pass){transform, out, in, 1, stride});
    return;
  }
  const int64_t sublength = radices[2] ? length / radix : radices[1];
  if (!radices[2]) run_leaves(radices[1], &(Pass){transform, out, in, radix, stride});
  for (int j = 0; radices[2] && j < radix; j++)
    run_stages(transform, radices + 1, sublength, out + j * sublength, in + j * stride,
               stride * radix);
  run_radix(radix, false, (Pass){transform, out, nullptr, sublength, stride});
}

void VARIANT(km_run_fft_stages)(const Transform *transform, ComplexLanes *out, ComplexLanes *in) {
  const int64_t point_count = transform->point_count, length = transform->length;
  if (!transform->chirp) {
    run_stages(transform, transform->radices, length, out, in, 1);
    return;
  }
  for (int64_t n = 0; n < point_count; n++)
    in[n] = multiply_complex(in[n], broadcast_root(transform->chirp[n]));
  memset(in + point_count, 0, (length - point_count) * sizeof *in);
  run_stages(transform, transform->radices, length, out, in, 1);
  for (int64_t k = 0; k < length; k++)
    in[k] = conjugate(multiply_complex(out[k], broadcast_root(transform->filter[k])));
  run_stages(transform, transform->radices, length, out, in, 1);
  for (int64_t k = 0; k < point_count; k++)
    out[k] = multiply_complex(conjugate(out[k]), broadcast_root(transform->chirp[k]));
}
