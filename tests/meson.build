check = dependency('check', required: false)
if not check.found() or not dependency('libffi', required: false).found()
  warning('The tests are left out: they need Check and libffi.')
  subdir_done()
endif

# The headers are also tested from C++.
add_languages('cpp', native: false)

harness = declare_dependency(
  link_with: static_library('harness', 'support/files.c', 'support/harness.c',
                            'support/program.c', include_directories: private_includes,
                            dependencies: [kmat_dep, check]),
  include_directories: private_includes, dependencies: [kmat_dep, check, dependency('threads')])

# Each directory adds {name: {sources, gpu, dependencies, c_args, depends}}; `sources` is required.
# A suite with `gpu` set runs a second time, with the Cu types on a GPU. With `whole_gpu` too,
# no other test runs meanwhile.
suites = {}
subdir('ops')  # other suites use its driver
subdir('attention')
subdir('audio')
subdir('bench')
subdir('commit')
subdir('complex')
subdir('core')
subdir('device')
subdir('docs')
subdir('features')
subdir('fft')
subdir('fusion')
subdir('gemm')
subdir('half')
subdir('index')
subdir('install')
subdir('interop')
subdir('io')
subdir('kernel')
subdir('layers')
subdir('linalg')
subdir('loader')
subdir('map')
subdir('models')
subdir('mpi')
subdir('nn')
subdir('peers')
subdir('precision')
subdir('random')
subdir('reduce')
subdir('sparse')
subdir('stress')
subdir('threads')
subdir('training')

foreach name, suite : suites
  program = executable('test-' + name, suite['sources'], c_args: suite.get('c_args', []),
                       dependencies: [harness, suite.get('dependencies', [])])
  foreach device : suite.get('gpu', false) ? ['cpu', 'gpu'] : ['cpu']
    test(name, program, args: device, suite: device, depends: suite.get('depends', []),
         workdir: meson.project_build_root(), timeout: 600,
         is_parallel: device == 'cpu' or not suite.get('whole_gpu', false))
  endforeach
  # On Hopper, these suites also test the kernels of the other GPUs.
  if name in ['attention', 'gemm', 'precision']
    test(name + '-portable', program, args: 'gpu', suite: 'gpu', depends: suite.get('depends', []),
         env: {'KMAT_GPU_KERNELS': 'portable'}, workdir: meson.project_build_root(), timeout: 600)
  endif
endforeach
