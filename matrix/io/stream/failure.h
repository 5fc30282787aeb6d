/* Saved errors, and helpers for error messages. */
#ifndef KM_MATRIX_IO_STREAM_FAILURE_H
#define KM_MATRIX_IO_STREAM_FAILURE_H

#include <errno.h>

#include "base/error.h"

#define KM_REQUIRE_POINTER(p) ((p) ? KM_OK : KM_FAIL(KM_ERR_ARGUMENT, "%s is a null pointer", #p))

/* A zeroed struct contains no error. */
typedef struct KmFailure {
  KmStatus status;
  char message[1024];
} KmFailure;

/* Saves `status` and the thread's message, unless an error is already saved. Returns `status`. */
KmStatus km_failure_save(KmFailure *failure, KmStatus status);

/* Overwrites the saved status, even with KM_OK. */
static inline KmStatus km_failure_replace(KmFailure *failure, KmStatus status) {
  failure->status = KM_OK;
  return status == KM_OK ? KM_OK : km_failure_save(failure, status);
}

static inline KmStatus km_failure_restore(const KmFailure *failure) {
  return failure->status == KM_OK ? KM_OK : KM_FAIL(failure->status, "%s", failure->message);
}

/* KM_ERR_IO or KM_ERR_MEMORY, as "cannot `action`: " and the reason that errno gives. */
#define KM_FAIL_ERRNO(action)                                            \
  (errno == ENOMEM ? KM_FAIL(KM_ERR_MEMORY, "no memory to %s", (action)) \
                   : KM_FAIL(KM_ERR_IO, "cannot %s: %s", (action), km_get_errno_text()))
const char *km_get_errno_text(void);

/* The first bytes of untrusted input, escaped for printing. */
typedef struct KmExcerpt {
  char text[168];
} KmExcerpt;

KmExcerpt km_make_excerpt(const char *bytes, size_t count);

#endif
