/* kmat-bench: times kmat's operations beside the machine's limits and other libraries' times. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "bin/bench/models/groups.h"
#include "bin/bench/session.h"

static void run_groups(const Bench *bench, Pass pass) {
  static void (*const groups[])(const Bench *) = {
      run_dense_benchmarks,    run_transfer_benchmarks,    run_pipeline_benchmarks,
      run_gemm_benchmarks,     run_speech_gemm_benchmarks, run_case_benchmarks,
      run_sparse_benchmarks,   run_fft_benchmarks,         run_complex_benchmarks,
      run_lstm_benchmarks,     run_user_kernel_benchmarks, run_codec_benchmarks,
      run_overhead_benchmarks, run_replay_benchmarks,      run_resize_benchmarks};
  bench->session->pass = pass;
  Report *report = &bench->session->report;
  if (bench->suite == SUITE_MODELS) {
    report->suffix = "";
    run_model_suite(bench);
    return;
  }
  Bench current = *bench;
  for (int dtype_index = 0; dtype_index <= report->options->both_dtypes; dtype_index++) {
    if (dtype_index) current.dtype = KM_F64;
    report->suffix = dtype_index ? "-f64" : "";
    for (int i = 0; i < COUNT_OF(groups); i++) groups[i](&current);
  }
}

/* Prints warnings only. An error is printed with the row that caused it. */
static void log_warnings(KmLogLevel level, const char *message, void *user) {
  (void)user;
  if (level == KM_LOG_WARNING) warnx("%s", message);
}

int main(int argc, char **argv) {
  Options options;
  parse_options(&options, argc, argv);
  Peers peers = {0};
  for (int i = 0; i < options.against.count; i++) {
    read_peer_times(&peers, options.against.items[i], options.bench.suite == SUITE_MODELS);
  }

  Session session = {.report = {&options, &peers}, .show_progress = isatty(STDERR_FILENO)};
  km_set_log_handler(log_warnings, nullptr);
  if (km_device_select(options.device) != KM_OK ||
      km_device_info(km_device_current(), &session.report.device) != KM_OK) {
    errx(EXIT_USAGE, "%s", km_error_message());
  }
  options.bench.gpu = km_device_current() != KM_DEVICE_CPU;
  options.bench.session = &session;
  select_sweep_shapes(&options.bench);

  run_groups(&options.bench, PASS_COUNT);
  if (session.total == 0) {
    errx(EXIT_USAGE, "no row matches; --suite %s --list names them all",
         options.bench.suite == SUITE_MODELS ? "models" : "all");
  }
  if (options.list) {
    run_groups(&options.bench, PASS_LIST);
  } else {
    begin_report(&session.report);
    run_groups(&options.bench, PASS_TIME);
    end_report(&session.report);
  }
  free_peer_times(&peers);
  flush_output();
  if (session.failed > 0) errx(EXIT_FAILURE, "%d of %d rows failed", session.failed, session.total);
  return EXIT_SUCCESS;
}
