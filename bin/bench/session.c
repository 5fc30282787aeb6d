#include "bin/bench/session.h"

#include <err.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bin/bench/roofline.h"
#include "bin/bench/timing.h"

static const char erase_line[] = "\r\033[K";

void flush_output(void) {
  if (fflush(stdout) != 0) err(EXIT_FAILURE, "writing the results");
}

static bool contains_any(const char *name, const StringList *strings) {
  for (int i = 0; i < strings->count; i++) {
    if (strcasestr(name, strings->items[i])) return true;
  }
  return false;
}

static bool is_selected(const Options *options, const Row *row) {
  if (options->model_dtype && (!row->dtype || strcmp(row->dtype, options->model_dtype) != 0)) {
    return false;
  }
  const Label label = format_row_label(row);
  const char *text = row->shape ? label.text : row->name;
  return (options->filters.count == 0 || contains_any(text, &options->filters)) &&
         !contains_any(text, &options->exclusions);
}

/* `message` is the error of a failed row, and NULL otherwise. */
static void end_row(const Bench *bench, const Row *row, double seconds, const char *message) {
  Session *session = bench->session;
  if (session->show_progress) fputs(erase_line, stderr);
  if (message) {
    warnx("%s: %s", format_row_label(row).text, message);
    km_clear_error();
    session->failed++;
  }
  const bool has_limit = !message && !(row->shape && session->report.options->tsv);
  report_row(&session->report, row, seconds, has_limit ? compute_limit_seconds(bench, row) : NAN);
  flush_output();
}

static bool begin_row(const Bench *bench, const Row *row) {
  Session *session = bench->session;
  session->started++;
  if (session->show_progress) {
    fprintf(stderr, "%s[%d/%d] %s", erase_line, session->started, session->total, row->name);
  }
  /* Linux may grant more memory than it has, and kill the process that uses it. */
  if (row->bytes <= (double)session->report.device.memory_bytes) return true;
  end_row(bench, row, NAN, "the row's memory traffic exceeds the device's memory size");
  return false;
}

/* Returns the row with its printed name, which is valid until the next call. */
static Row add_name_suffix(const Bench *bench, const Row *row) {
  static char name[LABEL_SIZE];
  snprintf(name, sizeof name, "%s%s", row->name, bench->session->report.suffix);
  Row named = *row;
  named.name = name;
  return named;
}

bool should_time_row(const Bench *bench, const Row *row) {
  const Row named = add_name_suffix(bench, row);
  row = &named;
  Session *session = bench->session;
  Report *report = &session->report;
  if (!is_selected(report->options, row)) return false;
  switch (session->pass) {
    case PASS_COUNT:
      session->total++;
      report->name_width = (int)fmax(report->name_width, (double)strlen(row->name));
      if (row->shape) {
        report->shape_width =
            (int)fmax(report->shape_width, (double)strlen(format_row_shape(row).text));
      }
      break;
    case PASS_LIST: printf("%s%s\n", format_row_key(row).text, row->call ? row->call : ""); break;
    case PASS_TIME: return begin_row(bench, row);
  }
  return false;
}

double time_benchmark(const Bench *bench, const Row *row, void (*call)(void *), void *context) {
  Session *session = bench->session;
  const double seconds =
      time_call(session->report.options->batch_seconds, call, context) / fmax(row->repeat_count, 1);
  const Row named = add_name_suffix(bench, row);
  end_row(bench, &named, seconds, isnan(seconds) ? km_first_error_message() : nullptr);
  return seconds;
}

void print_row_detail(const Bench *bench, const char *format, ...) {
  FILE *out = get_summary_stream(&bench->session->report);
  va_list arguments;
  va_start(arguments, format);
  fputs("    ", out);
  vfprintf(out, format, arguments);
  fputc('\n', out);
  va_end(arguments);
}
