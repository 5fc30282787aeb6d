#include "matrix/io/table/lookup.h"

#include <stdlib.h>

static void swap_objects(KmObject *a, KmObject *b) {
  const KmObject previous_a = *a;
  *a = *b;
  *b = previous_a;
}

static bool has_options(const KmTable *table, int options) {
  return (table->options & options) == options;
}

static bool has_tensor_index(const KmTable *table) {
  return has_options(table, KM_OPTION_SAFETENSORS) && table->input.seekable;
}

static KmStatus cache_object(KmKeyRecord *record, KmObject *object) {
  record->cached_object = calloc(1, sizeof *record->cached_object);
  if (!record->cached_object) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate a cached entry");
  swap_objects(record->cached_object, object);
  return KM_OK;
}

/* Scans the archive's next entry, and records it unless no later lookup can request it. */
static KmStatus scan_entry(KmLookup *lookup, KmTable *table, const char *requested_key) {
  KmTableEntry *entry = &lookup->scanned;
  KmInputStream *in = &table->input;
  if (in->seekable) KM_TRY(km_input_seek(in, lookup->scan_offset));
  entry->key.size = 0;
  bool has_entry;
  KM_TRY(km_table_read_next(table, entry, &has_entry));
  if (!has_entry) return KM_OK;
  const char *key = entry->key.data, *previous_key = lookup->last_scanned_key.data;
  if (has_options(table, KM_OPTION_SORTED) && previous_key && strcmp(previous_key, key) >= 0) {
    return KM_FAIL(KM_ERR_FORMAT, "\"s\" was given, but \"%s\" follows \"%s\"", key, previous_key);
  }
  KM_TRY(km_buffer_set(&lookup->last_scanned_key, key, entry->key.size));

  const bool is_needed = !has_options(table, KM_OPTION_SORTED | KM_OPTION_CALLED_SORTED) ||
                         strcmp(key, requested_key) >= 0;
  const bool must_cache = is_needed && !in->seekable;
  KM_TRY(km_table_advance(table, entry, must_cache ? KM_STAGE_LOADED : KM_STAGE_HEADER_READ));
  if (!must_cache) KM_TRY(km_entry_add_error_context(entry, km_object_skip(&entry->object, in)));
  lookup->scan_offset = km_input_tell(in);
  if (is_needed) KM_TRY(km_keys_add(&lookup->keys, key, "", entry->position));
  return must_cache ? cache_object(lookup->keys.last, &entry->object) : KM_OK;
}

static KmStatus drop_earlier_keys(KmLookup *lookup, const char *key) {
  const char *previous_key = lookup->last_requested_key.data;
  if (previous_key && strcmp(previous_key, key) > 0) {
    return KM_FAIL(KM_ERR_ARGUMENT, "\"cs\" was given, but \"%s\" is requested after \"%s\"", key,
                   previous_key);
  }
  while (lookup->keys.first && strcmp(lookup->keys.first->key, key) < 0) {
    km_keys_drop_first(&lookup->keys);
  }
  return km_buffer_set(&lookup->last_requested_key, key, strlen(key));
}

static KmStatus search_archive(KmLookup *lookup, KmTable *table, const char *key,
                               KmKeyRecord **record) {
  if (has_options(table, KM_OPTION_SORTED | KM_OPTION_CALLED_SORTED))
    KM_TRY(drop_earlier_keys(lookup, key));
  while (!(*record = km_keys_find(&lookup->keys, key)) && !table->ended) {
    const char *scanned_key = lookup->last_scanned_key.data;
    if (has_options(table, KM_OPTION_SORTED) && scanned_key && strcmp(scanned_key, key) > 0) break;
    KM_TRY(scan_entry(lookup, table, key));
  }
  if (*record && (*record)->fetched && has_options(table, KM_OPTION_ONCE)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "\"o\" was given, but \"%s\" is requested again", key);
  }
  return KM_OK;
}

static KmStatus fetch_record(KmLookup *lookup, KmTable *table, KmKeyRecord *record,
                             KmTableEntry *entry) {
  KM_TRY(km_buffer_set(&entry->key, record->key, strlen(record->key)));
  KM_TRY(km_buffer_set(&entry->location, record->location, strlen(record->location)));
  entry->position = record->position;
  entry->object.stage = KM_STAGE_UNREAD;
  record->fetched = true;
  if (has_options(table, KM_OPTION_SCP)) {
    return has_options(table, KM_OPTION_PERMISSIVE) ? km_table_verify(table, entry) : KM_OK;
  }
  if (has_tensor_index(table)) return KM_OK;
  if (!record->cached_object) return km_input_seek(&table->input, record->position);
  swap_objects(record->cached_object, &entry->object);
  lookup->active_record = record;
  return KM_OK;
}

/* Omits the entries that km_reader_open_table_share gives to other readers. */
static KmKeyRecord *find_tensor_in_shard(const KmTable *table, const char *key) {
  KmKeyRecord *record = km_keys_find(&table->checkpoint.keys, key);
  return record && record->position % (table->skip_interval + 1) == table->skip_count ? record
                                                                                      : nullptr;
}

KmStatus km_lookup_find(KmLookup *lookup, KmTable *table, const char *key, KmTableEntry *entry,
                        bool *found) {
  *found = false;
  if (lookup->active_record) {
    swap_objects(lookup->active_record->cached_object, &entry->object);
    if (has_options(table, KM_OPTION_ONCE)) km_record_release(lookup->active_record);
    lookup->active_record = nullptr;
  }
  const bool is_scp = has_options(table, KM_OPTION_SCP);
  if (!lookup->started) {
    lookup->started = true;
    lookup->scan_offset = km_input_tell(&table->input);
    if (is_scp) KM_TRY(km_table_build_index(table, &lookup->keys));
  }
  KmKeyRecord *record = is_scp ? km_keys_find(&lookup->keys, key) : nullptr;
  if (has_tensor_index(table)) {
    record = find_tensor_in_shard(table, key);
  } else if (!is_scp) {
    KM_TRY(search_archive(lookup, table, key, &record));
  }
  if (!record) return KM_OK;
  const KmStatus status = fetch_record(lookup, table, record, entry);
  *found = status == KM_OK;
  return km_table_tolerate_error(table, status) ? KM_OK : status;
}

void km_lookup_free(KmLookup *lookup) {
  km_keys_free(&lookup->keys);
  km_entry_free(&lookup->scanned);
  km_buffer_free(&lookup->last_scanned_key);
  km_buffer_free(&lookup->last_requested_key);
}
