ops_driver = declare_dependency(
  link_whole: static_library(
    'ops-driver', 'driver/fill.c', 'driver/execute.c', 'driver/test_driver.c', 'driver/test_run.c',
    'reference/copy.c', 'reference/elementwise.c', 'reference/gather.c', 'reference/nnet.c',
    'reference/random.c', 'reference/reduce.c', 'reference/reference.c',
    include_directories: private_includes, dependencies: [check, dependency('openmp')],
    override_options: 'optimization=2'),
  dependencies: [catalog, harness, dependency('openmp')])

# This suite runs once for each instruction set, so it is not in `suites`.
test_ops = executable('test-ops', 'accuracy.c', 'special_cases.c', 'coverage.c', 'references.c',
                      'derivatives.c', 'main.c', 'validation.c', 'determinism.c', 'storage.c',
                      dependencies: ops_driver,
                      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()))
foreach isa, flags : isas
  test('ops-' + isa, test_ops, args: 'cpu', suite: 'cpu', timeout: 600,
       env: {'KMAT_CPU': isa, 'OMP_WAIT_POLICY': 'passive'})
endforeach
test('ops', test_ops, args: 'gpu', suite: 'gpu', timeout: 600)
