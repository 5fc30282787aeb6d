project('kmat', 'c', meson_version: '>=1.4.0',
        version: run_command('awk', '/^#define KM_VERSION_[A-Z]+ / { printf dot $3; dot = "." }',
                             files('base/include/kmat/version.h'), check: true).stdout(),
        default_options: ['c_std=c23,c2x', 'buildtype=release', 'warning_level=2'])

version = meson.project_version().split('.')
soversion = version[0] == '0' ? '0.' + version[1] : version[0]

# The kernels are repeated per instruction set, and cannot be merged into one unit.
library_options = ['unity=off', 'b_lto=false']
# A subproject takes its parent's build type, by default an unoptimised one.
if meson.is_subproject()
  library_options += ['optimization=3', 'c_std=c23,c2x']
  # Enough for backtraces; the kernels' variables are slow to describe.
  add_project_arguments(get_option('debug') ? ['-g1'] : [], language: 'c')
endif

cc = meson.get_compiler('c')
if not cc.compiles(files('packaging/c23_probe.c'), args: '-std=c2x', name: 'C23')
  error('@0@ @1@ does not support C23; expected GCC 13 or clang 19, or later.'.format(
          cc.get_id(), cc.version()),
        'Set CC to such a compiler, or use ./run, which installs one.')
endif
add_project_arguments(
  '-D_GNU_SOURCE', '-DKM_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wvla',
                             '-Wno-missing-field-initializers', '-Wno-missing-braces'),
  language: 'c')
add_project_arguments(get_option('avx') ? [] : ['-DKM_NO_AVX'], language: 'c')
if cc.get_id() == 'clang'
  # The kernels join conditions with & and | to avoid branches, and clang vectorises fewer of them.
  add_project_arguments(
    cc.get_supported_arguments('-Wno-bitwise-conditional-parentheses',
                               '-Wno-bitwise-instead-of-logical', '-Wno-pass-failed'),
    language: 'c')
endif

libm = cc.find_library('m')
openblas = dependency('openblas', include_type: 'system')
# OpenBLAS includes LAPACK itself; only its declarations come from LAPACKE.
cc.has_header('lapack.h', dependencies: openblas, required: true)
openmp = dependency('openmp')
if cc.get_id() == 'clang'
  # gcc's runtime, which is OpenBLAS's: see base/parallel.c.
  openmp = declare_dependency(compile_args: '-fopenmp-simd', dependencies: cc.find_library('gomp'))
endif
kmat_deps = [libm, openblas, dependency('sleef'), dependency('jansson'), openmp,
             dependency('threads'), cc.find_library('dl', required: false)]

public_dirs = ['base/include', 'matrix/include', 'cudamatrix/include']
public_includes = include_directories(public_dirs)
private_includes = include_directories(['.'] + public_dirs)

# Each directory adds its files to these lists, which say how often a file is compiled.
sources = []            # once
kernel_sources = []     # for each precision and instruction set
exact_sources = []      # the same, with no multiplication fused to an addition
gpu_sources = []        # once, if CUDA is built: C that needs CUDA's headers
no_gpu_sources = []     # once, if it is not
cuda_sources = []       # once, by nvcc
cuda_real_sources = []  # for each precision, by nvcc
cuda_half_sources = []  # once more, by nvcc, for operands of the 16-bit dtypes
hopper_sources = []     # once, by nvcc, with Hopper's own instructions (sm_90a)

subdir('base')
subdir('matrix')
subdir('cudamatrix')

# [name, files, flags] for each compilation of the C sources.
passes = [['common', sources + (have_cuda ? gpu_sources : no_gpu_sources), cuda_loader_args]]

isas = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  if get_option('avx')
    # Otherwise GCC copies vectors through memory in halves, and a full-width load then stalls.
    # From GCC 16, -mmove-max covers stores too and -mstore-max is deprecated.
    move_flags = []
    foreach bits : ['256', '512']
      move_flags += [cc.get_supported_arguments(
        ['-mmove-max=' + bits] + (cc.version().version_compare('<16') ? ['-mstore-max=' + bits] : []))]
    endforeach
    isas += {'avx2': ['-mavx2', '-mfma', '-mf16c'] + move_flags[0],
             'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma',
                        '-mf16c', '-mprefer-vector-width=512'] + move_flags[1]}
  endif
  # Each pass gets its own instructions and no others, even under -march=native.
  if meson.is_subproject() or cc.get_define('__AVX__') != ''
    foreach isa, flags : isas
      isas += {isa: ['-mno-avx'] + flags}
    endforeach
  endif
endif
foreach isa, flags : isas
  foreach bits : ['32', '64']
    variant = flags + ['-DKM_ISA=' + isa, '-DKM_BITS=' + bits, '-fno-math-errno',
                       '-fno-trapping-math']
    passes += [[isa + '_f' + bits, kernel_sources, variant + ['-ffp-contract=fast']],
               [isa + '_exact_f' + bits, exact_sources, variant + ['-ffp-contract=off']]]
  endforeach
endforeach

object_libraries = []
foreach pass : passes
  object_libraries += static_library(pass[0], pass[1], c_args: pass[2], dependencies: kmat_deps,
                          include_directories: private_includes, gnu_symbol_visibility: 'hidden',
                          pic: true, override_options: library_options)
endforeach

exports = meson.current_source_dir() / 'base/exports.map'
kmat = shared_library('kmat', cuda_objects, link_whole: object_libraries, dependencies: kmat_deps,
                      link_args: '-Wl,--version-script=' + exports, link_depends: exports,
                      version: meson.project_version(), soversion: soversion,
                      override_options: library_options, install: true)
kmat_dep = declare_dependency(link_with: kmat, include_directories: public_includes,
                              dependencies: libm)
meson.override_dependency('kmat', kmat_dep)

subdir('mpi')
subdir('audio')
subdir('packaging')
subdir('bin')
if not meson.is_subproject()
  subdir('examples')
  subdir('tests')
endif
