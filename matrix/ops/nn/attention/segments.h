/* The front end that creates segments. After a failure, the view is unchanged. */
#ifndef KM_MATRIX_OPS_NN_ATTENTION_SEGMENTS_H
#define KM_MATRIX_OPS_NN_ATTENTION_SEGMENTS_H

#include "matrix/core/allocation.h"
#include "matrix/core/segments.h"

KmStatus km_assign_stacked_segments(KmSegmentsView *view, const int32_t *lengths, int64_t count,
                                    KmDefaultDeviceFn get_default_device);
KmStatus km_assign_segment_ranges(KmSegmentsView *view, const int32_t *starts,
                                  const int32_t *lengths, int64_t count,
                                  KmDefaultDeviceFn get_default_device);
KmStatus km_reserve_segments(KmSegmentsView *view, int64_t count, int64_t max_length,
                             KmDefaultDeviceFn get_default_device);
KmStatus km_set_segment_lengths(KmSegmentsView *view, const int32_t *lengths, int64_t count);

#endif
