/* Full shapes and metadata of safetensors files. Such a file is a table whose keys are tensor
 * names: open it as "safetensors:model.safetensors", and use the functions of <kmat/io.h> for the
 * elements. The functions here return KM_ERR_ARGUMENT for any other reader or writer. */
#ifndef KMAT_SAFETENSORS_H
#define KMAT_SAFETENSORS_H

#include <kmat/reader.h>
#include <kmat/writer.h>

KM_BEGIN_DECLS

/* Gets the `*rank` dimensions of the current entry, without reading its data. A scalar has rank 0.
 * `*dims` is valid until the reader is closed. */
KM_MUST_USE KmStatus km_reader_get_tensor_shape(KmReader *reader, int *rank, const int64_t **dims);
/* Gets the file's metadata as a name, its value, the next name, and so on. A sharded checkpoint has
 * that of its first shard. The strings are valid until the reader is closed. */
KM_MUST_USE KmStatus km_reader_get_metadata(KmReader *reader, KmWords *metadata);

/* Changes the shape of the tensor that has been written as `key`, and keeps its elements in
 * row-major order. The product of the `rank` values of `dims` must be its element count. */
KM_MUST_USE KmStatus km_writer_set_tensor_shape(KmWriter *writer, const char *key, int rank,
                                                const int64_t *dims);
/* Adds or replaces one item of the file's metadata. Both strings are UTF-8. */
KM_MUST_USE KmStatus km_writer_set_metadata(KmWriter *writer, const char *name, const char *value);
/* Writes the reader's current entry as `key`, with the same shape, type and bytes. This includes
 * the types that have no KmDtype, such as U8 and F8_E4M3. */
KM_MUST_USE KmStatus km_writer_copy_tensor(KmWriter *writer, const char *key, KmReader *reader);

KM_END_DECLS
#endif
