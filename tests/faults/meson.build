# percore, with its calls to these functions sent through inject.c.
wrapped = [
  'malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'strndup', 'mmap64', 'pthread_create',
  'fork', 'pipe2', 'socketpair', 'eventfd', 'epoll_create1', 'signalfd', 'syscall', 'openat64',
  'mkdirat', 'unlinkat', 'renameat', 'renameat2', 'ftruncate64', 'pread64', 'write', 'writev',
]
# These go through lane_calls.c, and never fail.
wrapped += [
  'pthread_mutex_lock', 'pthread_mutex_trylock', 'pthread_rwlock_rdlock', 'pthread_rwlock_wrlock',
  'pthread_spin_lock', 'sem_wait', 'reallocarray', 'vasprintf', 'open64',
]
# Libraries are shared here, which keeps their calls out: some abort when an allocation fails.
percore_faulty = executable('percore-faulty', '../../src/cmd/main.c', 'inject.c', 'lane_calls.c',
  link_with: core_library,
  include_directories: include_directories('../../src'),
  dependencies: shared_dependencies,
  build_by_default: false,
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
)
