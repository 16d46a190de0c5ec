sources += files(
  'blind_spots.c',
  'off_cpu.c',
  'wait_lengths.c',
  'wait_pairing.c',
)
