gpu_sources += files('dispatch.c')
cuda_sources += files('conv_chunk.cu', 'conv_mma.cu', 'conv_short_filter.cu')
cuda_real_sources += files('conv.cu', 'conv_copies.cu', 'conv_weight_deriv.cu', 'row_norm.cu',
                           'row_norm_backward.cu', 'statistics.cu')
