/* Lets one test call both the host API and the Cu API, whose structs have the same layout. */
#ifndef KM_TESTS_STRESS_API_DISPATCH_H
#define KM_TESTS_STRESS_API_DISPATCH_H

#include "tests/support/harness.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* km_NAME or km_cu_NAME, on objects passed as void pointers. */
#define CALL_API(is_cu, name, ...) ((is_cu) ? km_cu_##name(__VA_ARGS__) : km_##name(__VA_ARGS__))
/* The same for a call that returns a view, which goes into an Object. */
#define CALL_VIEW_API(is_cu, kind, name, ...)                 \
  ((is_cu) ? (Object){.cu_##kind = km_cu_##name(__VA_ARGS__)} \
           : (Object){.kind = km_##name(__VA_ARGS__)})

/* The first member is the largest, so {0} clears them all. */
typedef union Object {
  KmSparseMatrix sparse;
  KmMatrix matrix;
  KmCuMatrix cu_matrix;
  KmVector vector;
  KmCuVector cu_vector;
  KmArray array;
  KmCuArray cu_array;
  KmSpMatrix packed;
  KmCompressedMatrix compressed;
} Object;

static inline void *as_argument(Object *object) { return object; }

#endif
