#include "matrix/io/table/checkpoint.h"

#include <stdlib.h>

#include "matrix/io/table/tensor_header.h"

typedef struct KmCheckpointShard {
  KmInputStream input; /* closed if the table's own input is the shard */
  KmTensorHeader header;
  const char *file_name; /* valid while the index is being read */
  struct KmCheckpointShard *previous;
} KmCheckpointShard;

static KmStatus add_shard(KmCheckpoint *checkpoint) {
  KmCheckpointShard *shard = calloc(1, sizeof *shard);
  if (!shard) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate a shard");
  shard->previous = checkpoint->shards;
  checkpoint->shards = shard;
  return KM_OK;
}

static int64_t count_tensors(const KmCheckpoint *checkpoint) {
  return (int64_t)(checkpoint->tensors.size / sizeof(void *));
}

static KmStatus append_pointer(KmBuffer *list, const void *pointer) {
  return km_buffer_append(list, (const void *)&pointer, sizeof pointer);
}

/* Adds the tensors of the last shard; with a `weight_map`, only those that it assigns to it. */
static KmStatus read_shard(KmCheckpoint *checkpoint, KmInputStream *in, const json_t *weight_map) {
  KmCheckpointShard *shard = checkpoint->shards;
  KM_TRY(km_read_tensor_header(&shard->header, in));
  for (int64_t i = 0; i < shard->header.tensor_count; i++) {
    const KmTensor *tensor = &shard->header.tensors[i];
    const char *file_name = json_string_value(json_object_get(weight_map, tensor->name));
    if (weight_map && (!file_name || strcmp(file_name, shard->file_name) != 0)) continue;
    KM_TRY(km_keys_add(&checkpoint->keys, tensor->name, "", count_tensors(checkpoint)));
    KM_TRY(append_pointer(&checkpoint->tensors, tensor));
  }
  if (shard->previous) return KM_OK;
  const char *name;
  json_t *value, *metadata = json_object_get(shard->header.json, KM_METADATA_KEY);
  json_object_foreach(metadata, name, value) {
    KM_TRY(append_pointer(&checkpoint->metadata, name));
    KM_TRY(append_pointer(&checkpoint->metadata, json_string_value(value)));
  }
  return KM_OK;
}

static KmStatus open_shard(KmCheckpoint *checkpoint, const char *index_path, const char *file_name,
                           const json_t *weight_map) {
  KM_TRY(add_shard(checkpoint));
  KmCheckpointShard *shard = checkpoint->shards;
  shard->file_name = file_name;
  const char *slash = strrchr(index_path, '/');
  KmBuffer path = {0};
  KmStatus status = km_buffer_set(&path, index_path, slash ? slash + 1 - index_path : 0);
  if (status == KM_OK) status = km_buffer_append(&path, file_name, strlen(file_name));
  if (status == KM_OK) {
    status =
        km_input_open(&shard->input, &(KmStreamName){KM_STREAM_FILE, path.data, path.size}, false);
  }
  km_buffer_free(&path);
  KM_TRY(status);
  if (shard->input.seekable) return read_shard(checkpoint, &shard->input, weight_map);
  return KM_FAIL(KM_ERR_IO, "the shard is not seekable; expected a regular file");
}

static bool has_shard(const KmCheckpoint *checkpoint, const char *file_name) {
  const KmCheckpointShard *shard = checkpoint->shards;
  while (shard && strcmp(shard->file_name, file_name) != 0) shard = shard->previous;
  return shard != nullptr;
}

/* Opens the shard that `weight_map` gives for the tensor `name`, unless it is open. */
static KmStatus resolve_tensor(KmCheckpoint *checkpoint, const char *index_path,
                               const json_t *weight_map, const char *name) {
  const char *file_name = json_string_value(json_object_get(weight_map, name));
  if (!file_name) return KM_FAIL(KM_ERR_FORMAT, "the shard is invalid; expected a string");
  KmStatus status = KM_OK;
  if (strchr(file_name, '/')) {
    status = KM_FAIL(KM_ERR_FORMAT, "the name contains '/'; expected a file beside the index");
  } else if (!has_shard(checkpoint, file_name)) {
    status = open_shard(checkpoint, index_path, file_name, weight_map);
  }
  if (status == KM_OK && !km_keys_find(&checkpoint->keys, name))
    status = KM_FAIL(KM_ERR_FORMAT, "the shard does not contain this tensor");
  if (status != KM_OK)
    km_add_error_context("shard \"%s\"", km_make_excerpt(file_name, strlen(file_name)).text);
  return status;
}

static KmStatus open_shards(KmCheckpoint *checkpoint, const char *index_path, json_t *weight_map) {
  if (!json_is_object(weight_map))
    return KM_FAIL(KM_ERR_FORMAT, "weight_map is missing from the index; expected an object");
  for (void *iterator = json_object_iter(weight_map); iterator;
       iterator = json_object_iter_next(weight_map, iterator)) {
    const char *name = json_object_iter_key(iterator);
    KM_TRY(km_add_tensor_context(name, resolve_tensor(checkpoint, index_path, weight_map, name)));
  }
  return KM_OK;
}

KmStatus km_checkpoint_open(KmCheckpoint *checkpoint, KmInputStream *in) {
  const char *extension = strrchr(in->path.data, '.');
  if (in->type != KM_STREAM_FILE || !in->seekable || !extension ||
      strcmp(extension, ".json") != 0) {
    KM_TRY(add_shard(checkpoint));
    return read_shard(checkpoint, in, nullptr);
  }
  json_t *index = nullptr;
  KmStatus status = km_read_json_object(in, in->size, "the index", &index);
  if (status == KM_OK)
    status = open_shards(checkpoint, in->path.data, json_object_get(index, "weight_map"));
  json_decref(index);
  return status;
}

const KmTensor *km_checkpoint_get_tensor(const KmCheckpoint *checkpoint, int64_t index) {
  if (index >= count_tensors(checkpoint)) return nullptr;
  return ((const void *const *)checkpoint->tensors.data)[index];
}

KmStatus km_checkpoint_check_end(const KmCheckpoint *checkpoint, KmInputStream *in) {
  if (in->seekable) return KM_OK;
  KM_TRY(km_input_skip(in, checkpoint->shards->header.end_offset - km_input_tell(in)));
  if (km_input_peek(in) < 0) return km_input_get_status(in);
  return KM_FAIL_AT(in, "data follows the last tensor; expected the end of the file");
}

void km_checkpoint_free(KmCheckpoint *checkpoint) {
  for (KmCheckpointShard *shard; (shard = checkpoint->shards);) {
    checkpoint->shards = shard->previous;
    km_input_close(&shard->input);
    km_free_tensor_header(&shard->header);
    free(shard);
  }
  km_buffer_free(&checkpoint->tensors);
  km_buffer_free(&checkpoint->metadata);
  km_keys_free(&checkpoint->keys);
}
