sources += files('ctc.c', 'optimizer.c', 'optimizer_checks.c')
