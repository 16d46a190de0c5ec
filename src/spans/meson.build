sources += files(
  'blind_spots.c',
  'length_histogram.c',
  'off_cpu.c',
  'slowest.c',
  'stack.c',
  'stack_names.c',
  'table.c',
  'wait_lengths.c',
  'wait_pairing.c',
)
