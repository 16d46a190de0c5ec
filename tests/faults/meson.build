# percore, with its calls to these functions sent through inject.c.
wrapped = [
  'malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'strndup', 'mmap64', 'pthread_create',
  'fork', 'pipe2', 'socketpair', 'eventfd', 'epoll_create1', 'signalfd', 'syscall', 'openat64',
  'mkdirat', 'unlinkat', 'renameat', 'renameat2', 'ftruncate64', 'pread64', 'write', 'writev',
]
percore_faulty = executable('percore-faulty', '../../src/cmd/main.c', 'inject.c',
  dependencies: core,
  build_by_default: false,
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
)
