sources += files('conjugate_gradients.c', 'lbfgs.c', 'quadratic.c')
