suites += {'gemm': {
  'sources': files('../support/operands.c', 'accuracy.c', 'affine.c', 'exact.c', 'example.c',
                   'limits.c', 'main.c', 'products.c'),
  'depends': examples['tdnnf'],
  'gpu': true}}
