/* A user's program, built as C and as C++. It prints the version if the library is the one that its
 * headers describe, and can add. */
#include <kmat/kmat.h>
#include <stdio.h>
#include <string.h>

#if !KM_VERSION_AT_LEAST(KM_VERSION_MAJOR, KM_VERSION_MINOR, KM_VERSION_PATCH) || \
    KM_VERSION_AT_LEAST(KM_VERSION_MAJOR, KM_VERSION_MINOR, KM_VERSION_PATCH + 1)
#error "KM_VERSION_AT_LEAST is wrong"
#endif

int main(void) {
  static KmCuMatrix m;
  km_cu_matrix_resize(&m, 2, 3, KM_SET_ZERO);
  km_cu_matrix_set(KM_REF(km_cu_matrix_col_range(&m, 1, 2)), 0.75);
  const double sum = km_cu_matrix_sum(&m);
  km_cu_matrix_free(&m);

  char version[64];
  snprintf(version, sizeof version, "%d.%d.%d", KM_VERSION_MAJOR, KM_VERSION_MINOR,
           KM_VERSION_PATCH);
  if (km_error() != KM_OK || sum != 3 || strcmp(version, km_version()) != 0) return 1;
  puts(version);
  return 0;
}
