user_launch = []
if have_cuda
  user_launch = custom_target(
    input: 'user_launch.cu', output: 'user_launch.o', depfile: 'user_launch.d',
    command: [nvcc_command, targets, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endif

suites += {'kernel': {
  'sources': files('bounds.c', 'from_cpp.cc', 'indexes.c', 'language.c', 'main.c', 'maths.c',
                   'operands.c', 'programs.c', 'sums.c', 'validation.c') + [user_launch],
  'c_args': have_cuda ? ['-DHAVE_CUDA'] : [],
  'dependencies': have_cuda ? [cuda_runtime, cc.find_library('dl', required: false)] : [],
  'depends': examples['maxwell-cavity'],
  'gpu': true}}

test('kernel-user', executable('kernel-user', 'user.c', dependencies: kmat_dep), suite: 'cpu')
foreach name : get_option('b_sanitize') == 'none' ? ['gcc', 'clang', 'clang-22'] : []
  compiler = find_program(name, required: false)
  if compiler.found()
    test('kernel-' + name, find_program('check-compilers'), depends: kmat, suite: 'cpu',
         args: [meson.project_build_root(), compiler.full_path()], timeout: 120)
  endif
endforeach
