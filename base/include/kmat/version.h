/* The version of these headers; km_version() gives the library's. The build reads it from here.
 * Until 1.0, each minor version has its own ABI and soname. */
#ifndef KMAT_VERSION_H
#define KMAT_VERSION_H

#include <kmat/status.h>

#define KM_VERSION_MAJOR 0
#define KM_VERSION_MINOR 1
#define KM_VERSION_PATCH 0

/* For #if KM_VERSION_AT_LEAST(0, 1, 0). */
#define KM_VERSION_AT_LEAST(major, minor, patch)                              \
  (KM_VERSION_MAJOR * 1000000 + KM_VERSION_MINOR * 1000 + KM_VERSION_PATCH >= \
   (major) * 1000000 + (minor) * 1000 + (patch))

#endif
