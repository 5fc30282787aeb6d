test('docs-names', find_program('check-names'), suite: 'cpu')
test('docs-layers', find_program('check_layers.py'), args: meson.project_build_root(), depends: kmat,
     suite: 'cpu')
test('docs-definitions', find_program('check-definitions'),
     args: libraries, suite: 'cpu')
test('generated-files', find_program('../../tools/generate_api.py'), args: '--check', suite: 'cpu')

# An uninstrumented program cannot load a library built with a sanitizer.
if get_option('b_sanitize') == 'none'
  includes = []
  foreach dir : public_dirs + ['audio/include']
    includes += '-I' + meson.project_source_root() / dir
  endforeach
  mpicc = find_program('mpicc', required: false)
  test('docs-code', find_program('check-code'), args: [kmat, includes, '--', cc.cmd_array()],
       env: {'KMAT_DEVICE': 'cpu', 'MPICC': have_mpi and mpicc.found() ? mpicc.full_path() : ''},
       suite: 'cpu', timeout: 120)
endif
