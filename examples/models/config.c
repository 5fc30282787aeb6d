#include "config.h"

#include <err.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_SIZE = 1 << 20;

Config load_config(const char *directory, const char *file_name, bool is_required) {
  Config config = {format_name("%s/%s", directory, file_name)};
  if (access(config.path.text, F_OK) != 0) {
    if (is_required) err(1, "%s", config.path.text);
    return config;
  }
  json_error_t error;
  config.root = json_load_file(config.path.text, 0, &error);
  if (!config.root) errx(1, "%s:%d: %s", config.path.text, error.line, error.text);
  return config;
}

[[noreturn]] static void reject_value(const Config *config, const char *key, const json_t *value,
                                      const char *expected) {
  errx(1, "%s: %s is %.80s; expected %s", config->path.text, key,
       value ? json_dumps(value, JSON_ENCODE_ANY) : "missing", expected);
}

static json_t *get_value(const Config *config, const char *key) {
  json_t *value = json_object_get(config->root, key);
  return json_is_null(value) ? nullptr : value;
}

int check_integer(const Config *config, const char *key, const json_t *value, int min, int max) {
  const json_int_t integer = json_integer_value(value);
  if (json_is_integer(value) && integer >= min && integer <= max) return (int)integer;
  reject_value(config, key, value, NAME("an integer from %d to %d", min, max));
}

int get_size(const Config *config, const char *key) {
  return check_integer(config, key, get_value(config, key), 1, MAX_SIZE);
}

int32_t get_token(const Config *config, const char *key, int vocabulary_size) {
  return check_integer(config, key, get_value(config, key), 0, vocabulary_size - 1);
}

KmArray get_tokens(const Config *config, const char *key, int vocabulary_size) {
  json_t *values = get_value(config, key);
  if (values && !json_is_array(values) && !json_is_object(values)) {
    reject_value(config, key, values, "a list of tokens");
  }
  KmArray tokens = {0};
  km_array_resize(&tokens, json_array_size(values) + json_object_size(values), KM_UNDEFINED);
  void *member = json_object_iter(values);
  for (int64_t i = 0; i < tokens.dim; i++, member = json_object_iter_next(values, member)) {
    const json_t *value = member ? json_object_iter_value(member) : json_array_get(values, i);
    km_array_put(&tokens, i,
                 check_integer(config, NAME("a token of %s", key), value, 0, vocabulary_size - 1));
  }
  return tokens;
}

bool get_flag(const Config *config, const char *key, bool fallback) {
  const json_t *value = get_value(config, key);
  if (value && !json_is_boolean(value)) reject_value(config, key, value, "true or false");
  return value ? json_is_true(value) : fallback;
}

double get_number(const Config *config, const char *key, double fallback) {
  const json_t *value = get_value(config, key);
  if (!value) return fallback;
  const double number = json_number_value(value);
  if (json_is_number(value) && number >= 0 && number <= MAX_SIZE) return number;
  reject_value(config, key, value, NAME("a number from 0 to %d", MAX_SIZE));
}

const char *get_string(const Config *config, const char *key, const char *fallback) {
  const json_t *value = get_value(config, key);
  if (json_is_object(value)) value = json_object_get(value, "content"); /* a serialized token */
  if (value && !json_is_string(value)) reject_value(config, key, value, "a string");
  return value ? json_string_value(value) : fallback;
}

void expect_string(const Config *config, const char *key, const char *expected) {
  if (strcmp(get_string(config, key, expected), expected) == 0) return;
  reject_value(config, key, get_value(config, key), NAME("\"%s\"", expected));
}

int get_divisor(const Config *config, const char *key, int dividend) {
  const int divisor = get_size(config, key);
  if (dividend % divisor == 0) return divisor;
  reject_value(config, key, get_value(config, key), NAME("a divisor of %d", dividend));
}
