#include "base/error.h"

#include <kmat/report.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

constexpr int TEXT_SIZE = 1024;

static thread_local struct {
  KmStatus first_status, last_status;
  uint64_t failure_count;
  KmStatus (*deferred_check)(void);
  bool has_deferred_failure; /* a deferred check failed, and that is not yet published */
  char pending_message[TEXT_SIZE];
  char message[TEXT_SIZE + 128];
  char first_message[TEXT_SIZE + 128];
} state;

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static KmLogHandler log_handler;
static void *log_user;

static void lock_log(void) { pthread_mutex_lock(&log_lock); }
static void unlock_log(void) { pthread_mutex_unlock(&log_lock); }

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(lock_log, unlock_log, unlock_log);
}

void km_set_log_handler(KmLogHandler handler, void *user) {
  lock_log();
  log_handler = handler;
  log_user = user;
  unlock_log();
}

static void log_message(KmLogLevel level, const char *message) {
  lock_log();
  const KmLogHandler handler = log_handler;
  void *user = log_user;
  unlock_log();
  if (handler) {
    handler(level, message, user);
  } else {
    fprintf(stderr, "kmat: %s: %s\n", level == KM_LOG_ERROR ? "error" : "warning", message);
  }
}

#define FORMAT_INTO(text, format)                     \
  do {                                                \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    vsnprintf(text, sizeof(text), format, arguments); \
    va_end(arguments);                                \
  } while (0)

void km_set_error_message(const char *format, ...) {
  char text[TEXT_SIZE]; /* an argument may be the old pending message */
  FORMAT_INTO(text, format);
  memcpy(state.pending_message, text, strlen(text) + 1);
}

void km_add_error_context(const char *format, ...) {
  char prefix[TEXT_SIZE / 2];
  FORMAT_INTO(prefix, format);
  km_set_error_message("%s: %s", prefix, state.pending_message);
}

void km_log_warning(const char *format, ...) {
  char text[TEXT_SIZE];
  FORMAT_INTO(text, format);
  log_message(KM_LOG_WARNING, text);
}

const char *km_get_pending_message(void) { return state.pending_message; }

void km_publish_error(const char *function, KmStatus status, bool sticky) {
  snprintf(state.message, sizeof state.message, "%s: %s", function, state.pending_message);
  /* A deferred failure belongs to an earlier call, so it is sticky even in a must-use function. */
  if (!sticky && !state.has_deferred_failure) return;
  state.has_deferred_failure = false;
  state.failure_count++;
  state.last_status = status;
  if (state.first_status != KM_OK) return;
  state.first_status = status;
  memcpy(state.first_message, state.message, sizeof state.message);
  log_message(KM_LOG_ERROR, state.first_message);
}

KmStatus km_report_error(KmStatus status, bool sticky, const char *function, const char *cause) {
  if (status == KM_OK) return KM_OK;
  char name[100]; /* `function` may point into the message that is about to be replaced */
  snprintf(name, sizeof name, "%s", function ? function : __func__);
  km_set_error_message("%s", cause ? cause : km_status_name(status));
  km_publish_error(name, status, sticky);
  return status;
}

uint64_t km_get_failure_count(KmStatus *last_status) {
  *last_status = state.last_status;
  return state.failure_count;
}

void km_defer_check(KmStatus (*check)(void)) { state.deferred_check = check; }

KmStatus km_run_deferred_check(void) {
  KmStatus (*check)(void) = state.deferred_check;
  state.deferred_check = nullptr;
  const KmStatus status = check ? check() : KM_OK;
  if (status != KM_OK) state.has_deferred_failure = true;
  return status;
}

KmStatus km_error(void) {
  const KmStatus deferred_status = km_run_deferred_check();
  if (deferred_status != KM_OK) km_publish_error(__func__, deferred_status, true);
  return state.first_status;
}

KmStatus km_check_sticky_error(void) {
  if (state.first_status == KM_OK) return KM_OK;
  return KM_FAIL(state.first_status, "an earlier error is not cleared (see km_clear_error): %s",
                 state.first_message);
}

void km_clear_error(void) {
  state.has_deferred_failure = false;
  state.first_status = KM_OK;
  state.message[0] = state.first_message[0] = '\0';
}

const char *km_error_message(void) { return state.message; }
const char *km_first_error_message(void) { return state.first_message; }
const char *km_version(void) { return KM_VERSION; }

const char *km_status_name(KmStatus status) {
  switch (status) {
    case KM_OK: return "success";
    case KM_ERR_ARGUMENT: return "invalid argument";
    case KM_ERR_SHAPE: return "wrong shape";
    case KM_ERR_DTYPE: return "wrong element type";
    case KM_ERR_RANGE: return "index out of range";
    case KM_ERR_OVERLAP: return "overlapping operands";
    case KM_ERR_MEMORY: return "out of memory";
    case KM_ERR_DEVICE: return "device failure";
    case KM_ERR_IO: return "input or output failure";
    case KM_ERR_FORMAT: return "malformed data";
    case KM_ERR_NUMERIC: return "numerical failure";
    case KM_ERR_UNSUPPORTED: return "not supported";
  }
  return "unknown status";
}
