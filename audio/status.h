/* Failures of libkmat-audio. Only a public function publishes one, under its own name. */
#ifndef KM_AUDIO_STATUS_H
#define KM_AUDIO_STATUS_H

#include <kmat/types.h>

#define KM_AUDIO_TRY(call)                      \
  do {                                          \
    const KmStatus try_status = (call);         \
    if (try_status != KM_OK) return try_status; \
  } while (0)

/* Sets this thread's pending message, and returns `status`. */
[[gnu::format(printf, 2, 3)]] KmStatus km_audio_fail(KmStatus status, const char *format, ...);
/* Returns the status of a libkmat call, and makes the message of a failure the pending one. */
KmStatus km_audio_forward_status(KmStatus status);
/* Publishes the pending message if `status` is a failure, and returns `status`. */
KmStatus km_audio_end_call(const char *function, KmStatus status, bool is_sticky);

/* Checks that a parameter points to a live vector of a real dtype. */
KmStatus km_audio_check_vector(const char *name, const KmVector *vector);

#endif
