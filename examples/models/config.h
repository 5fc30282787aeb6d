/* The JSON files of a checkpoint. Each function exits on an error, and names the file and the key.
 */
#ifndef EXAMPLES_MODELS_CONFIG_H
#define EXAMPLES_MODELS_CONFIG_H

#include <jansson.h>

#include "checkpoint.h"

typedef struct Config {
  Name path;
  json_t *root; /* NULL if an optional file is absent; the caller releases it with json_decref */
} Config;

Config load_config(const char *directory, const char *file_name, bool is_required);

/* Returns `value`, which must be an integer from `min` to `max`. `key` names it in an error. */
int check_integer(const Config *config, const char *key, const json_t *value, int min, int max);
/* These return a required positive size, and a required token. */
int get_size(const Config *config, const char *key);
int32_t get_token(const Config *config, const char *key, int vocabulary_size);
/* Returns the tokens in an optional list, or the values of an optional object. */
KmArray get_tokens(const Config *config, const char *key, int vocabulary_size);
/* These return `fallback` if the key is absent or null. */
bool get_flag(const Config *config, const char *key, bool fallback);
double get_number(const Config *config, const char *key, double fallback);
const char *get_string(const Config *config, const char *key, const char *fallback);

/* Exits if the key is present with another value. */
void expect_string(const Config *config, const char *key, const char *expected);
/* Returns the size that `key` names, which must divide `dividend`. */
int get_divisor(const Config *config, const char *key, int dividend);

#endif
