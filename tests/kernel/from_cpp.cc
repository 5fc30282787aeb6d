/* The same macros in C++. */
#include <kmat/kmat.h>

namespace {

KM_FUNCTION(float, compute_root, (float x), { return sqrtf(x); });
KM_KERNEL(sum_roots, (KM_IN(real, x), KM_VALUE(int, times), KM_SUM(double, total)),
          { total = compute_root(static_cast<float>(times * x)); });

}  // namespace

extern "C" double sum_of_roots_in_cpp(KmCuMatrix *m) {
  double total = 0;
  KM_CALL(sum_roots, KM_REF(km_cu_matrix_col_range(m, 1, m->cols - 1)), 2, &total);
  return total;
}
