kernel_sources += files('lstm.c')

subdir('attention')
subdir('layers')
subdir('training')
