/* Opens readers, and moves them from one object or entry to another. */
#include "matrix/io/reader.h"
#include "matrix/core/recording.h"

#include <stdlib.h>

KmStatus km_reader_fail(KmReader *reader, KmStatus status) {
  if (status != KM_OK) km_add_error_context("%s", reader->name);
  return km_failure_save(&reader->failure, status);
}

static KmStatus check_kind(KmKind kind) {
  if ((unsigned)kind <= KM_KIND_WORDS) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "kind is %d; expected a KmKind", (int)kind);
}

static KmStatus create_reader(KmReader **result, const char *name, KmReaderMode mode, KmKind kind,
                              int flags) {
  if (!result) return KM_FAIL(KM_ERR_ARGUMENT, "reader is a null pointer");
  *result = nullptr;
  KM_TRY(KM_REQUIRE_POINTER(name));
  KM_TRY(check_kind(kind));
  if (!*name || !strcmp(name, "-")) name = "standard input";
  const size_t size = strlen(name) + 1;
  KmReader *reader = calloc(1, sizeof *reader + size);
  if (!reader) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate a reader");
  reader->mode = mode;
  reader->table = (KmTable){.kind = kind, .flags = flags, .name = memcpy(reader->name, name, size)};
  reader->context = (KmReadContext){.allows_marker = true,
                                    .may_fill_file = true,
                                    .force_htk = flags & KM_READ_HTK,
                                    .ends_file = flags & KM_READ_ONE_OBJECT};
  *result = reader;
  return KM_OK;
}

KmStatus km_close_reader(KmReader *reader, KmStatus status) {
  if (!reader) return status;
  KmFailure failure = {0};
  km_failure_save(&failure, status != KM_OK ? status : km_failure_restore(&reader->failure));
  km_failure_save(&failure, km_failure_restore(&reader->last_call_status));
  km_prefetch_stop(reader->prefetcher);
  km_failure_save(&failure, km_reader_fail(reader, km_table_close(&reader->table)));
  km_lookup_free(&reader->lookup);
  km_entry_free(&reader->entry);
  free(reader);
  return km_failure_restore(&failure);
}

static KmStatus finish_opening(KmReader **reader, KmStatus status) {
  if (status == KM_OK) return KM_OK;
  km_close_reader(*reader, km_reader_fail(*reader, status));
  *reader = nullptr;
  return status;
}

static KmStatus open_input(KmReader *reader, const char *text, size_t length) {
  KmTable *table = &reader->table;
  KmStreamName name;
  KM_TRY(km_parse_input_name(text, length, &name));
  reader->context.ends_file &= !name.has_offset;
  KM_TRY(km_input_open(&table->input, &name, table->flags & KM_ALLOW_COMMANDS));
  /* A table that receives a copy of each of its entries never ends. */
  if (reader->mode == KM_READER_SINGLE || !km_input_is_standard_output(&table->input)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "the input file is also standard output; redirect to another file");
}

KmStatus km_open_reader(KmReader **reader, const char *name, int flags) {
  KM_TRY(create_reader(reader, name, KM_READER_SINGLE, KM_KIND_MATRIX, flags));
  size_t length = strlen(name);
  KmStatus status = km_split_range(name, &length, &(*reader)->entry.object.range);
  if (status == KM_OK) status = open_input(*reader, name, length);
  return finish_opening(reader, status);
}

static KmStatus open_table(KmReader **reader, const char *text, KmKind kind, int flags) {
  KM_TRY(create_reader(reader, text, KM_READER_NEW_TABLE, kind, flags));
  KmSpecifier specifier;
  KmStatus status = km_parse_specifier(text, false, &specifier);
  if (status == KM_OK) {
    (*reader)->table.options = specifier.options;
    status = open_input(*reader, specifier.name, strlen(specifier.name));
  }
  KmTable *table = &(*reader)->table;
  if (status == KM_OK && table->options & KM_OPTION_SAFETENSORS)
    status = km_checkpoint_open(&table->checkpoint, &table->input);
  return finish_opening(reader, status);
}

static KmStatus select_shard(KmTable *table, int shard_index, int shard_count) {
  const KmInputStream *in = &table->input;
  if (shard_index < 0 || shard_index >= shard_count) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "shard_index is %d; expected at least 0 and less than shard_count = %d",
                   shard_index, shard_count);
  }
  const bool is_private =
      in->type == KM_STREAM_COMMAND || (in->type == KM_STREAM_FILE && in->seekable);
  if (shard_count > 1 && !is_private) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "shard_count is %d; expected 1, because only a regular file or a command can be "
                   "read in shards",
                   shard_count);
  }
  table->skip_count = shard_index;
  table->skip_interval = shard_count - 1;
  return KM_OK;
}

static KmStatus open_shard(KmReader **reader, const char *text, KmKind kind, int flags,
                           int shard_index, int shard_count) {
  KM_TRY(open_table(reader, text, kind, flags));
  return finish_opening(reader, select_shard(&(*reader)->table, shard_index, shard_count));
}

static KmStatus open_memory(KmReader **reader, const void *data, size_t size, KmReaderMode mode,
                            KmKind kind, int flags) {
  if (reader) *reader = nullptr;
  if (size) KM_TRY(KM_REQUIRE_POINTER(data));
  KM_TRY(create_reader(reader, "memory", mode, kind, flags));
  (*reader)->table.options = KM_OPTION_ARK;
  km_input_open_memory(&(*reader)->table.input, data, size);
  return KM_OK;
}

KmStatus km_reader_open(KmReader **reader, const char *name, int flags) {
  return KM_RUN_MUST_USE(km_open_reader(reader, name, flags));
}
KmStatus km_reader_open_table(KmReader **reader, const char *specifier, KmKind kind, int flags) {
  return KM_RUN_MUST_USE(open_table(reader, specifier, kind, flags));
}
KmStatus km_reader_open_table_share(KmReader **reader, const char *specifier, KmKind kind,
                                    int flags, int shard_index, int shard_count) {
  return KM_RUN_MUST_USE(open_shard(reader, specifier, kind, flags, shard_index, shard_count));
}
KmStatus km_reader_open_memory(KmReader **reader, const void *data, size_t size, int flags) {
  return KM_RUN_MUST_USE(open_memory(reader, data, size, KM_READER_SINGLE, KM_KIND_MATRIX, flags));
}
KmStatus km_reader_open_table_memory(KmReader **reader, const void *data, size_t size, KmKind kind,
                                     int flags) {
  return KM_RUN_MUST_USE(open_memory(reader, data, size, KM_READER_NEW_TABLE, kind, flags));
}
KmStatus km_reader_close(KmReader *reader) {
  return KM_RUN_MUST_USE(km_close_reader(reader, KM_OK));
}

static KmStatus check_reader(const KmReader *reader) {
  KM_TRY(KM_REQUIRE_POINTER(reader));
  return km_failure_restore(&reader->failure);
}

static KmStatus begin_move(KmReader *reader, KmReaderMode mode) {
  KM_TRY(check_reader(reader));
  if (reader->mode != mode && reader->mode != KM_READER_NEW_TABLE) {
    const char *reason = reader->mode == KM_READER_SINGLE
                             ? "this is a single file, not a table"
                             : "a table is read either sequentially or by key, not both";
    return km_reader_fail(reader, KM_FAIL(KM_ERR_ARGUMENT, "%s", reason));
  }
  const bool is_first_move = reader->mode != mode;
  reader->mode = mode;
  if (!is_first_move || mode != KM_READER_SEQUENTIAL ||
      !(reader->table.options & KM_OPTION_BACKGROUND))
    return KM_OK;
  return km_reader_fail(reader, km_prefetch_start(&reader->prefetcher, &reader->table));
}

static KmStatus read_next_entry(KmReader *reader) {
  KM_TRY(begin_move(reader, KM_READER_SEQUENTIAL));
  KmTableEntry *entry = &reader->entry;
  return km_reader_fail(reader, reader->prefetcher
                                    ? km_prefetch_next(reader->prefetcher, entry, &reader->on_entry)
                                    : km_table_read_next(&reader->table, entry, &reader->on_entry));
}

const char *km_reader_next(KmReader *table) {
  return KM_RUN_READ(table, read_next_entry(table)) == KM_OK && table->on_entry
             ? table->entry.key.data
             : nullptr;
}

static KmStatus find_entry(KmReader *reader, const char *key, bool *found) {
  KM_TRY(KM_REQUIRE_POINTER(key));
  KM_TRY(KM_REQUIRE_POINTER(found));
  *found = false;
  KM_TRY(begin_move(reader, KM_READER_RANDOM_ACCESS));
  if (!reader->on_entry || strcmp(key, reader->entry.key.data) != 0) {
    KM_TRY(km_reader_fail(reader, km_lookup_find(&reader->lookup, &reader->table, key,
                                                 &reader->entry, &reader->on_entry)));
  }
  *found = reader->on_entry;
  return KM_OK;
}

KmStatus km_reader_find(KmReader *table, const char *key, bool *found) {
  return KM_RUN_READ(table, find_entry(table, key, found));
}

static KmStatus advance_single(KmReader *reader, KmKind kind, KmReadStage stage) {
  KmObject *object = &reader->entry.object;
  KmInputStream *in = &reader->table.input;
  if (object->stage == KM_STAGE_UNREAD) {
    KM_TRY(km_object_read_header(object, in, kind, &reader->context));
    reader->context.may_fill_file = false;
  }
  return stage == KM_STAGE_LOADED ? km_object_load(object, in) : KM_OK;
}

static KmStatus advance_tensor(KmReader *reader, KmKind kind, KmReadStage stage) {
  KM_TRY(km_reader_fail(reader, km_table_advance(&reader->table, &reader->entry, stage)));
  return km_reader_finish_read(reader, km_object_set_tensor_kind(&reader->entry.object, kind));
}

KmStatus km_reader_advance(KmReader *reader, KmKind kind, KmReadStage stage, KmObject **object) {
  KM_TRY(check_reader(reader));
  KM_TRY(check_kind(kind));
  km_report_host_access();
  *object = &reader->entry.object;
  const bool is_single = reader->mode == KM_READER_SINGLE;
  if (!is_single && !reader->on_entry) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: the reader is not on an entry", reader->name);
  }
  if (reader->table.options & KM_OPTION_SAFETENSORS) return advance_tensor(reader, kind, stage);
  const KmKind expected_kind = !is_single         ? reader->table.kind
                               : (*object)->stage ? (*object)->kind
                                                  : kind;
  if (kind != expected_kind) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: the call reads %s; expected a call that reads %s",
                   reader->name, km_describe_kind(kind), km_describe_kind(expected_kind));
  }
  return km_reader_fail(reader, is_single
                                    ? advance_single(reader, kind, stage)
                                    : km_table_advance(&reader->table, &reader->entry, stage));
}
