no_gpu_sources += files('no_gpu.c')
gpu_sources += files('chain.c', 'chain_kernel.c', 'image.c', 'launch.c', 'prepare.c', 'source.c')

# The sources that NVRTC compiles, as string literals.
text_files = {'PRELUDE': 'prelude.cuh', 'FAULT_RECORD': '../runtime/fault_record.h',
              'LAUNCH': 'launch.h', 'ACCESS': 'access.cuh', 'LOOPS': 'loops.cuh'}
# Those that a chain includes, by the name in the directive.
header_files = {'chain.cuh': 'chain.cuh', 'chain_sums.cuh': 'chain_sums.cuh',
                'float.h': 'c_library.cuh', 'math.h': 'c_library.cuh', 'stdint.h': 'c_library.cuh'}
foreach file : ['base/inline.h', 'base/real.h', 'matrix/core/map_list.h',
                'matrix/formulas/activations.h', 'matrix/formulas/map.h', 'matrix/formulas/maths.h',
                'matrix/formulas/maths_cuda.h']
  header_files += {file: '../..' / file}
endforeach

texts = configuration_data()
header_rows = []
foreach name, file : text_files + header_files
  text = import('fs').read(file).replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  if name in text_files
    texts.set('KM_TEXT_' + name, '"' + text + '"')
  else
    header_rows += 'X("' + name + '", "' + text + '")'
  endif
endforeach
texts.set('KM_HEADER_TEXTS(X)', ' '.join(header_rows))
configure_file(output: 'texts.h', configuration: texts)
