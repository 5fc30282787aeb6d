gpu_sources += files('dispatch.c')
cuda_sources += files('cache.cu', 'few_queries.cu', 'flash_mma.cu', 'pack.cu', 'rotary.cu')
hopper_sources += files('flash_wgmma.cu')
