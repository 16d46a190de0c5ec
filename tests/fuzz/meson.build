fuzz_targets = [
]

foreach name : fuzz_targets
  executable(name, name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
endforeach
