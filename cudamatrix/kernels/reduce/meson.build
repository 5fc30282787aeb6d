gpu_sources += files('dispatch.c')
cuda_real_sources += files('columns.cu', 'complex_sums.cu', 'long_slices.cu', 'narrow_slices.cu', 'short_slices.cu',
                           'staged_slices.cu', 'top_k.cu', 'transposed.cu')
cuda_half_sources += files('columns.cu', 'long_slices.cu', 'short_slices.cu')
