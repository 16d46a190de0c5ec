fuzz_targets = [
  'fuzz_machine_features',
  'fuzz_timeline',
]

foreach name : fuzz_targets
  executable(name, name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
endforeach
