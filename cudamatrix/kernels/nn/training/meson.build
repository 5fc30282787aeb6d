gpu_sources += files('dispatch.c')
cuda_real_sources += files('ctc.cu', 'optimizer.cu')
