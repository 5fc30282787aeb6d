suites += {'fft': {'sources': files('../support/operands.c', 'transforms.c'), 'gpu': true}}
