#include "base/dtype.h"

#include <string.h>

const char *km_dtype_name(KmDtype dtype) {
#define X(dtype, name, ...) [dtype] = (name),
  static const char *const names[] = {KM_DTYPES(X)};
#undef X
  return km_dtype_is_in(dtype, KM_ALL_DTYPES) ? names[dtype] : "unknown";
}

KmDtypeNames km_format_dtype_names(KmDtypeMask mask) {
  KmDtypeNames names = {};
  char *end = names.text;
  while (mask) {
    end = stpcpy(end, km_dtype_name((KmDtype)__builtin_ctz(mask)));
    mask &= mask - 1;
    if (mask) end = stpcpy(end, mask & (mask - 1) ? ", " : " or ");
  }
  return names;
}
