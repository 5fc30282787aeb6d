/* Sharing elements with other libraries through DLPack, without copying. A matrix is a
 * two-dimensional tensor; a vector or an array is a one-dimensional tensor. */
#ifndef KMAT_DLPACK_H
#define KMAT_DLPACK_H

#include <kmat/cu_types.h>
#include <kmat/queue.h>

KM_BEGIN_DECLS

/* Defined in <dlpack/dlpack.h>, which only code that accesses their fields needs. */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* As the stream of an export, it leaves synchronisation to the consumer. It is DLPack's -1. */
#define KM_NO_STREAM ((struct CUstream_st *)-1) /* NOLINT(performance-no-int-to-ptr) */

/* Sets *tensor to a new tensor that shares the elements of an object or a view. They remain valid
 * until its deleter is called, even if their owner is freed or resized. The caller must keep
 * wrapped memory valid.
 *
 * `stream` is the consumer's, and must remain valid as long as the tensor; NULL is CUDA's legacy
 * default stream. Its later work waits for this thread's current queue. The work that it has when
 * the deleter is called finishes before the memory is reused. On the CPU it is ignored. */
KmStatus km_matrix_to_dlpack(const KmMatrix *x, struct DLManagedTensor **tensor);
KmStatus km_vector_to_dlpack(const KmVector *x, struct DLManagedTensor **tensor);
KmStatus km_array_to_dlpack(const KmArray *x, struct DLManagedTensor **tensor);
KmStatus km_cu_matrix_to_dlpack(const KmCuMatrix *x, struct CUstream_st *stream,
                                struct DLManagedTensor **tensor);
KmStatus km_cu_vector_to_dlpack(const KmCuVector *x, struct CUstream_st *stream,
                                struct DLManagedTensor **tensor);
KmStatus km_cu_array_to_dlpack(const KmCuArray *x, struct CUstream_st *stream,
                               struct DLManagedTensor **tensor);

/* Frees the object, which must not be a view, and makes it the owner of the tensor, with its shape
 * and dtype. A host type accepts host memory. A Cu type accepts host or GPU memory, and has the
 * tensor's device. The elements of a row must be adjacent, and rows must ascend and not overlap.
 * Pass km_cu_stream() to the producer as the consumer's stream.
 *
 * The call that frees the object, or resizes it to another shape, waits for kmat's work on it and
 * calls the tensor's deleter, unless an export or a graph still retains it. After a failure the
 * object is unchanged, and the caller still owns the tensor. */
KM_MUST_USE KmStatus km_matrix_from_dlpack(KmMatrix *x, struct DLManagedTensor *tensor);
KM_MUST_USE KmStatus km_vector_from_dlpack(KmVector *x, struct DLManagedTensor *tensor);
KM_MUST_USE KmStatus km_array_from_dlpack(KmArray *x, struct DLManagedTensor *tensor);
KM_MUST_USE KmStatus km_cu_matrix_from_dlpack(KmCuMatrix *x, struct DLManagedTensor *tensor);
KM_MUST_USE KmStatus km_cu_vector_from_dlpack(KmCuVector *x, struct DLManagedTensor *tensor);
KM_MUST_USE KmStatus km_cu_array_from_dlpack(KmCuArray *x, struct DLManagedTensor *tensor);

/* The same for the tensors of DLPack 1. Read-only tensors are rejected. */
KmStatus km_matrix_to_dlpack_versioned(const KmMatrix *x, struct DLManagedTensorVersioned **tensor);
KmStatus km_vector_to_dlpack_versioned(const KmVector *x, struct DLManagedTensorVersioned **tensor);
KmStatus km_array_to_dlpack_versioned(const KmArray *x, struct DLManagedTensorVersioned **tensor);
KmStatus km_cu_matrix_to_dlpack_versioned(const KmCuMatrix *x, struct CUstream_st *stream,
                                          struct DLManagedTensorVersioned **tensor);
KmStatus km_cu_vector_to_dlpack_versioned(const KmCuVector *x, struct CUstream_st *stream,
                                          struct DLManagedTensorVersioned **tensor);
KmStatus km_cu_array_to_dlpack_versioned(const KmCuArray *x, struct CUstream_st *stream,
                                         struct DLManagedTensorVersioned **tensor);
KM_MUST_USE KmStatus km_matrix_from_dlpack_versioned(KmMatrix *x,
                                                     struct DLManagedTensorVersioned *tensor);
KM_MUST_USE KmStatus km_vector_from_dlpack_versioned(KmVector *x,
                                                     struct DLManagedTensorVersioned *tensor);
KM_MUST_USE KmStatus km_array_from_dlpack_versioned(KmArray *x,
                                                    struct DLManagedTensorVersioned *tensor);
KM_MUST_USE KmStatus km_cu_matrix_from_dlpack_versioned(KmCuMatrix *x,
                                                        struct DLManagedTensorVersioned *tensor);
KM_MUST_USE KmStatus km_cu_vector_from_dlpack_versioned(KmCuVector *x,
                                                        struct DLManagedTensorVersioned *tensor);
KM_MUST_USE KmStatus km_cu_array_from_dlpack_versioned(KmCuArray *x,
                                                       struct DLManagedTensorVersioned *tensor);

KM_END_DECLS
#endif
