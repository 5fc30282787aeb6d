/* Status codes, the thread's sticky error, and the log handler. */
#ifndef KMAT_STATUS_H
#define KMAT_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define KM_BEGIN_DECLS \
  extern "C" {         \
  _Pragma("GCC visibility push(default)")
#define KM_END_DECLS            \
  _Pragma("GCC visibility pop") \
  }
#else
#define KM_BEGIN_DECLS _Pragma("GCC visibility push(default)")
#define KM_END_DECLS _Pragma("GCC visibility pop")
#endif

/* Marks a function whose failures a correct program handles. Such a failure sets km_error_message()
 * but not km_error(). The exception is an index error of an earlier GPU call, which sets both. */
#define KM_MUST_USE __attribute__((warn_unused_result))

KM_BEGIN_DECLS

typedef enum KmStatus {
  KM_OK = 0,
  KM_ERR_ARGUMENT,    /* a null pointer, an invalid view, freed memory, a value out of its domain */
  KM_ERR_SHAPE,       /* sizes that are negative, too large or do not match */
  KM_ERR_DTYPE,       /* element types that do not match or are not supported */
  KM_ERR_RANGE,       /* an index or a range outside its object */
  KM_ERR_OVERLAP,     /* an output overlaps an input in an unsupported way */
  KM_ERR_MEMORY,      /* out of host or device memory */
  KM_ERR_DEVICE,      /* no such GPU, operands on different devices, or a CUDA failure */
  KM_ERR_IO,          /* a file, a pipe or a command failed */
  KM_ERR_FORMAT,      /* corrupt, truncated or ambiguous data */
  KM_ERR_NUMERIC,     /* singular, indefinite or non-finite input */
  KM_ERR_UNSUPPORTED, /* not possible in this build or this state */
} KmStatus;

/* A short description, such as "out of memory". */
const char *km_status_name(KmStatus status);

/* This thread's first failure since km_clear_error(), excluding those of KM_MUST_USE functions. If
 * the thread has queued calls whose indexes are checked on the GPU, this waits for them. While it
 * is not KM_OK, writes and saves on this thread fail. */
KmStatus km_error(void);
void km_clear_error(void);

/* The message of this thread's latest failure, or "". It names the function, the parameter and its
 * value. The text is valid until the thread's next kmat call. */
const char *km_error_message(void);
/* The message of the failure that km_error() returns. */
const char *km_first_error_message(void);

typedef enum KmLogLevel { KM_LOG_ERROR, KM_LOG_WARNING } KmLogLevel;
typedef void (*KmLogHandler)(KmLogLevel level, const char *message, void *user);

/* The handler receives warnings and each failure that becomes a thread's km_error(), on that
 * thread. NULL restores the default, which prints to stderr. */
void km_set_log_handler(KmLogHandler handler, void *user);

/* The library's version, as "major.minor.patch". */
const char *km_version(void);

KM_END_DECLS
#endif
