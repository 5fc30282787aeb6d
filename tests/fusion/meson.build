program_sources = files('program.c', 'support.c')
# A GPU compiles a kernel for each chain, so these are separate suites that can run in parallel.
foreach name, sources : {
  'fusion': ['inputs.c', 'main.c', 'plans.c', '../stress/heap.c'],
  'fusion-formulas': ['formulas.c'],
  'fusion-maps': ['random_maps.c', 'random_programs.c'],
  'fusion-products': ['random_products.c', 'random_programs.c'],
}
  suites += {name: {'sources': files(sources) + program_sources, 'gpu': true}}
endforeach
test('fusion-internals',
     executable('test-fusion-internals', 'branches.c', 'internals_main.c', program_sources,
                have_cuda ? files('gpu_sources.c') : [], cuda_objects,
                c_args: have_cuda ? ['-DHAVE_CUDA'] : [], link_whole: object_libraries,
                export_dynamic: true, dependencies: [harness, kmat_deps]),
     args: 'cpu', suite: 'cpu', timeout: 120)
