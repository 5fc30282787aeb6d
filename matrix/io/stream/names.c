#include "matrix/io/stream/names.h"

#include "matrix/io/stream/buffer.h"
#include "matrix/io/stream/failure.h"

constexpr int READING = 1;
constexpr int WRITING = 2;
constexpr int READING_OR_WRITING = READING | WRITING;
constexpr int TABLE_TYPES = KM_OPTION_ARK | KM_OPTION_SCP | KM_OPTION_SAFETENSORS;
constexpr int SAFETENSORS_OPTIONS =
    KM_OPTION_SAFETENSORS | KM_OPTION_BINARY | KM_OPTION_PERMISSIVE | KM_OPTION_BACKGROUND;

typedef struct Option {
  const char *word;
  int modes, sets, clears;
} Option;

static const Option options[] = {
    {"ark", READING_OR_WRITING, KM_OPTION_ARK, 0},
    {"scp", READING_OR_WRITING, KM_OPTION_SCP, 0},
    {"safetensors", READING_OR_WRITING, KM_OPTION_SAFETENSORS, 0},
    {"t", READING_OR_WRITING, KM_OPTION_TEXT, KM_OPTION_BINARY},
    {"b", READING_OR_WRITING, KM_OPTION_BINARY, KM_OPTION_TEXT},
    {"p", READING_OR_WRITING, KM_OPTION_PERMISSIVE, 0},
    {"np", READING, 0, KM_OPTION_PERMISSIVE},
    {"s", READING, KM_OPTION_SORTED, 0},
    {"ns", READING, 0, KM_OPTION_SORTED},
    {"cs", READING, KM_OPTION_CALLED_SORTED, 0},
    {"ncs", READING, 0, KM_OPTION_CALLED_SORTED},
    {"o", READING, KM_OPTION_ONCE, 0},
    {"no", READING, 0, KM_OPTION_ONCE},
    {"bg", READING, KM_OPTION_BACKGROUND, 0},
    {"f", WRITING, KM_OPTION_FLUSH, 0},
    {"nf", WRITING, 0, KM_OPTION_FLUSH},
};

static const Option *find_option(const char *word, size_t length) {
  for (size_t i = 0; i < sizeof options / sizeof options[0]; i++) {
    if (strlen(options[i].word) == length && !memcmp(options[i].word, word, length)) {
      return &options[i];
    }
  }
  return nullptr;
}

/* Unknown options are allowed here, so that "ark,x:a" is rejected and not treated as a file. */
static bool is_table_specifier(const char *text, size_t length) {
  const size_t prefix_length = strspn(text, "abcdefghijklmnopqrstuvwxyz, ");
  if (prefix_length >= length || text[prefix_length] != ':') return false;
  for (size_t cursor = 0, size; cursor < prefix_length; cursor += size + 1) {
    size = strcspn(text + cursor, ", :");
    const Option *option = find_option(text + cursor, size);
    if (option && option->sets & TABLE_TYPES) return true;
  }
  return false;
}

bool km_is_specifier(const char *name) { return name && is_table_specifier(name, strlen(name)); }

KmStatus km_parse_specifier(const char *text, bool writing, KmSpecifier *specifier) {
  if (!km_is_specifier(text)) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "expected a table specifier such as \"ark:FILE\" or \"scp:FILE\"");
  }
  const char *colon = strchr(text, ':');
  int set = 0;
  for (size_t size; text <= colon; text += size + 1) {
    size = strcspn(text, ", :");
    const Option *option = find_option(text, size);
    if (!option || !(option->modes & (writing ? WRITING : READING))) {
      return KM_FAIL(KM_ERR_ARGUMENT, "\"%s\" is not an option for %s",
                     km_make_excerpt(text, size).text, writing ? "writing" : "reading");
    }
    const bool ark_then_scp = writing && option->sets == KM_OPTION_SCP && !(set & KM_OPTION_SCP);
    const int table = KM_OPTION_ARK | KM_OPTION_SCP;
    if (option->sets & table && set & table && !ark_then_scp) {
      return KM_FAIL(KM_ERR_ARGUMENT, "expected %s",
                     writing ? "ark, scp, or ark and then scp" : "one of ark and scp");
    }
    set = (set & ~option->clears) | option->sets;
  }
  if (set & KM_OPTION_SAFETENSORS && set & ~SAFETENSORS_OPTIONS) {
    return KM_FAIL(KM_ERR_ARGUMENT, "an option does not apply to safetensors; expected %s",
                   writing ? "b or p" : "b, p or bg");
  }
  *specifier = (KmSpecifier){set, colon + 1};
  return KM_OK;
}

/* Accepts one or more digits, and nothing else. */
static bool parse_count(const char *cursor, const char *end, int64_t *value) {
  *value = 0;
  if (cursor == end) return false;
  for (; cursor < end; cursor++) {
    if (!km_is_digit(*cursor) || *value > (INT64_MAX - 9) / 10) return false;
    *value = *value * 10 + (*cursor - '0');
  }
  return true;
}

/* Returns the colon of a trailing ":123", or NULL. */
static const char *find_offset(const char *text, size_t length) {
  size_t start = length;
  while (start > 0 && km_is_digit(text[start - 1])) start--;
  return start > 0 && start < length && text[start - 1] == ':' ? text + start - 1 : nullptr;
}

static bool is_standard(const char *text, size_t length) {
  return length == 0 || (length == 1 && *text == '-');
}

static KmStatus check_file_name(const char *text, size_t length) {
  if (km_is_space(text[0]) || km_is_space(text[length - 1])) {
    return KM_FAIL(KM_ERR_ARGUMENT, "a name cannot begin or end with whitespace");
  }
  if (is_table_specifier(text, length)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "this names a table; expected a single file");
  }
  if (memchr(text, '|', length)) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "misplaced '|': read from \"command |\", write to \"| command\"");
  }
  return KM_OK;
}

KmStatus km_parse_input_name(const char *text, size_t length, KmStreamName *name) {
  if (is_standard(text, length)) {
    *name = (KmStreamName){KM_STREAM_STANDARD, text, length};
    return KM_OK;
  }
  if (text[0] != '|' && text[length - 1] == '|') {
    *name = (KmStreamName){KM_STREAM_COMMAND, text, length - 1};
    return KM_OK;
  }
  KM_TRY(check_file_name(text, length));
  const char *colon = find_offset(text, length);
  *name = (KmStreamName){KM_STREAM_FILE, text, colon ? (size_t)(colon - text) : length,
                         .has_offset = colon != nullptr};
  if (colon && !parse_count(colon + 1, text + length, &name->offset)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "the offset is too large");
  }
  return KM_OK;
}

KmStatus km_parse_output_name(const char *text, size_t length, KmStreamName *name) {
  if (is_standard(text, length)) {
    *name = (KmStreamName){KM_STREAM_STANDARD, text, length};
    return KM_OK;
  }
  if (text[0] == '|') {
    *name = (KmStreamName){KM_STREAM_COMMAND, text + 1, length - 1};
    return KM_OK;
  }
  KM_TRY(check_file_name(text, length));
  if (find_offset(text, length)) return KM_FAIL(KM_ERR_ARGUMENT, "cannot write at an offset");
  *name = (KmStreamName){KM_STREAM_FILE, text, length};
  return KM_OK;
}

static bool parse_bound(const char *cursor, const char *end, int64_t *value) {
  while (cursor < end && km_is_space(*cursor)) cursor++;
  while (cursor < end && km_is_space(end[-1])) end--;
  return parse_count(cursor + (cursor < end && *cursor == '+'), end, value);
}

static bool parse_span(const char *cursor, const char *end, KmSpan *span) {
  const char *colon = memchr(cursor, ':', end - cursor);
  if (!colon) return false;
  return end - cursor == 1 ||
         (parse_bound(cursor, colon, &span->first) && parse_bound(colon + 1, end, &span->last) &&
          span->first <= span->last);
}

KmStatus km_split_range(const char *text, size_t *length, KmNameRange *range) {
  *range = (KmNameRange){0, {{0, -1}, {0, -1}}};
  if (*length == 0 || text[*length - 1] != ']') return KM_OK;
  const char *closing_bracket = text + *length - 1, *opening_bracket = memchr(text, '[', *length);
  const char *comma =
      opening_bracket ? memchr(opening_bracket, ',', closing_bracket - opening_bracket) : nullptr;
  if (!opening_bracket || opening_bracket == text ||
      !parse_span(opening_bracket + 1, comma ? comma : closing_bracket, &range->spans[0]) ||
      (comma && !parse_span(comma + 1, closing_bracket, &range->spans[1]))) {
    return KM_FAIL(KM_ERR_RANGE,
                   "the range is malformed; expected NAME[0:9], NAME[0:9,0:12] or NAME[:,0:12]");
  }
  range->count = comma ? 2 : 1;
  *length = opening_bracket - text;
  return KM_OK;
}
