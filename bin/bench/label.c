#include "bin/bench/label.h"

Label format_row_shape(const Row *row) {
  Label label;
  if (row->shape) {
    snprintf(label.text, sizeof label.text, "%s %s", row->shape, row->dtype);
  } else {
    snprintf(label.text, sizeof label.text, "%lldx%lld", (long long)row->rows,
             (long long)row->cols);
  }
  return label;
}

Label format_row_label(const Row *row) {
  Label label;
  snprintf(label.text, sizeof label.text, "%s %.64s", row->name, format_row_shape(row).text);
  return label;
}

Label format_row_key(const Row *row) {
  Label label;
  if (row->shape) {
    snprintf(label.text, sizeof label.text, "%s\t%s\t%s", row->name, row->shape, row->dtype);
  } else {
    snprintf(label.text, sizeof label.text, "%s\t%lld\t%lld", row->name, (long long)row->rows,
             (long long)row->cols);
  }
  return label;
}
