sources += files('setting.c')
gpu_sources += files('cublas.c', 'gpu.c', 'sliced_k.c', 'split/plan.c', 'split/split.c')
cuda_sources += files('batch_addresses.cu', 'small_layer.cu')
cuda_sources += files('split/align.cu', 'split/portable.cu', 'split/slices.cu')
cuda_real_sources += files('complex_gemv.cu', 'epilogue.cu', 'small_gemm.cu')
hopper_sources += files('split/multiply.cu', 'split/pack.cu')

# 16-bit, int8 and thin products.
gpu_sources += files('cublaslt.c', 'hopper/hopper.c', 'hopper/plan.c', 'temporaries.c', 'tensor_map.c',
                     'thin/thin.c', 'weights.c')
cuda_sources += files('convert.cu', 'thin/stream.cu')
hopper_sources += files('hopper/persistent.cu')
