cuda_real_sources += files('lstm.cu')

subdir('attention')
subdir('layers')
subdir('training')
