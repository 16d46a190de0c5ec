sources += files(
  'machine.c',
  'topology.c',
  'topology_read.c',
  'topology_unite.c',
)
