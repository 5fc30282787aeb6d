#include "bin/bench/summary.h"

#include <math.h>

void add_to_summary(Summary *summary, const Row *row, double ratio) {
  if (isnan(ratio)) return;
  struct Ranked entry = {.ratio = ratio, .label = format_row_label(row)};
  for (int i = 0; i < WORST_ROW_COUNT && i <= summary->count; i++) {
    const struct Ranked displaced = summary->worst[i];
    const bool worse =
        summary->lower_is_better ? entry.ratio > displaced.ratio : entry.ratio < displaced.ratio;
    if (i < summary->count && !worse) continue;
    summary->worst[i] = entry;
    entry = displaced;
  }
  summary->log_sum += log(ratio);
  summary->count++;
}

void print_summary(const Summary *summary, FILE *out) {
  if (summary->count == 0) return;
  fprintf(out, "\n%s: geometric mean %.2fx over %d row%s. The worst:\n", summary->title,
          exp(summary->log_sum / summary->count), summary->count, summary->count == 1 ? "" : "s");
  for (int i = 0; i < WORST_ROW_COUNT && i < summary->count; i++) {
    fprintf(out, "%8.2fx  %s\n", summary->worst[i].ratio, summary->worst[i].label.text);
  }
}
