gpu_sources += files('cholesky.c', 'cusolver.c', 'linalg.c')
cuda_sources += files('solver_info.cu')
cuda_real_sources += files('diagonal.cu', 'factor_check.cu', 'factorize.cu')
