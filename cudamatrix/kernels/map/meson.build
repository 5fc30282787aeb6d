gpu_sources += files('dispatch.c')
cuda_real_sources += files('col_gather.cu', 'complex.cu', 'map.cu', 'mirror.cu', 'splice.cu',
                           'transposed.cu', 'wide_gather.cu')
