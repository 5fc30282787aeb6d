/* Reading and writing matrices, vectors and integer arrays: as single files, between the tags of a
 * model, or in a table. Every result must be checked, and a failed read leaves its output
 * unchanged. */
#ifndef KMAT_IO_H
#define KMAT_IO_H

#include <kmat/reader.h>
#include <kmat/writer.h>

KM_BEGIN_DECLS

/* Reads the reader's next object, or a table's current entry, in any format. The output is resized
 * and keeps its dtype; a view must already have the stored shape. Complex data needs a complex
 * output, integers must fit exactly, and a finite value must stay finite. */
KM_MUST_USE KmStatus km_matrix_read(KmMatrix *m, KmReader *reader);
KM_MUST_USE KmStatus km_vector_read(KmVector *v, KmReader *reader);
KM_MUST_USE KmStatus km_array_read(KmArray *a, KmReader *reader);

/* Reads the single object that `name` refers to (see km_reader_open). Commands are rejected, and so
 * is data after the object, unless `name` has an offset. */
KM_MUST_USE KmStatus km_matrix_load(KmMatrix *m, const char *name);
KM_MUST_USE KmStatus km_vector_load(KmVector *v, const char *name);
KM_MUST_USE KmStatus km_array_load(KmArray *a, const char *name);

/* Writes an object in its own precision. `key` names the entry in a table, and is NULL otherwise.
 * A format that lacks a 16-bit type gets it widened to float, exactly. Only NumPy's format and
 * safetensors store complex numbers, or integers that need more than 32 bits. */
KM_MUST_USE KmStatus km_matrix_write(const KmMatrix *m, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_vector_write(const KmVector *v, KmWriter *writer, const char *key);
KM_MUST_USE KmStatus km_array_write(const KmArray *a, KmWriter *writer, const char *key);

/* Writes a file with one object, in NumPy's format if `name` ends in ".npy", and otherwise in
 * Kaldi's binary format. For other formats, use km_writer_open. */
KM_MUST_USE KmStatus km_matrix_save(const KmMatrix *m, const char *name);
KM_MUST_USE KmStatus km_vector_save(const KmVector *v, const char *name);
KM_MUST_USE KmStatus km_array_save(const KmArray *a, const char *name);

KM_END_DECLS
#endif
