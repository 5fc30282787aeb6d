/* Functions specific to matrices and vectors of KM_C64 and KM_C128. Storage, views, copies, files,
 * arithmetic, products and the functions of <kmat/maths.h> accept these types under their usual
 * names; the functions here have complex scalars or results. On an error, a scalar result is NaN in
 * both components. */
#ifndef KMAT_COMPLEX_H
#define KMAT_COMPLEX_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Reads or writes one element, and checks its indexes. On a GPU each call is a transfer. */
KmC128 km_matrix_get_complex(const KmMatrix *m, int64_t r, int64_t c);
KmStatus km_matrix_put_complex(KmMatrix *m, int64_t r, int64_t c, KmC128 value);
KmC128 km_vector_get_complex(const KmVector *v, int64_t i);
KmStatus km_vector_put_complex(KmVector *v, int64_t i, KmC128 value);

/* Returns a real view of a complex x, twice as wide: each real component is followed by its
 * imaginary component. */
KmMatrix km_matrix_as_real(const KmMatrix *x);
KmVector km_vector_as_real(const KmVector *x);
/* Returns a complex view of a real x. The width and stride of x must be even; on a GPU, its offset
 * must also be even. */
KmMatrix km_matrix_as_complex(const KmMatrix *x);
KmVector km_vector_as_complex(const KmVector *x);

/* dst = re + i im, for real inputs of either precision. */
KmStatus km_matrix_from_parts(KmMatrix *dst, const KmMatrix *re, const KmMatrix *im);
KmStatus km_vector_from_parts(KmVector *dst, const KmVector *re, const KmVector *im);
/* dst = creal(src), for a real dst of either precision. */
KmStatus km_matrix_real_part(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_real_part(KmVector *dst, const KmVector *src);
/* dst = cimag(src), for a real dst of either precision. */
KmStatus km_matrix_imag_part(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_imag_part(KmVector *dst, const KmVector *src);
/* dst = cabs(src), for a real dst of src's precision. */
KmStatus km_matrix_abs(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_abs(KmVector *dst, const KmVector *src);
/* dst = carg(src), in [-pi, pi], for a real dst with the precision of src. */
KmStatus km_matrix_arg(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_arg(KmVector *dst, const KmVector *src);
/* dst = conj(src). src may alias dst, or have a different precision. */
KmStatus km_matrix_conj(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_conj(KmVector *dst, const KmVector *src);

/* Sets every element to value. */
KmStatus km_matrix_set_complex(KmMatrix *dst, KmC128 value);
KmStatus km_vector_set_complex(KmVector *dst, KmC128 value);
/* dst = dst + value. */
KmStatus km_matrix_add_complex(KmMatrix *dst, KmC128 value);
KmStatus km_vector_add_complex(KmVector *dst, KmC128 value);
/* dst = alpha * dst. */
KmStatus km_matrix_scale_complex(KmMatrix *dst, KmC128 alpha);
KmStatus km_vector_scale_complex(KmVector *dst, KmC128 alpha);
/* dst += alpha * op(a). a may be real, have a different precision, or alias dst. */
KmStatus km_matrix_add_mat_complex(KmMatrix *dst, KmC128 alpha, const KmMatrix *a, KmTrans trans);
/* dst = alpha * x + beta * dst. x may be real, have a different precision, or alias dst. */
KmStatus km_vector_add_vec_complex(KmVector *dst, KmC128 alpha, const KmVector *x, KmC128 beta);

/* Returns the sum of the elements. */
KmC128 km_matrix_sum_complex(const KmMatrix *a);
KmC128 km_vector_sum_complex(const KmVector *a);
/* Returns the sum of a(i, i). With check_square, a must be square. */
KmC128 km_matrix_trace_complex(const KmMatrix *a, bool check_square);
/* Returns trace(a op(b)). With KM_CONJ_TRANS, that is the sum of a * conj(b). */
KmC128 km_matrix_trace_mat_mat_complex(const KmMatrix *a, const KmMatrix *b, KmTrans trans);
/* Returns the sum of a[i] * b[i] or, with conjugate_a, of conj(a[i]) * b[i]. */
KmC128 km_vector_vec_vec_complex(const KmVector *a, const KmVector *b, bool conjugate_a);

/* dst = alpha * op(a) op(b) + beta * dst, by the rules of <kmat/products.h>. */
KmStatus km_matrix_add_mat_mat_complex(KmMatrix *dst, KmC128 alpha, const KmMatrix *a,
                                       KmTrans trans_a, const KmMatrix *b, KmTrans trans_b,
                                       KmC128 beta);
/* dst = alpha * op(m) x + beta * dst, by the rules of <kmat/products.h>. */
KmStatus km_vector_add_mat_vec_complex(KmVector *dst, KmC128 alpha, const KmMatrix *m,
                                       KmTrans trans, const KmVector *x, KmC128 beta);

KM_END_DECLS
#endif
