# This suite runs once for each instruction set, so it is not in `suites`.
test_precision = executable('test-precision', '../support/operands.c', 'backward.c', 'layer.c',
                            'layers.c', 'main.c', 'mixed_operand.c', 'products.c', 'quantized.c',
                            dependencies: harness)
foreach isa, flags : isas
  test('precision-' + isa, test_precision, args: 'cpu', suite: 'cpu', timeout: 600,
       env: {'KMAT_CPU': isa, 'OMP_WAIT_POLICY': 'passive'})
endforeach
test('precision', test_precision, args: 'gpu', suite: 'gpu', timeout: 600)
test('precision-portable', test_precision, args: 'gpu', suite: 'gpu', timeout: 600,
     env: {'KMAT_GPU_KERNELS': 'portable'})
