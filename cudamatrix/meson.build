subdir('api')
subdir('jit')
subdir('kernels')
subdir('runtime')

# nvcc is called directly: Meson's CUDA support would make libkmat need the shared CUDA runtime.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = nvcc.found()
cuda_objects = []
cuda_loader_args = []
if have_cuda
  probe = run_command(find_program('probe_toolkit.py'), nvcc.full_path(), check: false)
  have_cuda = get_option('cuda').require(probe.returncode() == 0,
                                         error_message: probe.stderr().strip()).allowed()
  if not have_cuda
    warning('Building for the CPU only:', probe.stderr().strip())
  endif
endif
if not have_cuda
  subdir_done()
endif

toolkit = {}
foreach line : probe.stdout().splitlines()
  key = line.split('=')[0]
  toolkit += {key: toolkit.get(key, []) + [line.replace(key + '=', '')]}
endforeach
message('Using CUDA', toolkit['version'][0], ' '.join(toolkit.get('option', [])))

cuda_include_directory = toolkit['include_directory'][0]
cuda_loader_args = ['-DKM_CUDA_LIBRARY_DIRECTORIES="@0@"'.format(
  '","'.join(toolkit['library_directory']))]
cuda_runtime = declare_dependency(
  # As an -isystem directory, /usr/include would break the compiler's #include_next.
  compile_args: cuda_include_directory == '/usr/include' ? [] : ['-isystem', cuda_include_directory],
  dependencies: [cc.find_library('cudart_static', dirs: toolkit['library_directory']),
                 cc.find_library('rt')])
kmat_deps += cuda_runtime

ccache = find_program('ccache', required: false)
nvcc_command = [ccache.found() ? [ccache] : [], nvcc, toolkit.get('option', []),
                '-std=c++20', '-O3', '-Xfatbin=-compress-all',
                '-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics,-Wall']
if get_option('werror')
  nvcc_command += ['-Werror=all-warnings', '-Xcompiler=-Werror']
endif
foreach dir : ['.'] + public_dirs
  nvcc_command += '-I' + meson.project_source_root() / dir
endforeach

targets = []
foreach arch : get_option('gpu_arch')
  targets += '-gencode=arch=compute_@0@,code=[sm_@0@,compute_@0@]'.format(arch)
endforeach

cuda_passes = [['any', cuda_sources, targets],
               ['f32', cuda_real_sources, targets + ['-DKM_BITS=32']],
               ['f64', cuda_real_sources, targets + ['-DKM_BITS=64']],
               ['half', cuda_half_sources, targets + ['-DKM_BITS=32', '-DKM_STORES_HALVES']],
               ['sm90a', hopper_sources, ['-gencode=arch=compute_90a,code=sm_90a']]]
fs = import('fs')
foreach pass : cuda_passes
  foreach source : pass[1]
    name = '_'.join([fs.name(fs.parent(source)), fs.stem(source), pass[0]])
    cuda_objects += custom_target(
      input: source, output: name + '.o', depfile: name + '.d',
      command: [nvcc_command, pass[2], '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endforeach
endforeach
