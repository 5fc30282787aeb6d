#include "matrix/io/table/keys.h"

#include <search.h>
#include <stdlib.h>

static int compare_keys(const void *a, const void *b) {
  return strcmp(((const KmKeyRecord *)a)->key, ((const KmKeyRecord *)b)->key);
}

KmStatus km_keys_add(KmKeyIndex *keys, const char *key, const char *location, int64_t position) {
  const size_t key_size = strlen(key) + 1, location_size = strlen(location) + 1;
  KmKeyRecord *record = malloc(sizeof *record + key_size + location_size);
  if (!record) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the record for another key");
  char *text = (char *)(record + 1);
  *record = (KmKeyRecord){memcpy(text, key, key_size),
                          memcpy(text + key_size, location, location_size), position};
  KmKeyRecord **node = tsearch(record, &keys->tree, compare_keys);
  if (!node || *node != record) {
    free(record);
    return node ? KM_FAIL(KM_ERR_FORMAT, "the key \"%s\" occurs twice", key)
                : KM_FAIL(KM_ERR_MEMORY, "cannot allocate the record for another key");
  }
  *(keys->last ? &keys->last->next : &keys->first) = record;
  keys->last = record;
  return KM_OK;
}

KmKeyRecord *km_keys_find(const KmKeyIndex *keys, const char *key) {
  KmKeyRecord **node = tfind(&(KmKeyRecord){key}, &keys->tree, compare_keys);
  return node ? *node : nullptr;
}

void km_record_release(KmKeyRecord *record) {
  if (record->cached_object) km_object_free(record->cached_object);
  free(record->cached_object);
  record->cached_object = nullptr;
}

static void free_record(void *record) {
  km_record_release(record);
  free(record);
}

void km_keys_drop_first(KmKeyIndex *keys) {
  KmKeyRecord *record = keys->first;
  keys->first = record->next;
  if (!keys->first) keys->last = nullptr;
  tdelete(record, &keys->tree, compare_keys);
  free_record(record);
}

void km_keys_free(KmKeyIndex *keys) {
  tdestroy(keys->tree, free_record);
  *keys = (KmKeyIndex){0};
}
