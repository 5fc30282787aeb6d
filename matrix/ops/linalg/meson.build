sources += files('checks.c', 'cholesky.c', 'condition.c', 'general_eig.c', 'lu.c', 'scaling.c',
                 'solve.c', 'submit.c', 'svd.c', 'symmetric_eig.c')
