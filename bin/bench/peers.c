#include "bin/bench/peers.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bin/bench/label.h"
#include "bin/bench/options.h"

constexpr int MAX_LINE = 1024;
constexpr int MAX_COLUMNS = 32;
constexpr int KEY_COLUMNS = 3;

typedef struct PeerRow {
  Label key;
  PeerTime time;
} PeerRow;

typedef enum Column { COLUMN_IGNORED, COLUMN_PEER, COLUMN_FLOOR } Column;

typedef struct Table {
  FILE *file;
  const char *path;
  bool has_model_rows;
  int64_t line_number;
  char line[MAX_LINE + 1];
  char *fields[MAX_COLUMNS];
  int field_count;
  Column columns[MAX_COLUMNS];
} Table;

[[noreturn]] static void reject_line(const Table *table, const char *message) {
  errx(EXIT_USAGE, "%s:%lld: %s", table->path, (long long)table->line_number, message);
}

[[noreturn]] static void reject_field(const Table *table, int field, const char *expected) {
  char message[128];
  snprintf(message, sizeof message, "expected %s in column %d, not \"%.40s\"", expected, field + 1,
           table->fields[field]);
  reject_line(table, message);
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static char *trim_spaces(char *text) {
  size_t length = strlen(text);
  while (length > 0 && strchr(" \r", text[length - 1])) text[--length] = '\0';
  return text + strspn(text, " ");
}

/* False at the end of the file. */
static bool read_line(Table *table) {
  table->line_number++;
  int length = 0, c;
  while ((c = getc(table->file)) != EOF && c != '\n') {
    if (c == '\0') reject_line(table, "not a text file in UTF-8");
    if (length == MAX_LINE) reject_line(table, "the line is longer than 1024 bytes");
    table->line[length++] = (char)c;
  }
  if (ferror(table->file)) err(EXIT_USAGE, "%s", table->path);
  table->line[length] = '\0';
  return c != EOF || length > 0;
}

/* Splits the next line that is neither blank nor a comment. False at the end of the file. */
static bool read_fields(Table *table) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  while (read_line(table)) {
    char *remaining = table->line;
    if (strncmp(remaining, byte_order_mark, 3) == 0) remaining += 3;
    if (*remaining == '#' || !remaining[strspn(remaining, " \t\r")]) continue;
    for (table->field_count = 0; remaining; table->field_count++) {
      if (table->field_count == MAX_COLUMNS) reject_line(table, "more than 32 columns");
      table->fields[table->field_count] = trim_spaces(strsep(&remaining, "\t"));
    }
    if (table->field_count <= KEY_COLUMNS) {
      reject_line(table, table->has_model_rows
                             ? "expected op, shape, dtype and microseconds, with tabs between"
                             : "expected op, rows, cols and microseconds, with tabs between");
    }
    return true;
  }
  return false;
}

static void parse_header(Table *table) {
  static const char *const key_names[2][KEY_COLUMNS] = {{"op", "rows", "cols"},
                                                        {"op", "shape", "dtype"}};
  for (int i = 0; i < KEY_COLUMNS; i++) {
    const char *expected = key_names[table->has_model_rows][i];
    if (strcmp(table->fields[i], expected) != 0) reject_field(table, i, expected);
  }
  bool any_peer = false;
  for (int i = KEY_COLUMNS; i < MAX_COLUMNS; i++) {
    const char *name = i < table->field_count ? table->fields[i] : "";
    const bool time = ends_with(name, "_us") || strcmp(name, "microseconds") == 0;
    table->columns[i] = ends_with(name, "floor_us") ? COLUMN_FLOOR
                        : time                      ? COLUMN_PEER
                                                    : COLUMN_IGNORED;
    any_peer |= table->columns[i] == COLUMN_PEER;
  }
  if (!any_peer) reject_line(table, "no column is named microseconds or PEER_us");
}

static int64_t parse_size(const Table *table, int field) {
  const char *text = table->fields[field];
  char *end;
  const int64_t size = strtoll(text, &end, 10);
  if (end == text || *end || size < 0) reject_field(table, field, "a size");
  return size;
}

static double parse_seconds(const Table *table, int field) {
  const char *text = table->fields[field];
  if (!*text || strcmp(text, "fails") == 0) return NAN;
  char *end;
  const double seconds = strtod(text, &end) * 1e-6;
  if (*end || !isfinite(seconds) || seconds <= 0) reject_field(table, field, "a positive time");
  return seconds;
}

/* Removes a suffix that marks a peer's alternative implementation of the same row. */
static void drop_variant(char *name) {
  if (ends_with(name, "-compiled") || ends_with(name, "-graph") || ends_with(name, "-copied"))
    *strrchr(name, '-') = '\0';
}

static PeerRow parse_row(const Table *table) {
  drop_variant(table->fields[0]);
  const Row key =
      table->has_model_rows
          ? (Row){table->fields[0], .shape = table->fields[1], .dtype = table->fields[2]}
          : (Row){table->fields[0], parse_size(table, 1), parse_size(table, 2)};
  PeerRow row = {format_row_key(&key), {NAN, NAN}};
  for (int i = KEY_COLUMNS; i < table->field_count; i++) {
    if (table->columns[i] == COLUMN_IGNORED) continue;
    double *time = table->columns[i] == COLUMN_PEER ? &row.time.best : &row.time.floor;
    *time = fmin(*time, parse_seconds(table, i));
  }
  return row;
}

static void append_row(Peers *peers, const Table *table) {
  if (peers->count == peers->capacity) {
    peers->capacity = 2 * peers->capacity + 256;
    peers->rows = reallocarray(peers->rows, peers->capacity, sizeof *peers->rows);
    if (!peers->rows) err(EXIT_USAGE, "%s", table->path);
  }
  peers->rows[peers->count++] = parse_row(table);
}

void read_peer_times(Peers *peers, const char *path, bool has_model_rows) {
  Table table = {.file = fopen(path, "re"),
                 .path = path,
                 .has_model_rows = has_model_rows,
                 .columns[KEY_COLUMNS] = COLUMN_PEER};
  if (!table.file) err(EXIT_USAGE, "%s", path);
  const size_t previous_count = peers->count;
  while (read_fields(&table)) {
    if (strcmp(table.fields[0], "op") == 0) {
      parse_header(&table);
    } else {
      append_row(peers, &table);
    }
  }
  fclose(table.file);
  if (peers->count == previous_count) errx(EXIT_USAGE, "%s: the file has no rows", path);
}

static PeerTime find_time_by_key(const Peers *peers, Label key) {
  PeerTime found = {NAN, NAN};
  for (size_t i = 0; i < peers->count; i++) {
    const PeerRow *peer = &peers->rows[i];
    if (strcmp(peer->key.text, key.text) != 0) continue;
    found = (PeerTime){fmin(found.best, peer->time.best), fmin(found.floor, peer->time.floor)};
  }
  return found;
}

PeerTime find_peer_time(const Peers *peers, const Row *row) {
  const PeerTime found = find_time_by_key(peers, format_row_key(row));
  if (!isnan(found.best) || !row->dtype || strcmp(row->dtype, "int8") != 0) return found;
  const Row half_row = {row->name, .shape = row->shape, .dtype = "f16"};
  return (PeerTime){find_time_by_key(peers, format_row_key(&half_row)).best, NAN};
}

void free_peer_times(Peers *peers) {
  free(peers->rows);
  *peers = (Peers){0};
}
