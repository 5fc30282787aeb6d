sources += files('dispatch.c')
kernel_sources += files('conv.c', 'conv_copies.c', 'conv_weight_deriv.c', 'row_norm.c', 'spans.c',
                        'statistics.c')
