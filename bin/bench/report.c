#include "bin/bench/report.h"

#include <err.h>
#include <math.h>

#include "bin/bench/roofline.h"

constexpr int MIN_SHAPE_WIDTH = 13;
constexpr int TIME_WIDTH = 11;
constexpr int RATE_WIDTH = 17;
constexpr int RATIO_WIDTH = 9;

FILE *get_summary_stream(const Report *report) { return report->options->tsv ? stderr : stdout; }

static bool has_peers(const Report *report) { return report->peers->count > 0; }

static void print_heading(const Report *report) {
  const Bench *bench = &report->options->bench;
  printf("kmat %s on %s", km_version(), report->device.name);
  if (!bench->gpu) printf(", %d threads, %s kernels", km_num_threads(), km_cpu_kernels());
  if (bench->suite != SUITE_MODELS) {
    printf(", %s", report->options->both_dtypes ? "f32 and f64" : km_dtype_name(bench->dtype));
  }
  fputs("\n\n", stdout);
  printf("%-*s %*s%*s%*s%*s", report->name_width, "op", report->shape_width, "shape", TIME_WIDTH,
         "time", RATE_WIDTH, "rate", RATIO_WIDTH, "limit");
  if (has_peers(report)) {
    printf("%*s%*s%*s", TIME_WIDTH, "peer", RATIO_WIDTH, "speed-up", RATIO_WIDTH, "floor");
  }
  putchar('\n');
}

void begin_report(Report *report) {
  static const char *const titles[KIND_COUNT] = {
      [KIND_LARGE] = "Speed-up, rows larger than the cache",
      [KIND_SMALL] = "Speed-up, rows within the cache",
      [KIND_SCALAR] = "Speed-up, rows within the cache that return a scalar",
      [KIND_TRANSFER] = "Speed-up, transfers",
      [KIND_PRODUCT] = "Speed-up, products",
      [KIND_OTHER] = "Speed-up, other rows"};
  for (int kind = 0; kind < KIND_COUNT; kind++) report->speed_ups[kind].title = titles[kind];
  if (!report->options->bench.gpu) report->speed_ups[KIND_LARGE].title = "Speed-up, dense rows";
  report->over_floor = (Summary){"Time over floor_us", .lower_is_better = true};
  report->over_limit = (Summary){"Time over the limit", .lower_is_better = true};
  if (report->shape_width < MIN_SHAPE_WIDTH) report->shape_width = MIN_SHAPE_WIDTH;
  if (!report->options->tsv) print_heading(report);
}

static bool exceeds_cache(const Report *report, const Row *row) {
  return row->bytes > (double)report->device.cache_bytes;
}

static RowKind classify_row(const Report *report, const Row *row) {
  if (row->flops > 0) return KIND_PRODUCT;
  if (row->bus_bytes > 0) return KIND_TRANSFER;
  if (row->bytes == 0) return KIND_OTHER;
  if (!report->options->bench.gpu || exceeds_cache(report, row)) return KIND_LARGE;
  return row->returns_scalar ? KIND_SCALAR : KIND_SMALL;
}

/* Prints a right-aligned value and its unit, or a dash for NaN. */
static void print_cell(int width, double value, int decimals, const char *unit) {
  char text[64] = "-";
  if (!isnan(value)) snprintf(text, sizeof text, "%.*f%s", decimals, value, unit);
  printf(" %*s", width - 1, text);
}

static void print_time(double seconds) {
  static const char *const units[] = {" ns", " us", " ms", " s "};
  double value = seconds * 1e9;
  int unit = 0;
  for (; value >= 1000 && unit < COUNT_OF(units) - 1; unit++) value /= 1000;
  print_cell(TIME_WIDTH, value, value < 100 ? 2 : 1, units[unit]);
}

static void print_tsv(const Report *report, const Row *row, double seconds, PeerTime peer,
                      double limit) {
  printf("%s\t", format_row_key(row).text);
  if (isnan(seconds)) {
    fputs("fails", stdout);
  } else {
    printf("%.4f", seconds * 1e6);
  }
  if (!row->shape) putchar('\t');
  if (!isnan(limit)) printf("%.4f", limit * 1e6);
  if (!isnan(peer.best / seconds)) {
    printf("\t%.4f\t%.3f", peer.best * 1e6, peer.best / seconds);
  } else if (has_peers(report)) {
    fputs("\t\t", stdout);
  }
}

static void print_aligned(const Report *report, const Row *row, double seconds, PeerTime peer,
                          double limit_fraction) {
  printf("%-*s %*s", report->name_width, row->name, report->shape_width,
         format_row_shape(row).text);
  if (isnan(seconds)) {
    printf("%*s", TIME_WIDTH, "fails");
    return;
  }
  print_time(seconds);
  print_cell(RATE_WIDTH, compute_row_rate(row, seconds) / 1e9, 1,
             row->flops > 0 ? " GFLOP/s" : " GB/s");
  print_cell(RATIO_WIDTH, 100 * limit_fraction, 0, "%");
  if (!has_peers(report)) return;
  print_time(peer.best);
  print_cell(RATIO_WIDTH, peer.best / seconds, 2, "x");
  print_cell(RATIO_WIDTH, seconds / peer.floor, 2, "x");
}

void report_row(Report *report, const Row *row, double seconds, double limit) {
  const PeerTime peer = find_peer_time(report->peers, row);
  const RowKind kind = classify_row(report, row);
  report->rows_with_peer += !isnan(peer.best);
  add_to_summary(&report->speed_ups[kind], row, peer.best / seconds);
  add_to_summary(&report->over_floor, row, seconds / peer.floor);
  add_to_summary(&report->over_limit, row, seconds / limit);
  if (report->options->tsv) {
    print_tsv(report, row, seconds, peer, limit);
  } else {
    print_aligned(report, row, seconds, peer, limit / seconds);
  }
  putchar('\n');
}

void end_report(const Report *report) {
  FILE *out = get_summary_stream(report);
  print_summary(&report->over_limit, out);
  print_summary(&report->over_floor, out);
  for (int kind = 0; kind < KIND_COUNT; kind++) print_summary(&report->speed_ups[kind], out);
  if (has_peers(report) && report->rows_with_peer == 0) {
    warnx("the files given to --against contain none of these rows");
  }
}
