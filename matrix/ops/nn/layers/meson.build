sources += files('conv.c', 'conv_backward.c', 'conv_validation.c', 'conv_weights.c', 'row_norm.c',
                 'statistics.c')
