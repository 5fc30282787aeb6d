# The checks that need no build of their own. check-builds and check-debian have the others.
meson_program = find_program('meson').full_path()
test('configure', find_program('check-configure'), suite: 'cpu', timeout: 120,
     env: {'MESON': meson_program, 'CC': ' '.join(cc.cmd_array())})

# An uninstrumented program cannot load a library built with a sanitizer.
if get_option('b_sanitize') == 'none'
  test('install', find_program('check-staged'),
       args: [meson.project_build_root(), get_option('prefix')],
       env: {'CC': ' '.join(cc.cmd_array()), 'CXX': ' '.join(meson.get_compiler('cpp').cmd_array()),
             'MESON': meson_program},
       depends: [installed, kmat_bench, kmat_copy, kmat_info], suite: 'cpu', timeout: 300)
endif

# Only for the compile commands, which the linters read.
executable('user', 'user.c', dependencies: kmat_dep, build_by_default: false)
if have_mpi
  executable('user-mpi', 'user_mpi.c', dependencies: kmat_mpi_dep, build_by_default: false)
endif
