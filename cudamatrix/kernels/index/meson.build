gpu_sources += files('check.c', 'dispatch.c')
cuda_sources += files('claims.cu', 'integers.cu', 'sort_targets.cu')
cuda_real_sources += files('elements.cu', 'range_sums.cu', 'scatter.cu')
