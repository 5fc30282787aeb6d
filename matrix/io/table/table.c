#include "matrix/io/table/table.h"

#include <stdio.h>

void km_entry_free(KmTableEntry *entry) {
  km_buffer_free(&entry->key);
  km_buffer_free(&entry->location);
  km_object_free(&entry->object);
}

KmStatus km_entry_add_error_context(const KmTableEntry *entry, KmStatus status) {
  if (status == KM_OK || entry->key.size == 0) return status;
  char text[500];
  if (entry->location.size == 0) {
    snprintf(text, sizeof text, "key \"%.200s\"", entry->key.data);
  } else {
    snprintf(text, sizeof text, "line %" PRId64 ": key \"%.200s\": %.250s", entry->position,
             entry->key.data, entry->location.data);
  }
  for (char *c = text; *c; c++) {
    if ((unsigned char)*c < ' ') *c = '?';
  }
  km_add_error_context("%s", text);
  return status;
}

static KmStatus read_key(KmInputStream *in, KmTableEntry *entry) {
  size_t length;
  if (km_input_starts_with(in, "\x1F\x8B", 2) || km_input_starts_with(in, "\xFF\xFE", 2) ||
      km_input_starts_with(in, "\xFE\xFF", 2)) {
    return km_fail_key(in);
  }
  KM_TRY(km_input_measure_word(in, '\0', &length));
  if (!km_input_has_bytes(in, length + 1)) {
    KM_TRY(km_input_get_status(in));
    return KM_FAIL_AT(in, "the data is truncated after \"%s\"",
                      km_make_excerpt(in->cursor, length).text);
  }
  if (in->cursor[length] == '\0') return km_fail_key(in);
  KM_TRY(km_buffer_set(&entry->key, in->cursor, length));
  in->cursor += length;
  return KM_OK;
}

static KmStatus read_archive_key(KmTable *table, KmTableEntry *entry, bool *has_entry) {
  KmInputStream *in = &table->input;
  if (entry->key.size) {
    KM_TRY(km_table_advance(table, entry, KM_STAGE_HEADER_READ));
    KM_TRY(km_entry_add_error_context(entry, km_object_skip(&entry->object, in)));
  }
  entry->key.size = 0;
  if (km_input_skip_space(in) < 0) return km_input_get_status(in);
  KM_TRY(read_key(in, entry));
  if (*in->cursor == ' ' || *in->cursor == '\t') in->cursor++;
  entry->position = km_input_tell(in);
  *has_entry = true;
  return KM_OK;
}

static KmStatus fail_missing_location(const KmBuffer *key) {
  const bool is_htk_list = strchr(key->data, '=') != nullptr;
  return KM_FAIL(KM_ERR_FORMAT, "no location follows the key \"%s\"; %s",
                 km_make_excerpt(key->data, key->size).text,
                 is_htk_list
                     ? "write HTK's list syntax KEY=FILE[FIRST,LAST] as KEY FILE[FIRST:LAST]"
                     : "expected a key, whitespace and a file name");
}

static KmStatus read_location(KmInputStream *in, KmTableEntry *entry) {
  KmBuffer *location = &entry->location;
  for (bool ended = false; !ended;) {
    if (!km_input_has_bytes(in, 1)) {
      KM_TRY(km_input_get_status(in));
      break;
    }
    size_t count = 0;
    while (in->cursor + count < in->end && !km_ends_line(in->cursor[count])) count++;
    ended = in->cursor + count < in->end;
    if (location->size + count > KM_MAX_SCP_LINE) {
      return KM_FAIL(KM_ERR_FORMAT, "the line is longer than %d bytes", KM_MAX_SCP_LINE);
    }
    if (memchr(in->cursor, '\0', count)) {
      return KM_FAIL(KM_ERR_FORMAT, "this is binary data: an archive is read with \"ark:\"");
    }
    KM_TRY(km_input_append(in, location, count));
  }
  while (location->size && km_is_space(location->data[location->size - 1])) {
    location->data[--location->size] = '\0';
  }
  return location->size ? KM_OK : fail_missing_location(&entry->key);
}

static KmStatus read_scp_line(KmTable *table, KmTableEntry *entry, bool *has_entry) {
  KmInputStream *in = &table->input;
  entry->key.size = entry->location.size = 0;
  while (km_input_skip_line_end(in)) table->line_count++;
  if (km_input_peek(in) < 0) return km_input_get_status(in);
  entry->position = table->line_count + 1;
  KmStatus status = read_key(in, entry);
  if (status == KM_OK) {
    km_input_skip_blanks(in);
    status = read_location(in, entry);
  }
  if (status != KM_OK) km_add_error_context("line %" PRId64, entry->position);
  *has_entry = status == KM_OK;
  return status;
}

static KmStatus read_tensor_name(KmTable *table, KmTableEntry *entry, bool *has_entry) {
  KmCheckpoint *checkpoint = &table->checkpoint;
  entry->key.size = 0;
  entry->position = checkpoint->next_index++;
  const KmTensor *tensor = km_checkpoint_get_tensor(checkpoint, entry->position);
  if (!tensor) return km_checkpoint_check_end(checkpoint, &table->input);
  KM_TRY(km_buffer_set(&entry->key, tensor->name, strlen(tensor->name)));
  *has_entry = true;
  return KM_OK;
}

static KmStatus read_entry_key(KmTable *table, KmTableEntry *entry, bool *has_entry) {
  *has_entry = false;
  if (table->ended) return KM_OK;
  const KmStatus status = table->options & KM_OPTION_SCP ? read_scp_line(table, entry, has_entry)
                          : table->options & KM_OPTION_ARK
                              ? read_archive_key(table, entry, has_entry)
                              : read_tensor_name(table, entry, has_entry);
  entry->object.stage = KM_STAGE_UNREAD;
  table->ended = !*has_entry;
  return status;
}

KmStatus km_table_read_key(KmTable *table, KmTableEntry *entry, bool *has_entry) {
  for (; table->skip_count > 0 && !table->ended; table->skip_count--)
    KM_TRY(read_entry_key(table, entry, has_entry));
  table->skip_count = table->skip_interval;
  return read_entry_key(table, entry, has_entry);
}

static KmStatus open_target(KmTable *table, KmTableEntry *entry, KmReadContext *context) {
  size_t length = entry->location.size;
  KmStreamName name;
  KM_TRY(km_split_range(entry->location.data, &length, &entry->object.range));
  KM_TRY(km_parse_input_name(entry->location.data, length, &name));
  /* Successive lines may each take one object from standard input. */
  context->ends_file = !name.has_offset && name.type != KM_STREAM_STANDARD;
  if (name.type == KM_STREAM_FILE && km_input_can_reuse(&table->target, &name)) {
    KM_TRY(km_input_seek(&table->target, name.offset));
  } else {
    const KmStatus status =
        km_input_open(&table->target, &name, table->flags & KM_ALLOW_SCP_COMMANDS);
    /* After a failed seek the file stays open for the next entry. */
    table->target_state = km_get_archive_state(&table->input, &table->target);
    KM_TRY(status);
  }
  if (table->target_state == KM_ARCHIVE_CURRENT || !name.offset) return KM_OK;
  return km_check_archive_offset(&table->target, table->target_state, &entry->key);
}

static KmStatus advance_tensor(const KmTable *table, KmTableEntry *entry, KmReadStage stage) {
  const KmTensor *tensor = km_checkpoint_get_tensor(&table->checkpoint, entry->position);
  if (entry->object.stage == KM_STAGE_UNREAD) km_object_init_tensor(&entry->object, tensor);
  return stage == KM_STAGE_LOADED ? km_object_load(&entry->object, tensor->input) : KM_OK;
}

static KmStatus advance_entry(KmTable *table, KmTableEntry *entry, KmReadStage stage) {
  if (table->options & KM_OPTION_SAFETENSORS) return advance_tensor(table, entry, stage);
  KmObject *object = &entry->object;
  const bool is_scp = table->options & KM_OPTION_SCP;
  KmInputStream *in = is_scp ? &table->target : &table->input;
  if (object->stage == KM_STAGE_UNREAD) {
    KmReadContext context = {.allows_marker = true,
                             .in_table = true,
                             .may_fill_file = is_scp,
                             .force_htk = table->flags & KM_READ_HTK};
    if (is_scp) KM_TRY(open_target(table, entry, &context));
    KM_TRY(km_object_read_header(object, in, table->kind, &context));
  }
  /* A command's object is valid only once the command has exited successfully. */
  const bool is_command = is_scp && in->type == KM_STREAM_COMMAND;
  if (stage == KM_STAGE_LOADED || is_command) KM_TRY(km_object_load(object, in));
  return is_command ? km_input_close(in) : KM_OK;
}

KmStatus km_table_advance(KmTable *table, KmTableEntry *entry, KmReadStage stage) {
  return entry->object.stage >= stage
             ? KM_OK
             : km_entry_add_error_context(entry, advance_entry(table, entry, stage));
}

KmStatus km_table_verify(KmTable *table, KmTableEntry *entry) {
  KM_TRY(km_table_advance(table, entry, KM_STAGE_LOADED));
  return km_entry_add_error_context(entry, km_object_parse_any(&entry->object));
}

bool km_table_tolerate_error(KmTable *table, KmStatus status) {
  if (!(table->options & KM_OPTION_PERMISSIVE)) return false;
  if (status != KM_ERR_IO && status != KM_ERR_FORMAT) return false;
  if (km_input_is_interrupted(&table->input)) return false;
  const bool is_scp = table->options & KM_OPTION_SCP;
  km_log_warning("%s: %s; %s", table->name, km_get_pending_message(),
                 is_scp ? "skipped" : "the rest is skipped");
  table->ended |= !is_scp;
  return true;
}

KmStatus km_table_read_next(KmTable *table, KmTableEntry *entry, bool *has_entry) {
  for (;;) {
    KmStatus status = km_table_read_key(table, entry, has_entry);
    if (!(table->options & KM_OPTION_PERMISSIVE)) return status;
    if (status != KM_OK && table->options & KM_OPTION_SCP) return status;
    if (*has_entry) status = km_table_verify(table, entry);
    if (!km_table_tolerate_error(table, status)) return status;
  }
}

KmStatus km_table_close(KmTable *table) {
  km_checkpoint_free(&table->checkpoint);
  km_input_close(&table->target);
  const KmStatus status = km_input_close(&table->input);
  return table->options & KM_OPTION_PERMISSIVE && !(table->options & KM_OPTION_SCP) ? KM_OK
                                                                                    : status;
}

KmStatus km_table_build_index(KmTable *table, KmKeyIndex *keys) {
  KmTableEntry entry = {0};
  KmStatus status;
  for (bool has_entry;
       (status = km_table_read_key(table, &entry, &has_entry)) == KM_OK && has_entry;) {
    const bool is_ordered = !(table->options & KM_OPTION_SORTED) || !keys->last ||
                            strcmp(keys->last->key, entry.key.data) <= 0;
    status = is_ordered ? km_keys_add(keys, entry.key.data, entry.location.data, entry.position)
                        : KM_FAIL(KM_ERR_FORMAT, "\"s\" was given, but \"%s\" follows \"%s\"",
                                  entry.key.data, keys->last->key);
    if (status == KM_OK) continue;
    km_add_error_context("line %" PRId64, entry.position);
    break;
  }
  km_entry_free(&entry);
  return status;
}
