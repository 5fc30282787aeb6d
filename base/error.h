/* Error handling. Internal functions only set the pending message and return a status. Each public
 * function wraps its work in KM_RUN or KM_RUN_MUST_USE, which adds its name, publishes the error
 * and updates the profile. Internal code therefore never calls a public function. */
#ifndef KM_BASE_ERROR_H
#define KM_BASE_ERROR_H

#include <inttypes.h>
#include <kmat/status.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KM_PRINTF(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]

[[gnu::cold]] KM_PRINTF(1) void km_set_error_message(const char *format, ...);
/* Prefixes the pending message with the formatted text and ": ". */
[[gnu::cold]] KM_PRINTF(1) void km_add_error_context(const char *format, ...);
/* The pending message, for passing a failure to another thread. */
const char *km_get_pending_message(void);
[[gnu::cold]] KM_PRINTF(1) void km_log_warning(const char *format, ...);

/* Sets the pending message and evaluates to `status`. */
#define KM_FAIL(status, ...) (km_set_error_message(__VA_ARGS__), (status))

#define KM_TRY(call)                                                       \
  do {                                                                     \
    const KmStatus km_try_status = (call);                                 \
    if (__builtin_expect(km_try_status != KM_OK, 0)) return km_try_status; \
  } while (0)

/* A check that cannot be made until queued work ends. This thread runs it once, at its next
 * km_error() or km_run_deferred_check(). A later check replaces an earlier one. */
void km_defer_check(KmStatus (*check)(void));
/* Called wherever the host has just waited for a device. */
KmStatus km_run_deferred_check(void);

/* Fails with the error that km_error() would return, without running a deferred check. */
KmStatus km_check_sticky_error(void);

/* Publishes the pending message as a failure of `function`. */
[[gnu::cold]] void km_publish_error(const char *function, KmStatus status, bool is_sticky);

/* The number of sticky failures that this thread has published, and the status of the latest. */
uint64_t km_get_failure_count(KmStatus *last_status);

[[gnu::visibility("hidden")]] extern bool km_is_profiling;
void km_profile_begin(void);
void km_profile_end(const char *function);
/* Sets the function with which the profile waits for the calling thread's queued work. */
void km_profile_set_wait_function(void (*wait_for_device)(void));

static inline void km_begin_call(void) {
  if (__builtin_expect(__atomic_load_n(&km_is_profiling, __ATOMIC_RELAXED), 0)) km_profile_begin();
}

static inline KmStatus km_end_call(const char *function, KmStatus status, bool is_sticky) {
  if (status != KM_OK) km_publish_error(function, status, is_sticky);
  if (__builtin_expect(__atomic_load_n(&km_is_profiling, __ATOMIC_RELAXED), 0)) {
    km_profile_end(function);
  }
  return status;
}

#define KM_RUN(call) (km_begin_call(), km_end_call(__func__, (call), true))
#define KM_RUN_MUST_USE(call) (km_begin_call(), km_end_call(__func__, (call), false))
/* For a function that returns `value`, which `call` sets, or `on_failure`. */
#define KM_RUN_VALUE(call, value, on_failure) (KM_RUN(call) == KM_OK ? (value) : (on_failure))

#ifdef __cplusplus
}
#endif
#endif
