sources += files('lstm.c', 'nnet.c')

subdir('attention')
subdir('layers')
subdir('training')
