/* Speech features from their definitions, in double precision and with a direct DFT. */
#ifndef KM_TESTS_FEATURES_REFERENCE_H
#define KM_TESTS_FEATURES_REFERENCE_H

#include "tests/support/guarded_matrix.h"

/* `samples` has one row. The caller frees each result. */
KmMatrix compute_reference_fbank(const KmMatrix *samples, KmFbankOptions options);
KmMatrix compute_reference_mfcc(const KmMatrix *samples, KmMfccOptions options);
KmMatrix compute_reference_log_mel(const KmMatrix *samples, int bin_count, int min_frame_count);

#endif
