/* Reads a matrix or vector from a file of numbers without brackets, as numpy.savetxt and
 * spreadsheets write it. Each line is a row, and the first row determines the delimiter. */
#include "matrix/io/format/format.h"
#include "matrix/io/format/numbers.h"

static bool detect_delimited(KmInputStream *in, KmKind kind, const KmReadContext *context) {
  if (!context->at_file_start || (kind != KM_KIND_MATRIX && kind != KM_KIND_VECTOR)) return false;
  size_t index = km_input_starts_with(in, "\xEF\xBB\xBF", 3) ? 3 : 0;
  while (index < KM_MAX_WORD && km_input_has_bytes(in, index + 1) && km_is_space(in->cursor[index]))
    index++;
  if (!km_input_has_bytes(in, index + 1) || km_starts_with_archive(in)) return false;
  if (in->cursor[index] != '\0' && strchr("0123456789+-.,;\"#", in->cursor[index])) return true;
  if (in->cursor[index] == '[' || !km_input_has_bytes(in, index + 3)) return false;
  const char *word = in->cursor + index;
  const char lower[] = {(char)(word[0] | 0x20), (char)(word[1] | 0x20), (char)(word[2] | 0x20)};
  return memcmp(lower, "nan", 3) == 0 || memcmp(lower, "inf", 3) == 0;
}

static KmStatus read_delimited_header(KmObject *object, KmInputStream *in, KmReadContext *context) {
  context->allows_marker = false;
  object->storage = (KmStorage){KM_FORM_TEXT, "text"};
  km_input_accept(in, "\xEF\xBB\xBF", 3);
  return km_init_c_locale();
}

static KmStatus read_delimited_data(KmObject *object, KmInputStream *in) {
  while (km_input_has_bytes(in, 1)) {
    const size_t count = in->end - in->cursor;
    const char *null_byte = memchr(in->cursor, '\0', count);
    if (null_byte) {
      in->cursor = null_byte;
      return km_fail_unexpected(in, "numbers as text");
    }
    KM_TRY(km_input_append(in, &object->data, (int64_t)count));
  }
  return km_input_get_status(in);
}

typedef struct Parser {
  KmObject *object;
  KmDtype dtype;
  char delimiter;  /* ' ' means any run of spaces and tabs */
  int64_t line;    /* counts from 1 */
  int64_t columns; /* the numbers parsed so far in this line */
  /* The first field with a comma, the line of that field, and the evidence for its meaning. */
  const char *comma_field;
  int64_t comma_length, comma_line;
  bool has_decimal_comma;
} Parser;

static const char *skip_blanks(const char *cursor, const char *end, char delimiter) {
  while (cursor < end && km_is_space(*cursor) && (*cursor != '\t' || delimiter != '\t')) cursor++;
  return cursor;
}

/* A spreadsheet's error value, such as #N/A or #DIV/0!, is a field and not a comment. */
static const char *find_comment(const char *line, const char *end) {
  const char *hash = memchr(line, '#', end - line);
  if (!hash || (hash[1] >= 'A' && hash[1] <= 'Z')) return end;
  return hash == line || hash[-1] == ' ' ? hash : end;
}

static char choose_delimiter(const char *line, const char *end) {
  char delimiter = ' ';
  bool is_quoted = false;
  while (end > line && km_is_space(end[-1])) end--;
  for (const char *cursor = line; cursor < end; cursor++) {
    is_quoted ^= *cursor == '"';
    if (is_quoted) continue;
    if (*cursor == ';') return ';';
    if (*cursor == '\t' && (cursor == line || cursor[-1] != ',')) delimiter = '\t';
    if (*cursor == ',' && delimiter == ' ') delimiter = ',';
  }
  return delimiter;
}

static const char *find_field_end(const char *cursor, const char *end, char delimiter) {
  for (bool is_quoted = false; cursor < end; cursor++) {
    is_quoted ^= *cursor == '"';
    if (!is_quoted && (delimiter == ' ' ? km_is_space(*cursor) : *cursor == delimiter)) break;
  }
  return cursor;
}

/* Returns whether the comma cannot be a thousands separator, as it could in 1,234. */
static bool is_decimal_comma(const char *field, const char *comma, const char *end) {
  const char *first_digit = field + (*field == '-' || *field == '+');
  return end - comma != 4 || comma - first_digit > 3 || *first_digit == '0';
}

static KmStatus fail_field(const Parser *parser, const char *field, int64_t length) {
  const bool may_be_header =
      parser->object->rows == 0 && (*field | 0x20) >= 'a' && (*field | 0x20) <= 'z';
  const char *reason = may_be_header ? "is not a number; begin a title or header row with \"# \""
                                     : "is not a number; expected a number such as -1234.5 or nan, "
                                       "in ASCII and without units or thousands separators";
  double value;
  if (km_parse_f64(field, &value) == field + length) {
    reason = "is too large for a float: read it as a double";
  }
  if (km_has_control_bytes(field, length)) {
    return KM_FAIL(KM_ERR_FORMAT, "line %" PRId64 ": expected a number, but found binary data",
                   parser->line);
  }
  return KM_FAIL(KM_ERR_FORMAT, "line %" PRId64 ", column %" PRId64 ": \"%s\" %s", parser->line,
                 parser->columns + 1, km_make_excerpt(field, length).text, reason);
}

static KmStatus parse_field(Parser *parser, const char *field, const char *end) {
  while (km_is_space(end[-1])) end--;
  if (end - field > 2 && *field == '"' && end[-1] == '"') field++, end--;
  const int64_t length = end - field;
  const char *text = field, *comma = memchr(field, ',', length);
  char with_point[64];
  if (comma && length < (int64_t)sizeof with_point) {
    *(char *)mempcpy(with_point, field, length) = '\0';
    with_point[comma - field] = '.';
    text = with_point;
    parser->has_decimal_comma |= is_decimal_comma(field, comma, end);
    if (!parser->comma_field) {
      parser->comma_field = field;
      parser->comma_length = length;
      parser->comma_line = parser->line;
    }
  }
  KM_TRY(km_buffer_reserve(&parser->object->values, sizeof(double)));
  if (km_append_number(parser->object, parser->dtype, text) != text + length) {
    return fail_field(parser, field, length);
  }
  parser->columns++;
  return KM_OK;
}

static KmStatus fail_empty_field(int64_t line, int64_t column) {
  return KM_FAIL(KM_ERR_FORMAT,
                 "line %" PRId64 ", column %" PRId64
                 " is empty; expected a number, or nan for a missing value",
                 line, column);
}

/* Empty fields are allowed only after the last number of the line. */
static KmStatus parse_line(Parser *parser, const char *cursor, const char *end) {
  bool follows_empty_field = false;
  parser->columns = 0;
  while ((cursor = skip_blanks(cursor, end, parser->delimiter)) < end) {
    const char *field_end = find_field_end(cursor, end, parser->delimiter);
    if (field_end == cursor) {
      follows_empty_field = true;
    } else {
      KM_TRY(follows_empty_field ? fail_empty_field(parser->line, parser->columns + 1)
                                 : parse_field(parser, cursor, field_end));
    }
    cursor = field_end + (field_end < end);
  }
  return KM_OK;
}

static bool has_decimal_point(const char *text) {
  for (const char *line = text; *line; line += *line != '\0') {
    const char *end = line + strcspn(line, "\r\n");
    if (memchr(line, '.', find_comment(line, end) - line)) return true;
    line = end;
  }
  return false;
}

/* Commas within fields are decimal commas only if they can be nothing else: "1,2;3,4" and
 * "1,2;\n3,4;" may be 2x2 matrices, and "1,234" may be an integer. */
static KmStatus check_decimal_commas(const Parser *parser) {
  const KmObject *object = parser->object;
  if (!parser->comma_field) return KM_OK;
  const bool may_be_delimiter = (parser->delimiter == ';' && object->rows == 1) ||
                                parser->delimiter == ' ' || object->cols == 1;
  if (parser->has_decimal_comma && !may_be_delimiter && !has_decimal_point(object->data.data)) {
    return KM_OK;
  }
  return KM_FAIL(KM_ERR_FORMAT,
                 "line %" PRId64
                 ": the comma in \"%s\" is ambiguous; write decimals with '.', use one delimiter "
                 "and omit thousands separators",
                 parser->comma_line,
                 km_make_excerpt(parser->comma_field, parser->comma_length).text);
}

static KmStatus parse_rows(Parser *parser) {
  KmObject *object = parser->object;
  int64_t empty_row_line = 0;
  for (const char *next_line = object->data.data; *next_line;) {
    const char *line = next_line, *line_end = line + strcspn(line, "\r\n");
    const char *end = find_comment(line, line_end);
    next_line = line_end + (line_end[0] == '\r' && line_end[1] == '\n' ? 2 : line_end[0] != '\0');
    parser->line++;
    if (skip_blanks(line, end, parser->delimiter) == end) continue;
    if (object->rows == 0) parser->delimiter = choose_delimiter(line, end);
    KM_TRY(parse_line(parser, line, end));
    if (parser->columns == 0) {
      if (!empty_row_line) empty_row_line = parser->line;
      continue;
    }
    /* Dropping a row of missing values would change the index of every later row. */
    if (empty_row_line) return fail_empty_field(empty_row_line, 1);
    if (object->rows > 0 && parser->columns != object->cols) {
      return KM_FAIL(KM_ERR_FORMAT,
                     "line %" PRId64 " has %" PRId64 " numbers; expected %" PRId64
                     ", as in the rows above",
                     parser->line, parser->columns, object->cols);
    }
    object->rows++;
    object->cols = parser->columns;
  }
  return object->rows ? KM_OK : KM_FAIL(KM_ERR_FORMAT, "the file contains no numbers");
}

static KmStatus parse_delimited(KmObject *object, KmDtype dtype) {
  Parser parser = {object, dtype, ' '};
  object->rows = object->cols = 0;
  KM_TRY(parse_rows(&parser));
  KM_TRY(check_decimal_commas(&parser));
  if (object->kind == KM_KIND_MATRIX) return KM_OK;
  if (object->rows > 1 && object->cols > 1) {
    return KM_FAIL(KM_ERR_FORMAT, "expected a vector, but found a matrix of shape " KM_SHAPE,
                   KM_SHAPE_OF(object));
  }
  object->cols *= object->rows;
  object->rows = 1;
  return KM_OK;
}

const KmFormat km_delimited_format = {.form = KM_FORM_TEXT,
                                      .detect = detect_delimited,
                                      .read_header = read_delimited_header,
                                      .read_data = read_delimited_data,
                                      .parse_data = parse_delimited};
