/* libFuzzer's entry point. KMAT_FUZZ names the target. */
#include <kmat/status.h>
#include <stdlib.h>
#include <string.h>

#include "tests/io/fuzz/targets.h"

static void discard_log(KmLogLevel level, const char *message, void *user) {
  (void)level, (void)message, (void)user;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  const char *name = getenv("KMAT_FUZZ");
  const FuzzTarget *target = fuzz_targets;
  while (name && target->name && strcmp(target->name, name) != 0) target++;
  km_set_log_handler(discard_log, nullptr);
  if (!target->name || !target->check(data, size)) abort();
  return 0;
}
