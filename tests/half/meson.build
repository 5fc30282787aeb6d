# This suite runs once for each instruction set, so it is not in `suites`.
test_half = executable('test-half', 'catalog.c', 'conversions.c', 'main.c', 'reference.c',
                       'special_cases.c', 'user_kernels.c', dependencies: ops_driver)
foreach isa, flags : isas
  test('half-' + isa, test_half, args: 'cpu', suite: 'cpu', timeout: 600,
       env: {'KMAT_CPU': isa, 'OMP_WAIT_POLICY': 'passive'})
endforeach
test('half', test_half, args: 'gpu', suite: 'gpu', timeout: 600)
