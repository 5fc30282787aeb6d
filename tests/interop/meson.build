# Each script skips unless the python3 on the path has its module. None can load a sanitized kmat.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

python_environment = ['PYTHONDONTWRITEBYTECODE=1']
test('numpy', find_program('with_numpy.py'), args: kmat, env: python_environment, suite: 'cpu')
foreach first : ['kmat', 'torch']
  test('pytorch-' + first + '-first', find_program('with_torch.py'), args: [kmat, first], env: python_environment,
       suite: 'gpu', timeout: 300, is_parallel: false)
endforeach
