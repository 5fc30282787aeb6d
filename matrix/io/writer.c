/* Opens and commits writers, and routes each object to its output. */
#include "matrix/io/writer.h"

#include <kmat/sparse.h>
#include <stdio.h>
#include <stdlib.h>

#include "matrix/io/table/table.h"

static KmStatus check_option(int value, int max_value, const char *field) {
  if (value >= 0 && value <= max_value) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "options->%s is %d; expected 0 to %d", field, value, max_value);
}

static KmStatus normalize_options(KmWriteOptions *o) {
  if (o->form == KM_FORM_COMPRESSED) {
    o->form = KM_FORM_BINARY;
    if (!o->compression) o->compression = KM_COMPRESS_AUTO;
  }
  if (o->form == KM_FORM_SAFETENSORS) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "options->form is KM_FORM_SAFETENSORS; expected 0, with the specifier "
                   "\"safetensors:FILE\"");
  }
  if (!km_find_output_format(o->form)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->form is %d; expected a KmForm", (int)o->form);
  }
  KM_TRY(check_option((int)o->compression, KM_COMPRESS_ZERO_ONE, "compression"));
  KM_TRY(check_option(o->digits, 17, "digits"));
  KM_TRY(check_option(o->htk_period, INT32_MAX, "htk_period"));
  return o->htk_kind ? km_check_htk_kind(o->htk_kind) : KM_OK;
}

static KmStatus create_writer(KmWriter **writer, const char *name, const KmWriteOptions *options) {
  KM_TRY(KM_REQUIRE_POINTER(writer));
  *writer = nullptr;
  KM_TRY(KM_REQUIRE_POINTER(name));
  KmWriteOptions normalized = options ? *options : (KmWriteOptions){0};
  KM_TRY(normalize_options(&normalized));
  const size_t size = strlen(name) + 1;
  *writer = calloc(1, sizeof **writer + size);
  if (!*writer) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate a writer");
  (*writer)->options = normalized;
  (*writer)->format = km_find_output_format(normalized.form);
  (*writer)->data.is_asynchronous = normalized.background;
  memcpy((*writer)->name, name, size);
  return KM_OK;
}

KmStatus km_writer_add_error_context(const KmWriter *writer, const char *key, KmStatus status) {
  if (status == KM_OK) return KM_OK;
  if (key) km_add_error_context("key \"%.200s\"", key);
  km_add_error_context("%s", writer->name);
  return status;
}

static KmStatus parse_output_name(const char *text, KmStreamName *name) {
  const KmStatus status = km_parse_output_name(text, strlen(text), name);
  if (status != KM_OK) km_add_error_context("%s", text);
  return status;
}

static KmStatus open_output(KmOutput *out, const char *text, bool allow_command) {
  KmStreamName name;
  KM_TRY(parse_output_name(text, &name));
  return km_output_open(out, &name, allow_command);
}

static KmStatus open_indexed(KmWriter *writer, const char *names) {
  const bool allow_command = writer->options.flags & KM_ALLOW_COMMANDS;
  const char *comma = strchr(names, ',');
  KmStreamName name;
  if (!comma || km_parse_output_name(names, comma - names, &name) != KM_OK ||
      name.type != KM_STREAM_FILE) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: expected ARCHIVE,SCP, where ARCHIVE is a file",
                   writer->name);
  }
  KM_TRY(km_output_open(&writer->data, &name, false));
  KM_TRY(parse_output_name(comma + 1, &name));
  return km_archive_index_open(&writer->index, &name, &writer->data, allow_command,
                               writer->table & KM_OPTION_FLUSH);
}

static KmStatus read_targets(KmWriter *writer, const char *text) {
  KmTable table = {.options = KM_OPTION_SCP};
  KmStreamName name;
  KM_TRY(km_parse_input_name(text, strlen(text), &name));
  KmStatus status = km_input_open(&table.input, &name, writer->options.flags & KM_ALLOW_COMMANDS);
  if (status == KM_OK) status = km_table_build_index(&table, &writer->targets);
  KmFailure failure = {0};
  km_failure_save(&failure, status);
  km_failure_save(&failure, km_table_close(&table));
  return km_failure_restore(&failure);
}

static KmStatus open_safetensors(KmWriter *writer, const char *name) {
  if (writer->options.form != KM_FORM_BINARY) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: options->form selects %s; expected the default",
                   writer->name, writer->format->name);
  }
  writer->options.form = KM_FORM_SAFETENSORS;
  writer->format = &km_safetensors_format;
  writer->data.is_table = true;
  KM_TRY(open_output(&writer->data, name, writer->options.flags & KM_ALLOW_COMMANDS));
  return km_tensor_writer_open(&writer->tensors, &writer->data);
}

static KmStatus open_table(KmWriter *writer) {
  KmSpecifier specifier;
  KM_TRY(km_writer_add_error_context(writer, nullptr,
                                     km_parse_specifier(writer->name, true, &specifier)));
  const int table = writer->table = specifier.options;
  KmForm *form = &writer->options.form;
  if (table & KM_OPTION_TEXT) *form = KM_FORM_TEXT;
  if (table & KM_OPTION_BINARY && *form == KM_FORM_TEXT) *form = KM_FORM_BINARY;
  writer->format = km_find_output_format(*form);
  if (table & KM_OPTION_SAFETENSORS) return open_safetensors(writer, specifier.name);
  if (!(table & KM_OPTION_ARK)) {
    return km_writer_add_error_context(writer, nullptr, read_targets(writer, specifier.name));
  }
  if (!writer->format->detect) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: an archive cannot contain %s", writer->name,
                   writer->format->name);
  }
  writer->data.is_table = true;
  if (table & KM_OPTION_SCP) return open_indexed(writer, specifier.name);
  KM_TRY(open_output(&writer->data, specifier.name, writer->options.flags & KM_ALLOW_COMMANDS));
  const bool is_written_in_place = table & KM_OPTION_FLUSH && !writer->data.file.is_replacement;
  return is_written_in_place ? km_output_install(&writer->data) : KM_OK;
}

static bool has_index(const KmWriter *writer) {
  return writer->table & KM_OPTION_ARK && writer->table & KM_OPTION_SCP;
}

/* Unlike a write, a commit also waits for the checks that are still queued on a device. */
static KmStatus check_before_commit(void) {
  KM_TRY(km_run_deferred_check());
  return km_check_sticky_error();
}

static KmStatus finish_outputs(KmWriter *writer) {
  KM_TRY(km_failure_restore(&writer->failure));
  if (!(writer->table & KM_OPTION_PERMISSIVE)) KM_TRY(km_failure_restore(&writer->rejection));
  KM_TRY(km_writer_add_error_context(writer, nullptr, check_before_commit()));
  if (writer->table & KM_OPTION_SAFETENSORS)
    KM_TRY(km_tensor_writer_finish(&writer->tensors, &writer->data));
  KM_TRY(km_output_finish(&writer->data));
  return has_index(writer) ? km_archive_index_commit(&writer->index, &writer->data)
                           : km_output_commit(&writer->data);
}

KmStatus km_close_writer(KmWriter *writer, KmStatus status) {
  if (!writer) return status;
  if (status == KM_OK) status = finish_outputs(writer);
  km_output_free(&writer->data);
  km_archive_index_free(&writer->index);
  km_tensor_writer_free(&writer->tensors);
  km_keys_free(&writer->targets);
  km_buffer_free(&writer->codes);
  free(writer);
  return status;
}

static KmStatus open_writer(KmWriter **result, const char *name, const KmWriteOptions *options,
                            bool table) {
  KM_TRY(create_writer(result, name, options));
  KmWriter *writer = *result;
  const KmStatus status =
      table ? open_table(writer)
            : open_output(&writer->data, name, writer->options.flags & KM_ALLOW_COMMANDS);
  if (status == KM_OK) return KM_OK;
  *result = nullptr;
  return km_close_writer(writer, status);
}

KmStatus km_open_writer(KmWriter **writer, const char *name, const KmWriteOptions *options) {
  return open_writer(writer, name, options, false);
}

KmStatus km_writer_open(KmWriter **writer, const char *name, const KmWriteOptions *options) {
  return KM_RUN_MUST_USE(open_writer(writer, name, options, false));
}
KmStatus km_writer_open_table(KmWriter **writer, const char *specifier,
                              const KmWriteOptions *options) {
  return KM_RUN_MUST_USE(open_writer(writer, specifier, options, true));
}
KmStatus km_writer_close(KmWriter *writer) {
  return KM_RUN_MUST_USE(km_close_writer(writer, KM_OK));
}
void km_writer_discard(KmWriter *writer) { km_close_writer(writer, KM_ERR_IO); }

KmStatus km_writer_record_status(KmWriter *writer, KmStatus status) {
  if (!writer) return status;
  const char *key = writer->current_key;
  writer->current_key = nullptr;
  if (writer->rejection.status == KM_OK) {
    if (status == KM_OK) return KM_OK;
    const bool can_retry = key && strlen(key) <= KM_MAX_RETRY_KEY_BYTES;
    snprintf(writer->retry_key, sizeof writer->retry_key, "%s", can_retry ? key : "");
    return km_failure_save(&writer->rejection, status);
  }
  const bool is_retry = key && !strcmp(key, writer->retry_key);
  if (is_retry && status == KM_OK) writer->rejection.status = KM_OK;
  if (!is_retry && status != KM_OK) writer->retry_key[0] = '\0';
  return status;
}

KmStatus km_writer_check(KmWriter *writer, const char *key) {
  KM_TRY(KM_REQUIRE_POINTER(writer));
  KM_TRY(km_failure_restore(&writer->failure));
  if (writer->table) {
    /* Unlike the key of an archive, a tensor's name can contain whitespace. */
    const bool is_tensor_name = writer->table & KM_OPTION_SAFETENSORS && key && *key;
    if (!is_tensor_name)
      KM_TRY(km_writer_add_error_context(writer, nullptr, km_check_word(key, "key")));
    writer->current_key = key;
  } else if (key) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: key is \"%.200s\"; expected NULL for a single file",
                   writer->name, key);
  }
  /* The object may be the output of the call that failed, and a write to a pipe cannot be undone.
   */
  KM_TRY(km_writer_add_error_context(writer, key, km_check_sticky_error()));
  if (writer->table) return KM_OK;
  if (!writer->started || km_writer_get_format(writer, nullptr)->is_kaldi) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s: a file in %s contains only one object", writer->name,
                 km_writer_get_format(writer, nullptr)->name);
}

const KmFormat *km_writer_get_format(const KmWriter *writer, const char *key) {
  if (writer->options.form != KM_FORM_BINARY || writer->table & KM_OPTION_ARK) {
    return writer->format;
  }
  const KmKeyRecord *target = key ? km_keys_find(&writer->targets, key) : nullptr;
  const KmFormat *format = km_find_format_by_extension(target ? target->location : writer->name);
  return format ? format : writer->format;
}

static void serialize_item(const KmItem *item, KmOutput *out, const KmWriteOptions *options,
                           bool in_table, bool allows_marker) {
  const bool is_always_text =
      in_table && item->kind >= KM_KIND_WORD; /* word tables are always text */
  if (allows_marker && options->form == KM_FORM_BINARY && !is_always_text)
    km_output_write(out, "\0B", 2);
  km_find_output_format(options->form)->write(item, out, options, in_table);
}

static KmStatus write_to_archive(KmWriter *writer, const char *key, const KmItem *item) {
  KmOutput *data = &writer->data, *index = &writer->index.lines;
  km_output_write_text(data, key);
  km_output_write_text(data, " ");
  if (has_index(writer)) km_archive_index_append(&writer->index, key, data);
  serialize_item(item, data, &writer->options, true, true);
  if (writer->table & KM_OPTION_FLUSH) {
    km_output_flush(data);
    KM_TRY(km_output_get_status(data));
    km_output_flush(index);
  }
  KM_TRY(km_output_get_status(data));
  return km_output_get_status(index);
}

static KmStatus write_to_target(const char *name, const KmItem *item,
                                const KmWriteOptions *options) {
  KmOutput out = {0};
  KmStatus status = open_output(&out, name, options->flags & KM_ALLOW_SCP_COMMANDS);
  if (status == KM_OK) {
    serialize_item(item, &out, options, true, true);
    status = km_output_finish(&out);
  }
  if (status == KM_OK) status = km_output_commit(&out);
  km_output_free(&out);
  return status;
}

KmStatus km_write_item(KmWriter *writer, const char *key, const KmItem *item) {
  KM_TRY(km_writer_check(writer, key));
  if (item->dense) km_report_storage_use(item->dense->memory, KM_STORAGE_HOST_READ);
  if (item->compressed) km_report_storage_use(item->compressed->memory, KM_STORAGE_HOST_READ);
  if (item->sparse) km_report_storage_use(item->sparse->memory, KM_STORAGE_HOST_READ);
  KmWriteOptions options = writer->options;
  const KmFormat *format = km_writer_get_format(writer, key);
  options.form = format->form;
  KM_TRY(km_writer_add_error_context(writer, key, format->check_item(item)));
  KM_TRY(km_writer_add_error_context(writer, key, km_check_item(item)));
  if (writer->table & KM_OPTION_SAFETENSORS) {
    KM_TRY(km_writer_add_error_context(writer, key,
                                       km_tensor_writer_add_item(&writer->tensors, key, item)));
    return km_failure_save(&writer->failure, km_output_get_status(&writer->tensors.spool));
  }
  if (writer->table & KM_OPTION_ARK) {
    return km_failure_save(&writer->failure, write_to_archive(writer, key, item));
  }
  if (!writer->table) {
    serialize_item(item, &writer->data, &options, false, !writer->started);
    writer->started = true;
    return km_failure_save(&writer->failure, km_output_get_status(&writer->data));
  }
  const KmKeyRecord *target = km_keys_find(&writer->targets, key);
  if (!target && writer->table & KM_OPTION_PERMISSIVE) return KM_OK;
  if (!target)
    return km_writer_add_error_context(writer, key,
                                       KM_FAIL(KM_ERR_ARGUMENT, "the scp does not list this key"));
  KM_TRY(km_writer_add_error_context(writer, key, check_before_commit()));
  return km_failure_save(
      &writer->failure,
      km_writer_add_error_context(writer, key, write_to_target(target->location, item, &options)));
}
